"""What this machine's processor can do."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psutil
import torch

from .. import host

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
LARGEST_REUSED = 32 << 20  # bytes; glibc maps every larger block afresh
MOST_KEPT = 2**31 - 1  # a training step frees this much at once


def chosen_threads() -> int | None:
    """Return the user's `OMP_NUM_THREADS`."""
    now = os.environ.get("OMP_NUM_THREADS", "1")
    chosen = host.OMP_THREADS_AT_START if now == "1" else now  # a later "1" is the host's doing
    return int(chosen.split(",")[0]) if chosen else None


def cpu_threads() -> int:
    """Return the user's count, or else the number of physical cores that this process may use."""
    if chosen := chosen_threads():
        return chosen
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Run PyTorch on `count` threads, then put back the count that other models in the process had."""
    before = torch.get_num_threads()
    if count != before:  # setting it rebuilds a pool, whose new threads spin for a while
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if torch.get_num_threads() != before:
            torch.set_num_threads(before)


@cache
def keep_freed_memory() -> None:
    """Make glibc reuse the memory of one call's feature maps for the next.

    Left alone, it returns that memory to the system, and faulting it back in takes up to a fifth of a call.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT)


def cpu_has_bf16() -> bool:
    """Say whether the processor multiplies bf16 in hardware. Emulated, it is slower than fp32."""
    return torch.cpu._is_avx512_bf16_supported()
