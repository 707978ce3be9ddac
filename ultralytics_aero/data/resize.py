"""How a frame becomes the network's input: scaled with its aspect ratio kept, and padded right and below.

Padding on two sides only keeps every object on the same cell of the grid, however much a batch is padded.
"""

import math

from ultralytics.data.augment import LetterBox

STRIDE = 32


def scaled_shape(shape: tuple[int, ...], limit: tuple[int, ...]) -> tuple[int, int]:
    """Return the height and width at which a frame just fits in `limit`, rounded as the host's dataset does."""
    gain = min(limit[0] / shape[0], limit[1] / shape[1])
    return min(math.ceil(shape[0] * gain), limit[0]), min(math.ceil(shape[1] * gain), limit[1])


def round_up(side: float) -> int:
    """Return the next side that the network takes."""
    return math.ceil(side / STRIDE) * STRIDE


def padding(shape: int | tuple[int, ...]) -> LetterBox:
    """Return the transform that pads a scaled frame to `shape`."""
    return LetterBox(shape, scaleup=False, center=False)
