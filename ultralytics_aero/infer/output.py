"""From the head's output to boxes, the same way in prediction and validation."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from ultralytics.utils.ops import xywh2xyxy

from ..labels.detections import CAP
from ..nn.head.outputs import Predictions

LIKELY = 0.25  # the score above which a box is taken for an object


def detections(output: Any, every_class: bool = False) -> Tensor:
    """Return the (B, Q, 6) normalised `cxcywh, score, class` that a model in any format gave.

    With `every_class`, each class's score follows in further columns. An export with one output has none to give.
    """
    if isinstance(output, Tensor):
        return output
    found, *rest = output
    if not (every_class and rest):
        return found
    scores = rest[0] if isinstance(rest[0], Tensor) else Predictions(*rest[0]).scores
    return torch.cat([found, scores.to(found.dtype)], -1)


def in_pixels(found: Tensor, input_shape: Sequence[int], frame_shape: Sequence[float], conf: float) -> Tensor:
    """Return those of one image's `detections` that score above `conf`, as xyxy boxes in the input's pixels.

    `frame_shape` is the height and width of the part of the input that is not padding.
    """
    found = found[found[:, 4] > conf].float()
    size, limit = found.new_tensor([[*shape[1::-1]] * 2 for shape in (input_shape, frame_shape)])
    xyxy = (xywh2xyxy(found[:, :4]) * size).clamp(min=0).minimum(limit)
    return torch.cat([xyxy, found[:, 4:]], 1)[(xyxy[:, 2:] > xyxy[:, :2]).all(1)]


def scaled(boxes: Tensor, before: Sequence[float], after: Sequence[float]) -> Tensor:
    """Return xyxy boxes in a picture of the shape `after`, from those in the same picture with the shape `before`."""
    old, new = boxes.new_tensor([[*shape[1::-1]] * 2 for shape in (before, after)])
    return torch.cat([(boxes[:, :4] * (new / old)).minimum(new), boxes[:, 4:]], 1)


def objects(boxes: Tensor, classes: Any, cap: int | None) -> Tensor:
    """Return (n, 6) `xyxy, score, class` with one box for each object, under its best class."""
    if classes is not None:
        boxes = boxes[torch.isin(boxes[:, 5], boxes.new_tensor(classes))]
    return boxes[:cap, :6]


def pairs(boxes: Tensor, conf: float, classes: Any, cap: int | None, tiles: int = 1) -> Tensor:
    """Return (n, 6) `xyxy, score, class` as published figures are scored: a box may come under several classes.

    Without a `cap` these are the best 500 for each of the frame's `tiles`, or two for each likely object of a crowd.
    """
    scores = boxes[:, 6:]
    if not scores.shape[1]:
        return objects(boxes, classes, cap)
    if classes is not None:
        scores = scores * torch.isin(torch.arange(scores.shape[1]).to(scores), scores.new_tensor(classes))
    if cap is None:
        cap = max(CAP * tiles, 2 * int((boxes[:, 4] > LIKELY).sum()))
    best, where = scores.flatten().topk(min(cap, scores.numel()))
    found = torch.cat([boxes[where // scores.shape[1], :4], best[:, None], where[:, None] % scores.shape[1]], 1)
    return found[best > conf]
