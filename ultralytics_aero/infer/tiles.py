"""Detect in a large frame at its own resolution, tile by tile."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import arguments
from ..images import resize
from ..runtime import backends
from . import merging
from .output import detections, in_pixels

BATCH_PIXELS = 6 * 640 * 640  # of tiles at a time
OVERLAP, LEAST_OVERLAP = 0.15, 32  # a share of the tile, and pixels


def side(args: Any, trained: int) -> int:
    """Return the side of a tile, or 0 for no tiles: as asked, or else as the model was `trained`."""
    asked = getattr(args, "tile", None)
    if asked == "auto":
        return trained or max(arguments.SMALLEST_TILE, int(np.max(args.imgsz)))
    return trained if asked is None else int(asked)


def overlap(tile: int) -> int:
    """Return the least that neighbours share. A longer object on a seam is put together from its pieces."""
    return max(LEAST_OVERLAP, round(tile * OVERLAP))


def spans(length: int, tile: int, shrink: bool) -> np.ndarray:
    """Return the ends of the fewest tiles that cover `length`. With `shrink` they are no longer than that takes."""
    shared = overlap(tile)
    count = max(1, math.ceil((length - shared) / (tile - shared)))
    size = min(tile, length, resize.round_up((length - shared) / count + shared) if shrink else tile)
    return np.linspace(0, length - size, count).round().astype(int)[:, None] + np.array([0, size])


class Tiler:
    """Runs one model on tiles of `tile` pixels. A model with a fixed input `size` gets tiles of at most that size."""

    def __init__(self, tile: int, size: list[int] | None, args: Any) -> None:
        self.every_class = False
        self.size, self.args = size, args
        self.limits = np.minimum(size or tile, (tile, tile)).tolist()

    @classmethod
    def of(cls, model: Any, args: Any) -> "Tiler | None":
        """Return the tiler that a run's arguments ask for, or else the one that the model was trained for."""
        # An export's metadata is on the host's wrapper; a checkpoint's is on the model inside it.
        trained = int(getattr(model, "tile", 0) or getattr(getattr(model, "model", None), "tile", 0))
        tile = side(args, trained)
        return cls(tile, None if backends.takes_any_size(model) else model.imgsz, args) if tile else None

    def splits(self, frame: np.ndarray) -> bool:
        """Say whether a frame takes more than one tile, and so needs a whole-frame pass too."""
        return frame.shape[0] > self.limits[0] or frame.shape[1] > self.limits[1]

    def __call__(self, frame: np.ndarray, whole: Tensor | None, run: Callable[[list[np.ndarray], Any], Any]) -> Tensor:
        """Return a frame's `left, top, right, bottom, score, class` rows.

        Args:
            frame: the image.
            whole: the rows that the whole-frame pass gave, in the frame's pixels.
            run: the network, from padded tiles and their windows to its output.
        """
        down, across = (spans(frame.shape[i], self.limits[i], not self.size) for i in (0, 1))
        windows = np.array([[left, top, right, bottom] for (top, bottom), (left, right) in product(down, across)])
        shape = tuple(windows[0, :1:-1] - windows[0, 1::-1])
        padded = tuple(self.size or map(resize.round_up, shape))
        count = math.ceil(len(windows) / math.ceil(len(windows) / max(1, BATCH_PIXELS // math.prod(padded))))

        views = []
        for start in range(0, len(windows), count):
            batch = windows[start : start + count]
            crops = [resize.pad(frame[top:bottom, left:right], padded) for left, top, right, bottom in batch]
            for window, output in zip(batch, detections(run(crops, batch), self.every_class).cpu(), strict=True):
                rows = in_pixels(output, padded, shape, self.args.conf).numpy()
                rows[:, :4] += np.tile(window[:2], 2)
                views.append(merging.View(window, rows))

        # The shrunken frame shows small things too poorly to be asked about them.
        coarse = views[0].rows[:0] if whole is None or len(windows) == 1 else whole.cpu().numpy()
        large = coarse[(coarse[:, 2:4] - coarse[:, :2]).max(1) > min(self.limits) / 2]
        rows = merging.join(
            views, merging.View(np.array([0, 0, *frame.shape[1::-1]]), large), overlap(min(self.limits))
        )
        return torch.from_numpy(rows)
