"""From the head's output to boxes, the same way in prediction and validation."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from ultralytics.utils import DEFAULT_CFG
from ultralytics.utils.ops import clip_boxes, xywh2xyxy

from ..arguments import Chosen
from ..errors import AeroError
from ..labels.detections import CAP
from ..nn.head.outputs import Predictions

LIKELY = 0.25  # the score above which a box counts towards a crowd


def apply_queries(network: Any, args: Any, trained: int | None = None, tiled: bool = False) -> None:
    """Make `queries` and `max_det` agree: whichever the user raised lifts the other. Sets both in place.

    Args:
        network: the PyTorch model, or anything else for an exported file, whose count is fixed.
        args: the run's arguments.
        trained: the checkpoint's count, if the head may no longer have it.
        tiled: whether `queries` counts per tile, and `max_det` per frame.
    """
    queries = getattr(args, "queries", None)
    capped = args.max_det != DEFAULT_CFG.max_det or isinstance(args.max_det, Chosen)
    if isinstance(getattr(network, "model", None), torch.nn.Sequential):
        head = network.model[-1]
        head.num_queries = queries or max(trained or head.num_queries, args.max_det * (capped and not tiled))
    elif queries:
        raise AeroError("queries= cannot change an exported model: it has the count of its export")
    if not capped:
        args.max_det = sys.maxsize


def detections(output: Any, every_class: bool = False) -> Tensor:
    """Return the (B, Q, 6) normalised `cxcywh, score, class` that a model in any format gave.

    With `every_class`, each class's score follows in further columns. Exports from before 0.4 have none to give.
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
    xyxy = clip_boxes(xywh2xyxy(found[:, :4]) * found.new_tensor(input_shape[::-1]).repeat(2), frame_shape)
    return torch.cat([xyxy, found[:, 4:]], 1)[(xyxy[:, 2:] > xyxy[:, :2]).all(1)]


def objects(boxes: Tensor, classes: Any, cap: int | None) -> Tensor:
    """Return (n, 6) `xyxy, score, class` with one box for each object, under its best class."""
    if classes is not None:
        boxes = boxes[torch.isin(boxes[:, 5], boxes.new_tensor(classes))]
    return boxes[:cap, :6]


def pairs(boxes: Tensor, conf: float, classes: Any, cap: int | None, views: int = 1) -> Tensor:
    """Return (n, 6) `xyxy, score, class` as published figures are scored: a box may come under several classes.

    Without a `cap` these are the best 500 for each of the frame's `views`, or two for each likely object of a crowd.
    """
    scores = boxes[:, 6:]
    if not scores.shape[1]:
        return objects(boxes, classes, cap)
    if classes is not None:
        scores = scores * torch.isin(torch.arange(scores.shape[1]).to(scores), scores.new_tensor(classes))
    if cap is None:
        cap = max(CAP * views, 2 * int((boxes[:, 4] > LIKELY).sum()))
    best, where = scores.flatten().topk(min(cap, scores.numel()))
    found = torch.cat([boxes[where // scores.shape[1], :4], best[:, None], where[:, None] % scores.shape[1]], 1)
    return found[best > conf]
