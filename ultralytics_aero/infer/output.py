"""From the head's output to boxes, the same way in prediction and validation."""

import sys
from typing import Any

import torch
from torch import Tensor
from ultralytics.utils import DEFAULT_CFG
from ultralytics.utils.ops import clip_boxes, xywh2xyxy

from ..arguments import Chosen
from ..errors import AeroError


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


def detections(output: Any) -> Tensor:
    """Return the (B, Q, 6) rows of what a model in any format gave."""
    return output[0] if isinstance(output, list | tuple) else output


def select(
    rows: Tensor, input_shape: tuple[int, ...], frame_shape: tuple[float, ...], args: Any, capped: bool = True
) -> Tensor:
    """Filter one image's output rows, and return `left, top, right, bottom, score, class` in the input's pixels.

    `frame_shape` is the height and width of the part of the input that is not padding.
    """
    rows = rows[rows[:, 4] > args.conf].float()
    if args.classes is not None:
        rows = rows[torch.isin(rows[:, 5], rows.new_tensor(args.classes))]
    boxes = clip_boxes(xywh2xyxy(rows[:, :4]) * rows.new_tensor(input_shape[::-1]).repeat(2), frame_shape)
    visible = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return torch.cat([boxes, rows[:, 4:]], 1)[visible][: args.max_det if capped else None]
