"""Match two networks' layers by what they are. Ultralytics matches by row number, which one inserted block upsets."""

from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import AIFI, Conv, RepC3, RTDETRDecoder

from .blocks.mscsa import MSCSA
from .blocks.residual import Residual
from .head.decoder import AeroDecoder


def _role(layer: nn.Module) -> tuple[Any, ...]:
    if isinstance(layer, RTDETRDecoder):
        return ("head",)
    if isinstance(layer, AIFI | MSCSA):
        return ("encoder",)
    first = layer.cv1 if isinstance(layer, Residual | RepC3) else layer
    kind = Residual if isinstance(layer, Residual) else Conv if isinstance(layer, Conv) else type(layer)
    return (kind, first.conv.out_channels, first.conv.kernel_size) if isinstance(first, Conv) else (kind,)


def align(source: Any, target: Any) -> Any:
    """Return a copy of `source` in which each layer has the row number of its counterpart in `target`."""
    aligned = deepcopy(source).float()
    theirs, ours = (
        [layer for layer in model.model if next(layer.parameters(), None) is not None] for model in (aligned, target)
    )
    layers: list[nn.Module] = [nn.Identity() for _ in target.model]
    for i, j, length in SequenceMatcher(None, [*map(_role, theirs)], [*map(_role, ours)], False).get_matching_blocks():
        for given, wanted in zip(theirs[i : i + length], ours[j : j + length], strict=True):
            layers[wanted.i] = given
    if isinstance(head := layers[-1], RTDETRDecoder) and not isinstance(head, AeroDecoder):
        del head.query_pos_head  # the same shape as ours, but it embeds other facts
    aligned.model = nn.Sequential(*layers)
    return aligned


@torch.no_grad()
def complete(aligned: Any, target: Any) -> int:
    """Finish what Ultralytics' `load` began, and return the number of parameters that were transferred."""
    given, taken = aligned.state_dict(), 0
    for name, p in target.named_parameters():
        if (found := given.get(name)) is None:
            continue
        if found.shape == p.shape:
            taken += p.numel()
        elif _only_wider(p, found) and isinstance(target.model[int(name.split(".")[1])], RepC3):
            p.zero_()[:, : found.shape[1]] = found  # a fusion node with a further input, which starts unheard
            taken += found.numel()
    if isinstance(head := aligned.model[-1], RTDETRDecoder) and not hasattr(head, "query_pos_head"):
        target.model[-1].query_pos_head.layers[-1].weight.zero_()  # so that it does not disturb the trained layers
    return taken


def _only_wider(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.ndim == b.ndim == 4 and len(a) == len(b) and a.shape[2:] == b.shape[2:] and a.shape[1] > b.shape[1]
