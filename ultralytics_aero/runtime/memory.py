"""The allocator's settings, which are the only change that our models leave in a process."""

import ctypes
import os
import platform
from functools import cache

SWITCH = "ULTRALYTICS_AERO_KEEP_MEMORY"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
LARGEST_REUSED = 32 << 20  # bytes; glibc maps every larger block afresh
MOST_KEPT = 2**31 - 1  # a training step frees this much at once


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
