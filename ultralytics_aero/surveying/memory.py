"""Keep a process from growing over the thousands of tiles of an orthomosaic."""

import ctypes
import os
import platform

KERNELS = 256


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
