"""Choose the channels to remove.

All targets cut one order of removal short at different points, so a larger target never gives a larger model.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn
from ultralytics.utils import LOGGER

from ..errors import AeroError
from ..nn import widths
from ..nn.model import AeroModel
from . import rules
from .channels import Channels
from .scores import Scores

STRIDES = {"small": 8, "medium": 16, "large": 32}
BLOCK, SMALL_BLOCK = 16, 8  # channels go a vector at a time, or half a vector where that is too coarse
KEPT_SHARE = 1 / 4  # of a layer, at least
TOLERANCE = 0.03
COARSEST_STEP = 1 + 1.8 * TOLERANCE  # a larger gain at once would leave some targets unmet
PAPERS_SPEEDUP = 1.1  # `steps` counts the scorings for each such gain


def strides_of(scope: str) -> list[int] | None:
    """Return the strides of the maps that a scope names, or None for everything."""
    names = [name.strip().lower() for name in scope.split("+")]
    if names != ["global"] and not set(names) <= STRIDES.keys():
        raise AeroError(f"scope={scope} is not global, or any of {', '.join(STRIDES)} joined by +")
    return None if names == ["global"] else [STRIDES[name] for name in names]


def pruned(model: Any, speedup: float, scope: str, steps: int, side: int) -> Any:
    """Return a copy of an unfused model with `speedup` times fewer FLOPs on a square input."""
    channels, unknown = rules.trace(model)
    if unknown:
        LOGGER.warning(f"No rule for {', '.join(f'row {row.i} ({row.type})' for row in unknown)}: kept at full width")
    allowed, strides = ~channels.fixed, strides_of(scope)
    allowed &= strides is None or np.isin(channels.strides, strides)
    before = widths.size(model, side)[1]
    order = list(_order(channels, allowed, _Cost(model, channels, side, before), steps))

    def build(blocks: int) -> Any:
        alive = np.ones(len(allowed), bool)
        for units in order[:blocks]:
            alive[units] = False
        narrow, traced = deepcopy((model, channels))
        traced.remove(narrow, alive)
        return narrow

    @cache
    def gain(blocks: int) -> float:
        return before / widths.size(build(blocks), side)[1]

    if gain(len(order)) < speedup * (1 - TOLERANCE) or not order:
        most = f"speedup={speedup:g} is out of reach: scope={scope} gives at most {gain(len(order)):.2f}"
        raise AeroError(most if strides is None else f"{most}. Try scope=global, which prunes the whole network")
    blocks = bisect_left(range(len(order)), speedup, key=gain)
    too_far = gain(blocks) > speedup * (1 + TOLERANCE) and gain(blocks - 1) >= speedup * (1 - TOLERANCE)
    return build(blocks - too_far)


class _Cost:
    """A quick estimate of the GFLOPs that are left, from each layer's share of outputs and inputs."""

    def __init__(self, model: Any, channels: Channels, side: int, total: float) -> None:
        self.total = total
        uses = [use for use in channels.uses if not isinstance(use.layer, nn.BatchNorm2d)]
        flops = dict.fromkeys((use.layer for use in uses), 0.0)

        def count(layer: Any, _: Any, output: torch.Tensor) -> None:
            flops[layer] += 2e-9 * output.numel() * layer.weight[0].numel()

        hooks = [layer.register_forward_hook(count) for layer in flops]
        with torch.no_grad():
            model(AeroModel.probe(model)[-1].new_zeros(1, model.yaml.get("channels", 3), side, side))
        for hook in hooks:
            hook.remove()
        self.flops = np.array(list(flops.values()))
        self.owners = np.array([list(flops).index(use.layer) for use in uses])
        self.units, lengths = np.concatenate([use.channels for use in uses]), [len(use.channels) for use in uses]
        self.lengths = np.array(lengths)

    def __call__(self, alive: np.ndarray) -> float:
        shares = np.ones(len(self.flops))
        kept = np.add.reduceat(alive[self.units].astype(int), self.lengths.cumsum() - self.lengths)
        np.multiply.at(shares, self.owners, kept / self.lengths)
        return self.total - self.flops @ (1 - shares)


@dataclass
class _Part:
    """Units that appear in the same places."""

    units: np.ndarray  # those that are left, lowest-scored first
    times: int  # how many channels of a layer's output each one is
    floor: float

    def lowest(self, channels: int = BLOCK) -> np.ndarray:
        """Return the lowest-scored units that make up a multiple of `channels`."""
        return self.units[: channels // math.gcd(channels, self.times)]

    @property
    def exhausted(self) -> bool:
        return len(self.units) - len(self.lowest()) < self.floor


def _order(channels: Channels, allowed: np.ndarray, cost: _Cost, steps: int) -> Iterator[np.ndarray]:
    """Yield blocks of units, the lowest-scored of the whole network first, until no part can give another.

    A part whose block is a large share of the network comes after all others, since it may overshoot a target.
    """
    alive, score, times = np.ones(len(allowed), bool), Scores(channels), np.full(len(allowed), BLOCK)
    for _, axis, units in channels.uses:
        if axis == widths.OUTPUTS:
            times[units] = np.minimum(times[units], np.bincount(units)[units])
    free = (units[allowed[units]] for units in channels.parts())
    parts = [_Part(units, times[units[0]], KEPT_SHARE * len(units)) for units in free if len(units)]

    now, next_scoring = cost(alive), np.inf
    coarse: list[_Part] = []
    largest_step = COARSEST_STEP
    while (parts := [part for part in parts if not part.exhausted]) or coarse:
        if not parts:
            parts, coarse, largest_step, next_scoring = coarse, [], np.inf, np.inf
        if now <= next_scoring:
            scores, next_scoring = score(alive), now / PAPERS_SPEEDUP ** (1 / steps)
            for part in parts:
                part.units = part.units[scores[part.units].argsort(kind="stable")]
        part = min(parts, key=lambda part: scores[part.lowest()].mean())
        block, after = part.lowest(), alive.copy()
        after[block] = False
        then = cost(after)
        # Halves go one straight after the other, so at most one width ends between vectors, where kernels are slower.
        pieces = 1 if now / then <= COARSEST_STEP else len(block) // len(part.lowest(SMALL_BLOCK))
        if now / then > largest_step**pieces:
            parts = [other for other in parts if other is not part]
            coarse.append(part)
        else:
            alive, now, part.units = after, then, part.units[len(block) :]
            yield from np.split(block, pieces)
