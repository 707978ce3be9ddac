"""The arguments that our models take besides the host's."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .errors import AeroError

MINIMUM = {"queries": 1, "crop": 0}  # whole numbers that default to None
NAMES = {*MINIMUM, "submission", "tile"}
SMALLEST_TILE = 64

accepting = ContextVar("accepting", default=False)


class Chosen(int):
    """A number that the user gave, although it is also the host's default."""


@contextmanager
def accepted() -> Iterator[None]:
    """Make the host's argument check let ours through. Stock models never run under this."""
    token = accepting.set(True)
    try:
        yield
    finally:
        accepting.reset(token)


def check(given: dict[str, Any]) -> None:
    """Raise `AeroError` if one of our arguments has a value that it cannot take."""
    for name, minimum in MINIMUM.items():
        value = given.get(name)
        if value is not None and (not isinstance(value, int) or value is True or value < minimum):
            raise AeroError(f"{name}={value!r} is not a whole number of at least {minimum}")
    if not isinstance(given.get("submission") or False, bool):
        raise AeroError(f"submission={given['submission']!r} is not True or False")
    tile = given.get("tile")
    if tile not in (None, 0, "auto") and (not isinstance(tile, int) or tile < SMALLEST_TILE):
        raise AeroError(f"tile={tile!r} is not auto, 0 for no tiles, or a side of at least {SMALLEST_TILE} pixels")
