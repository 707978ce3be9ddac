"""The images that an export is calibrated and checked on."""

import cv2
import numpy as np
import torch
from ultralytics.data.utils import check_det_dataset
from ultralytics.utils.patches import imread

from ..data import resize, scenes
from ..data.dataset import image_files
from ..errors import AeroError


def inputs(data: str | None, count: int, size: list[int], channels: int, flexible: bool) -> list[torch.Tensor]:
    """Return up to `count` (C, H, W) uint8 inputs from all over the train split, or of generated scenes without one."""
    if data:
        if not (train := check_det_dataset(data, split="train").get("train")):
            raise AeroError(f"{data}: this dataset has no train split")
        files = image_files(train)
        frames = (_read(files[i], channels) for i in np.unique(np.linspace(0, len(files) - 1, count).astype(int)))
    else:
        rng = np.random.default_rng(0)
        frames = (scenes.scene(rng, (size[0], size[1]))[0][..., np.arange(channels) % 3] for _ in range(count))
    return [resize.to_input(resize.fit([frame], size, flexible))[0] for frame in frames]


def _read(file: str, channels: int) -> np.ndarray:
    frame = imread(file, cv2.IMREAD_GRAYSCALE if channels == 1 else cv2.IMREAD_COLOR)
    if frame is None:
        raise AeroError(f"{file}: not a readable image")
    return frame
