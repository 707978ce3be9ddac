"""How many threads our models run on: the user's count, or else every physical core that this process may use."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import torch

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# The user's count. Ultralytics overwrites both places where it can be given, so `plugin.threads` reports it here.
chosen: int | None = None

_lock = threading.Lock()
_inside: set[int] = set()  # the Python threads that are within `using`
_outside = 1  # PyTorch's count before the first of them entered


def count() -> int:
    """Return the last `torch.set_num_threads` of the user, else their `OMP_NUM_THREADS`, else `available`."""
    later = from_environment()
    return chosen or (later if later and later > 1 else available())  # a later 1 is Ultralytics' own


def from_environment() -> int | None:
    """Return `OMP_NUM_THREADS` as it is now."""
    first = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(first) or None if first.isdecimal() else None


@cache
def physical_cores() -> int:
    """Return the machine's cores, which is what ONNX Runtime and OpenVINO use unless they are told otherwise."""
    return psutil.cpu_count(logical=False) or os.cpu_count() or 1


def available() -> int:
    """Return the physical cores, as far as this process's affinity and its container's quota allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else physical_cores()
    return min(allowed, physical_cores(), *quotas())


@cache
def quotas() -> tuple[int, ...]:
    """Return the CPU quota, in whole cores, of each control group that this process is in or below."""
    found = []
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            root, files = CGROUPS, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, files = CGROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        below = Path(group.lstrip("/"))
        for folder in below, *below.parents:  # a container sees its own group as the root
            with suppress(OSError, ValueError):  # no such group here, or "max"
                quota, period = map(int, " ".join((root / folder / file).read_text() for file in files).split())
                if quota > 0:
                    found.append(math.ceil(quota / period))
    return tuple(found)


@contextmanager
def using(threads: int | None = None) -> Iterator[None]:
    """Run PyTorch on `threads`, by default `count()`. Afterwards it has its earlier count, whoever changed it since.

    Each Python thread has a count of its own, but a new one starts from the last that any thread set. So threads that
    overlap all go back to what the first of them found.
    """
    global _outside
    me, choice = threading.get_ident(), chosen
    with _lock:
        if not _inside:
            _outside = torch.get_num_threads()
        nested = me in _inside
        before = torch.get_num_threads() if nested else _outside
        _inside.add(me)
    try:
        switch(threads or count())
        yield
    finally:
        with _lock:
            switch(before if chosen == choice else count())  # the user may have chosen meanwhile, in a callback
            if not nested:
                _inside.discard(me)


def switch(threads: int) -> None:
    """Change the count within `using`, as after Ultralytics has loaded a model and set its own."""
    if threads != torch.get_num_threads():  # setting it rebuilds a pool, whose new threads spin for a while
        torch.set_num_threads(threads)
