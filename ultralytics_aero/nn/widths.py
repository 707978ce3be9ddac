"""Layers that are narrower than their YAML says.

A pruned model's `yaml["widths"]` maps each such layer's path to its `[outputs, inputs]`, with None for a side that was
not pruned. Ultralytics builds a new model from that YAML whenever it trains, and the parser then narrows it again.
"""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import BaseModel
from ultralytics.utils.torch_utils import get_flops, get_num_params

OUTPUTS, INPUTS = 0, 1  # the axes of a weight
_COUNTS = {
    nn.Conv2d: ("out_channels", "in_channels"),
    nn.Linear: ("out_features", "in_features"),
    nn.BatchNorm2d: ("num_features",),
}


def narrow(layer: Any, axis: int, kept: Tensor) -> None:
    """Keep only some of the outputs or inputs of a convolution, linear layer or batch norm."""
    for name in ("weight",) if axis == INPUTS else ("weight", "bias", "running_mean", "running_var"):
        if (tensor := getattr(layer, name, None)) is not None:
            tensor.data = tensor.data.index_select(axis, kept.to(tensor.device))
    setattr(layer, _COUNTS[type(layer)][axis], len(kept))
    if getattr(layer, "groups", 1) > 1:  # depthwise
        layer.groups = layer.in_channels = len(kept)


def restore(rows: nn.Module, widths: dict[str, list[int | None]]) -> None:
    """Give a newly built model's rows the widths of a pruned one."""
    for path, sides in widths.items():
        for axis, width in enumerate(sides):
            if width is not None:
                narrow(rows.get_submodule(path), axis, torch.arange(width))
    for row in rows.children():
        row.np = sum(p.numel() for p in row.parameters())  # type: ignore[assignment]


def size(model: Any, side: int) -> tuple[int, float]:
    """Return parameters, and GFLOPs on a square input, as the papers count: with nothing but batch norms folded."""
    folded = BaseModel.fuse(deepcopy(model).cpu().float().eval(), verbose=False)
    return get_num_params(folded), get_flops(folded, side)
