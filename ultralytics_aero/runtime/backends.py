"""Make a loaded model run as fast as this processor allows."""

import platform
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from ultralytics.utils import NUM_THREADS

from ..images import resize
from ..nn.blocks.layers import is_recorded
from ..nn.head.decoder import Predictions
from ..nn.model import AeroModel
from . import hardware, kernels


def precision(args: Any) -> torch.dtype:
    """Return the type that layers compute in on a CPU. Boxes are always fp32."""
    return torch.bfloat16 if args.quantize != 32 and hardware.cpu_has_bf16() else torch.float32


def prepare(model: Any, source: Any, dtype: torch.dtype) -> None:
    """Prepare the host's `AutoBackend`, which it has just loaded from `source`."""
    if model.format == "pt":
        accelerate(model.model, dtype)
    elif count := hardware.chosen_threads():
        limit_threads(model, source, count)


def accelerate(network: Any, dtype: torch.dtype) -> None:
    """Prepare a fused private copy of a model. It stays as it is on other devices than an x86 processor."""
    on_x86 = next(network.parameters()).is_cpu and platform.machine() in {"AMD64", "x86_64"}
    if on_x86 and torch.backends.mkldnn.is_available() and not computes_in(network):
        hardware.keep_freed_memory()
        network.forward = _Forward(network, dtype)
        kernels.install(network, dtype)


def computes_in(network: Any) -> torch.dtype | None:
    """Return the type that `accelerate` has chosen for a model."""
    return network.forward.dtype if isinstance(network.forward, _Forward) else None


class _Forward:
    """Run a batch in as many parts as keep every feature map in memory that the allocator reuses."""

    def __init__(self, network: Any, dtype: torch.dtype) -> None:
        self.plain, self.dtype = network.forward, dtype
        maps = network.probe()
        self.bytes_per_pixel = max(m.numel() for m in maps.values()) / maps[-1][0, 0].numel() * dtype.itemsize

    def __call__(self, x: Tensor, **kwargs: Any) -> Any:
        if is_recorded() or kwargs.get("embed"):
            return self.plain(x, **kwargs)
        most = max(1, int(hardware.LARGEST_REUSED / (self.bytes_per_pixel * x[0, 0].numel())))
        with torch.autocast("cpu", enabled=self.dtype == torch.bfloat16):
            detections, raw = zip(*(self.plain(part, **kwargs) for part in x.split(most)), strict=True)
        return torch.cat(detections), Predictions.join(raw)


def in_pytorch(model: Any) -> bool:
    """Say whether a model, loaded by the host or not, runs on PyTorch's threads."""
    return getattr(model, "format", "pt") in {"pt", "torchscript"}


def threads(model: Any) -> int:
    """Return all cores, unless PyTorch has another count than the one that the host gives it on loading a model."""
    if not in_pytorch(model):
        return 1  # PyTorch's idle threads would spin on the cores that the other runtime needs
    now = torch.get_num_threads()
    return hardware.cpu_threads() if now == NUM_THREADS else now


def takes_any_size(model: Any) -> bool:
    """Say whether a model, loaded by the host or not, is anything but an export of a fixed size."""
    return getattr(model, "format", "pt") == "pt" or bool(model.dynamic)


def batch(model: Any, frames: list[np.ndarray]) -> Tensor:
    """Return equally large frames as a model's input."""
    device = next(model.parameters()).device if isinstance(model, AeroModel) else model.device
    with hardware.threads(torch.get_num_threads() if in_pytorch(model) else 1):
        images = resize.to_input(frames, channels_last=in_pytorch(model)).to(device)
        return images.to(torch.half if getattr(model, "fp16", False) else torch.float).div_(255)


def limit_threads(model: Any, file: str | Path, count: int) -> None:
    """Reload an exported file on `count` threads. ONNX Runtime and OpenVINO do not read `OMP_NUM_THREADS`."""
    backend = model.backend
    if model.format == "onnx":
        import onnxruntime

        backend.session_options = onnxruntime.SessionOptions()
        backend.session_options.intra_op_num_threads = count
        backend.load_model(file)
    elif model.format == "openvino" and backend.compile_model.keywords["device_name"] == "CPU":
        backend.compile_model.keywords["config"]["INFERENCE_NUM_THREADS"] = count
        backend.ov_compiled_model = backend.compile_model(next(Path(file).glob("*.xml"), file))
