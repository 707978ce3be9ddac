"""How much memory a process keeps: the allocator's settings, and PyTorch's caches of kernels."""

import ctypes
import os
import platform
from functools import cache

SWITCH = "ULTRALYTICS_AERO_KEEP_MEMORY"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
LARGEST_REUSED = 32 << 20  # bytes; glibc maps every larger block afresh
MOST_KEPT = 2**31 - 1  # a training step frees this much at once
KERNELS = 256  # kept at most, over the thousands of tiles of an orthomosaic


@cache
def keep_freed() -> None:
    """Make glibc reuse the memory of one call's feature maps for the next, unless the user has decided otherwise.

    Left alone, it returns that memory to the system, and faulting it back in takes up to a fifth of a call. glibc has
    no way to undo this.
    """
    tunables = os.environ.get("GLIBC_TUNABLES", "").upper()
    tuned = any(f"MALLOC_{name}_" in os.environ or name in tunables for name in ("TRIM_THRESHOLD", "MMAP_THRESHOLD"))
    if platform.libc_ver()[0] == "glibc" and not tuned and os.environ.get(SWITCH, "").lower() not in {"0", "false"}:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT)


def limit_kernels() -> None:
    """Shrink PyTorch's caches of CPU kernels. It reads these variables when it first runs a network.

    Each number of queries brings kernels of its own, and the usual 1024 of them take hundreds of megabytes.
    """
    for name in "LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY":
        os.environ.setdefault(name, str(KERNELS))


def release() -> None:
    """Give freed memory back to the system. Kernels that lie between freed blocks keep glibc from using those again."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
