"""What the head hands to the loss. Boxes are `cxcywh` in pixels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .denoising import Denoising
from .targets import Targets

NOTHING = -1e4  # the logit of a query that only pads a batch


class Dense(NamedTuple):
    """The proposal layers' view of the cells, for the loss that teaches several of them per object."""

    logits: Tensor  # (B, N, classes)
    anchors: Tensor  # (N, 4)
    cells: Tensor  # (labels, K): those around each label
    boxes: Tensor  # (labels, K, 4)


class Predictions(NamedTuple):
    """Every stage's answer. The first `D` queries of the decoder's layers are denoising queries."""

    boxes: Tensor  # (layers, B, D + Q, 4)
    logits: Tensor  # (layers, B, D + Q, classes)
    proposal_boxes: Tensor  # (B, Q, 4)
    proposal_logits: Tensor  # (B, Q, classes)
    scores: Any = None  # outside training, (B, Q, classes) in the order of the detections
    # Only in training, where the decoder may see just some images of the batch.
    decoded: Targets | None = None
    denoising: Denoising | None = None
    dense: Dense | None = None

    @classmethod
    def join(cls, raw: Sequence[tuple[Any, ...]]) -> "Predictions":
        """Put together what inference gave for the parts of a batch."""
        boxes, logits, proposal_boxes, proposal_logits, scores, *_ = zip(*raw, strict=True)
        return cls(
            stack(boxes), stack(logits, NOTHING), stack(proposal_boxes), stack(proposal_logits, NOTHING), stack(scores)
        )


def stack(parts: Sequence[Tensor], padding: float = 0.0) -> Tensor:
    """Join (..., B, Q, C) parts of a batch, padded to the one that has most queries."""
    if len(parts) == 1:
        return parts[0]
    most = max(part.shape[-2] for part in parts)
    return torch.cat([F.pad(part, (0, 0, 0, most - part.shape[-2]), value=padding) for part in parts], -3)
