"""What this machine's processor can do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from . import host


def cpu_threads() -> int:
    """Return the user's `OMP_NUM_THREADS`, or else the number of physical cores that this process may use."""
    now = os.environ.get("OMP_NUM_THREADS", "1")
    if chosen := host.OMP_THREADS_AT_START if now == "1" else now:  # a later "1" is the host's doing
        return int(chosen.split(",")[0])
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Run PyTorch on `count` threads, then put back the count that other models in the process had."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def cpu_has_bf16() -> bool:
    """Say whether the processor multiplies bf16 in hardware. Emulated, it is slower than fp32."""
    return torch.cpu._is_avx512_bf16_supported()
