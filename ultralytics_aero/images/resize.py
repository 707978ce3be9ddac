"""How a frame becomes the network's input: scaled with its aspect ratio kept, and padded right and below.

Padding on two sides only keeps every object on the same cell of the grid, however much a batch is padded.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from ultralytics.data.augment import LetterBox

STRIDE = 32


def scaled_shape(shape: Sequence[int], limit: Sequence[int]) -> tuple[int, int]:
    """Return the height and width at which a frame just fits in `limit`, rounded as Ultralytics rounds it."""
    gain = min(limit[0] / shape[0], limit[1] / shape[1])
    return min(math.ceil(shape[0] * gain), limit[0]), min(math.ceil(shape[1] * gain), limit[1])


def to_shape(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return an (H, W, C) image at another height and width."""
    return image if image.shape[:2] == shape else np.atleast_3d(cv2.resize(image, shape[::-1]))


def zoomed(frame: np.ndarray, zoom: float) -> np.ndarray:
    """Return a frame with `zoom` pixels for each of its own."""
    height, width = (max(1, round(side * zoom)) for side in frame.shape[:2])
    return to_shape(frame, (height, width))


def round_up(side: float) -> int:
    """Return the next side that the network takes."""
    return math.ceil(side / STRIDE) * STRIDE


def padding(shape: int | tuple[int, ...]) -> LetterBox:
    """Return the transform that pads a scaled frame to `shape`."""
    return LetterBox(shape, scaleup=False, center=False)


def fit(frames: Sequence[np.ndarray], limit: Sequence[int], flexible: bool) -> list[np.ndarray]:
    """Scale frames to `limit`. Pad them to it too, or no more than the batch needs if the model is `flexible`."""
    shapes = [scaled_shape(frame.shape, limit) for frame in frames]
    size = tuple(map(round_up, np.max(shapes, 0))) if flexible else tuple(limit)
    return [pad(to_shape(frame, shape), size) for frame, shape in zip(frames, shapes, strict=True)]


def pad(frame: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Return a frame as (H, W, C), padded to `size`."""
    return np.atleast_3d(frame if frame.shape[:2] == size else padding(size)(image=np.atleast_3d(frame)))


def to_input(frames: Sequence[np.ndarray], channels_last: bool = False) -> torch.Tensor:
    """Turn equally large BGR or grey frames into a (B, C, H, W) batch, RGB and not yet divided."""
    if not channels_last:
        return torch.from_numpy(np.array([cv2.split(frame)[:: -1 if frame.shape[2] == 3 else 1] for frame in frames]))
    batch = np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) if frame.shape[2] == 3 else frame for frame in frames])
    return torch.from_numpy(batch).permute(0, 3, 1, 2)
