"""The images that an export is calibrated and checked on."""

import numpy as np
import torch
from ultralytics.data.utils import check_det_dataset

from ..errors import AeroError
from ..images import files as images
from ..images import resize, scenes
from ..labels.split import image_files


def inputs(data: str | None, count: int, size: list[int], channels: int, tiled: bool) -> list[torch.Tensor]:
    """Return up to `count` (C, H, W) uint8 inputs from all over the train split, or of generated scenes without one."""
    rng = np.random.default_rng(0)

    def prepared(frame: np.ndarray) -> np.ndarray:
        if not tiled:
            return resize.fit([frame], size, flexible=False)[0]
        top, left = rng.integers(np.maximum(np.subtract(frame.shape[:2], size), 0), endpoint=True)
        return resize.pad(frame[top : top + size[0], left : left + size[1]], tuple(size))

    if data:
        if not (train := check_det_dataset(data, split="train").get("train")):
            raise AeroError(f"{data}: this dataset has no train split")
        files = image_files(train)
        picks = np.linspace(0, len(files) - 1, count).astype(int)
        frames = (images.read(files[i], channels) for i in (picks if tiled else np.unique(picks)))
    else:
        frames = (scenes.scene(rng, (size[0], size[1]))[0][..., np.arange(channels) % 3] for _ in range(count))
    return [resize.to_input([prepared(frame)])[0] for frame in frames]
