"""The type that layers compute in on a CPU. Boxes are always fp32."""

import torch


def on_cpu(reduced: bool) -> torch.dtype:
    """Return bf16 if the user allows it and the processor multiplies it in hardware. Emulated, it is slower."""
    return torch.bfloat16 if reduced and has_bf16() else torch.float32


def has_bf16() -> bool:
    """Ask PyTorch, which does not promise to keep this function."""
    probe = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return bool(probe and probe())
