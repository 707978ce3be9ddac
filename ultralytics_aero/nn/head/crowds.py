"""Split a crowd of queries into neighbourhoods, so that their attention to each other costs about linear time."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

GROUP, CONTEXT = 64, 160  # the queries of a neighbourhood, and those that they attend to
CROWD = 300  # up to this many, all attend to all


class Neighbourhoods(NamedTuple):
    """Indices into one image's queries."""

    members: Tensor  # (groups, size): every query once, and a few twice to fill the groups
    context: Tensor  # (groups, CONTEXT): the members and the queries nearest to them
    places: Tensor  # (Q,): where each query is among the flattened members

    @classmethod
    def of(cls, boxes: Tensor) -> "Neighbourhoods":
        """Cut (Q, 4) boxes into upright strips, and each strip into groups, all with as many boxes."""
        centres, count = boxes[:, :2], len(boxes)
        strips = math.ceil(math.sqrt(count / GROUP))
        cuts = math.ceil(count / GROUP / strips)
        size = math.ceil(count / (strips * cuts))
        order = torch.arange(strips * cuts * size, device=boxes.device) % count
        order = order[centres[order, 0].argsort(stable=True)].view(strips, -1)
        members = order.gather(1, centres[order, 1].argsort(stable=True, dim=1)).view(-1, size)

        low, high = (corner[:, None] for corner in centres[members].aminmax(dim=1))
        outside = (low - centres).maximum(centres - high).amax(-1)
        context = outside.scatter(1, members, -math.inf).topk(min(CONTEXT, count), largest=False).indices
        slots = torch.arange(members.numel(), device=boxes.device)
        return cls(members, context, slots.new_zeros(count).scatter_reduce(0, members.flatten(), slots, "amax"))

    def split(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the members' and the context's share of (1, Q, ...) values."""
        return values[0, self.members], values[0, self.context]

    def join(self, values: Tensor) -> Tensor:
        """Turn the members' (groups, size, ...) values back into (1, Q, ...)."""
        return values.flatten(0, 1)[None, self.places]


class Everyone:
    """The one neighbourhood of queries that are too few to split."""

    def split(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return values, values

    def join(self, values: Tensor) -> Tensor:
        return values
