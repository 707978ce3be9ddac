"""A batch's labels, as the head and the loss read them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor


def label_rows(batch: dict[str, Any]) -> np.ndarray:
    """Return `image, class, cx, cy, w, h` rows. As an array they stay on the CPU, wherever the batch is sent."""
    columns = batch["batch_idx"].view(-1, 1), batch["cls"].view(-1, 1), batch["bboxes"].view(-1, 4)
    return torch.cat([column.float() for column in columns], 1).cpu().numpy()


class Targets(NamedTuple):
    """Labels in order of image. Whatever decides a shape is also kept on the CPU, so a step never waits to read it."""

    images: Tensor  # (n,)
    classes: Tensor  # (n,)
    boxes: Tensor  # (n, 4), in pixels
    counts: list[int]  # per image
    on_cpu: dict[str, Any]  # as the host's denoising takes them

    @classmethod
    def of(cls, batch: dict[str, Any]) -> "Targets":
        """Read a batch of the host's loader."""
        rows = torch.from_numpy(batch["rows"] if "rows" in batch else label_rows(batch))
        size, _, height, width = batch["img"].shape
        images, classes, boxes = rows[:, 0].long(), rows[:, 1].long(), rows[:, 2:]
        counts = images.bincount(minlength=size).tolist()
        pixels = boxes * torch.tensor([width, height, width, height])
        on_cpu = {"batch_idx": images, "cls": classes, "bboxes": boxes, "gt_groups": counts}
        images, classes, pixels = (t.to(batch["img"].device, non_blocking=True) for t in (images, classes, pixels))
        return cls(images, classes, pixels, counts, on_cpu)
