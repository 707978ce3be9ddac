"""The input size and window size that suit a dataset's objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..labels.frames import Frame

OBJECT_SIDE = 23  # pixels; the median object's √area at which more pixels stop paying for their time
SMALLEST_INPUT, LARGEST_INPUT = 640, 2048
STEP = 64  # sizes are rounded down to this, so that a frame is not enlarged by a few pixels
TILE = 1024  # for frames that need their own resolution and are larger than that


class Scale(NamedTuple):
    """How frames are shown to the network."""

    imgsz: int
    tile: int  # 0 for whole frames

    def __str__(self) -> str:
        return f"tile={self.tile}" if self.tile else f"imgsz={self.imgsz}"


def choose(frames: Sequence[Frame], start: int, object_side: float | None, may_tile: bool) -> Scale:
    """Return the scale at which the median object has `OBJECT_SIDE`, without enlarging frames beyond `start`.

    Args:
        frames: some of the training frames.
        start: the default `imgsz`, or that of the checkpoint that is being fine-tuned. It stays if it nearly suits.
        object_side: the size of object that this checkpoint knows, which then replaces `OBJECT_SIDE`.
        may_tile: whether the run's other arguments allow tiles.
    """
    sides = np.concatenate([np.sqrt(np.abs(f.boxes[:, 3:] - f.boxes[:, 1:3]).prod(1)) for f in frames])
    lengths = np.repeat([max(frame.size) for frame in frames], [len(frame.boxes) for frame in frames])
    if not len(sides):
        return Scale(start, 0)
    native, wanted = np.median(lengths), (object_side or OBJECT_SIDE) / np.median(sides / lengths)
    smallest = min(start, SMALLEST_INPUT) if object_side else start
    wanted = float(np.clip(wanted, smallest, max(native, start)))
    if abs(wanted / start - 1) < 0.1:
        return Scale(start, 0)
    if may_tile and wanted > max(LARGEST_INPUT, native / 1.5):
        return Scale(TILE, TILE)
    return Scale(max(round(wanted) // STEP * STEP, smallest), 0)


def length(lengths: np.ndarray, classes: np.ndarray, share: float) -> float:
    """Return the length that this `share` of every class's objects stay within, from their longer sides."""
    return float(max(np.quantile(lengths[classes == c], share) for c in np.unique(classes)))
