"""Detect in a large frame tile by tile."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from .. import arguments
from ..images import resize
from . import merging

OVERLAP, LEAST_OVERLAP = 0.15, 32  # a share of the tile, and pixels

# The network: from a picture and (n, 4) equally large xyxy windows of it to each window's view.
Look = Callable[[np.ndarray, np.ndarray], list[merging.View]]


def side(args: Any, trained: int) -> int:
    """Return the side of a tile, or 0 for no tiles: as asked, or else as the model was `trained`."""
    asked = getattr(args, "tile", None)
    if asked == "auto":
        return trained or max(arguments.SMALLEST_TILE, int(np.max(args.imgsz)))
    return trained if asked is None else int(asked)


def overlap(tile: int) -> int:
    """Return the least that neighbours share. A longer object on a seam is put together from its pieces."""
    return min(max(LEAST_OVERLAP, round(tile * OVERLAP)), tile // 2)


def spans(length: int, tile: int, shrink: bool) -> np.ndarray:
    """Return the ends of the fewest tiles that cover `length`. With `shrink` they are no longer than that takes."""
    shared = overlap(tile)
    count = max(1, math.ceil((length - shared) / (tile - shared)))
    size = min(tile, length, resize.round_up((length - shared) / count + shared) if shrink else tile)
    return np.linspace(0, length - size, count).round().astype(int)[:, None] + np.array([0, size])


def detect(
    frame: np.ndarray, whole: np.ndarray | None, limits: Sequence[int], shrink: bool, look: Look
) -> tuple[np.ndarray, int]:
    """Return a frame's `xyxy, score, class` boxes, and the number of tiles that it took.

    Args:
        frame: the picture, at the scale that the network is to see.
        whole: the boxes of the whole-frame pass, in the picture's pixels.
        limits: a tile's greatest height and width.
        shrink: whether the network also takes smaller tiles.
        look: the network.
    """
    down, across = (spans(frame.shape[i], limits[i], shrink) for i in (0, 1))
    views = look(
        frame, np.array([[left, top, right, bottom] for (top, bottom), (left, right) in product(down, across)])
    )
    coarse = views[0].boxes[:0] if whole is None or len(views) == 1 else whole
    # The shrunken frame shows small things too poorly to be asked about them.
    large = coarse[(coarse[:, 2:4] - coarse[:, :2]).max(1) > min(limits) / 2]
    everything = merging.View(np.array([0, 0, *frame.shape[1::-1]]), large)
    return merging.join(views, everything, overlap(min(limits))), len(views)
