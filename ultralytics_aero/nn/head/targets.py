"""A batch's labels, as the head and the loss read them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor


def label_table(batch: dict[str, Any]) -> np.ndarray:
    """Return each label's `image, class, cx, cy, w, h`. An array stays on the CPU, wherever the batch is sent."""
    columns = batch["batch_idx"].view(-1, 1), batch["cls"].view(-1, 1), batch["bboxes"].view(-1, 4)
    return torch.cat([column.float() for column in columns], 1).cpu().numpy()


def send(values: Any, device: torch.device) -> Tensor:
    """Move an array to a device. Only CUDA may finish that later, since only it keeps the source alive meanwhile."""
    return torch.as_tensor(values).to(device, non_blocking=device.type == "cuda")


class Targets(NamedTuple):
    """Labels in order of image. What decides a shape is kept on the CPU, so a step never waits to read it."""

    images: Tensor  # (n,)
    classes: Tensor  # (n,)
    boxes: Tensor  # (n, 4), cxcywh in pixels
    counts: np.ndarray  # per image

    @classmethod
    def of(cls, batch: dict[str, Any]) -> "Targets":
        """Read a batch of Ultralytics' loader."""
        table = batch["label_table"] if "label_table" in batch else label_table(batch)
        (size, _, height, width), device = batch["img"].shape, batch["img"].device
        images, classes = table[:, :2].T.astype(np.int64)
        pixels = table[:, 2:] * np.array([width, height, width, height], np.float32)
        return cls(
            send(images, device), send(classes, device), send(pixels, device), np.bincount(images, minlength=size)
        )

    @property
    def starts(self) -> np.ndarray:
        """The number of each image's first label."""
        return self.counts.cumsum() - self.counts

    def alike(self, size: int) -> np.ndarray:
        """Draw `size` images that have about as many labels each, so that little of their batch is padding.

        Every image is as likely to be drawn as any other.
        """
        order = self.counts.argsort(kind="stable")
        ring = np.concatenate([order[::2], order[1::2][::-1]])  # up and down again, so that neighbours are alike
        return np.roll(ring, int(torch.randint(len(ring), ())))[:size]

    def take(self, images: np.ndarray) -> "Targets":
        """Return the labels of some images, as a batch of their own."""
        counts, device = self.counts[images], self.boxes.device
        owners = np.repeat(np.arange(len(images)), counts)
        labels = send(np.arange(len(owners)) + (self.starts[images] - counts.cumsum() + counts)[owners], device)
        return Targets(send(owners, device), self.classes[labels], self.boxes[labels], counts)
