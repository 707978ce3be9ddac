"""Denoising queries: shaken copies of the labels, which the decoder learns to put back or to reject (as in DINO)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import geometry
from .targets import Targets, send

WRONG_CLASS = 0.25  # the share of copies that get a class at random


class Denoising(NamedTuple):
    """Each image has as many copies: first those that are close enough to put back, then those that are not."""

    classes: Tensor  # (B, D)
    boxes: Tensor  # (B, D, 4)
    blocked: Tensor  # (B, D + Q, D + Q): who may not attend to whom
    slots: Tensor  # (n,): the copies to put back
    labels: Tensor  # (n,): and the label of each

    @classmethod
    def of(cls, targets: Targets, pairs: int, queries: int, classes: int) -> "Denoising":
        """Make `pairs` of copies per image, going round its labels as often as that takes.

        An image without labels borrows another's, all of which it must reject.
        """
        device, slot, counts = targets.boxes.device, np.arange(pairs), targets.counts[:, None]
        turn, own = np.divmod(slot, counts.clip(1))
        own = (own + int(torch.randint(1 << 20, ()))) % counts.clip(1)  # a crowd has more labels than pairs
        label = (targets.starts[:, None] + own) % len(targets.classes)
        both = send(np.tile(label, 2), device)

        truth = targets.boxes[both]
        reach = torch.rand_like(truth)
        reach[:, pairs:] += 1
        shift = reach * (torch.rand_like(truth) - 0.5).sign() * truth[..., 2:].repeat(1, 1, 2) / 2
        low, high = (corner + part for corner, part in zip(geometry.corners(truth), shift.chunk(2, -1), strict=True))
        boxes = torch.cat([(low + high) / 2, (high - low).abs().clamp(min=1)], -1)
        wrong = torch.rand_like(reach[..., 0]) < WRONG_CLASS
        shown = torch.where(wrong, torch.randint_like(both, classes), targets.classes[both])

        # Copies of one turn see each other and the real queries. Real queries see no copy.
        group = send(np.pad(np.tile(turn, 2), ((0, 0), (0, queries)), constant_values=-1), device)
        blocked = (group[:, :, None] != group[:, None]) & (group[:, None] >= 0)
        labelled = np.broadcast_to(counts > 0, label.shape)
        return cls(shown, boxes, blocked, send(labelled.nonzero()[1], device), send(label[labelled], device))
