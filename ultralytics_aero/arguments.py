"""The arguments that our models take besides those of Ultralytics."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .errors import AeroError

MINIMUM = {"queries": 1, "crop": 0}  # whole numbers that default to None
SWITCHES = {"multi_label", "submission"}
# `explicit` is not for users. It lists what a call gave, since a merged `imgsz=640` looks the same as the default.
NAMES = {*MINIMUM, *SWITCHES, "explicit", "tile"}
SMALLEST_TILE = 64

accepting = ContextVar("accepting", default=False)


@contextmanager
def accepted() -> Iterator[None]:
    """Make Ultralytics' argument check let ours through. Stock models never run under this."""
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
    for name in SWITCHES:
        if not isinstance(given.get(name) or False, bool):
            raise AeroError(f"{name}={given[name]!r} is not True or False")
    tile = given.get("tile")
    if tile not in (None, 0, "auto") and (not isinstance(tile, int) or tile < SMALLEST_TILE):
        raise AeroError(f"tile={tile!r} is not auto, 0 for no tiles, or a side of at least {SMALLEST_TILE} pixels")


def cap(args: Any) -> int | None:
    """Return the `max_det` that the user gave. Ultralytics' default of 300 caps nothing."""
    from ultralytics.utils import DEFAULT_CFG

    return args.max_det if args.max_det != DEFAULT_CFG.max_det or "max_det" in getattr(args, "explicit", ()) else None


def sets_scale(args: Any) -> bool:
    """Say whether the user gave `imgsz` or `tile`. Arguments that came by another way than a `Model` count as given."""
    return getattr(args, "tile", None) is not None or "imgsz" in getattr(args, "explicit", ["imgsz"])


def refuse_augment(args: Any) -> None:
    """Raise `AeroError` for test-time augmentation, which Ultralytics' RT-DETR would pass over in silence."""
    if args.augment:
        raise AeroError("augment=True needs a YOLO head. To look more closely, give a larger imgsz= or tile=auto")
