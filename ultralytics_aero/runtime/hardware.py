"""Earlier names, until their callers have moved."""

from .memory import keep_freed as keep_freed_memory
from .precision import has_bf16 as cpu_has_bf16
from .threads import count as cpu_threads
from .threads import using as threads

__all__ = ["cpu_has_bf16", "cpu_threads", "keep_freed_memory", "threads"]
