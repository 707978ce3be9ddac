"""Which channels of a network can only be removed together, and which weights each of them owns."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..nn import widths

FEED_FORWARD = 0  # stands for the stride of a transformer's hidden units


class Use(NamedTuple):
    """The channels along one axis of a layer's weight."""

    layer: Any
    axis: int
    channels: np.ndarray


@dataclass
class Channels:
    """A network's removable units. Channels that are added, multiplied or otherwise tied are one unit."""

    uses: list[Use]  # their `channels` are units
    norms: dict[Any, Any]  # the batch norm whose first channels are a convolution's outputs
    layers: np.ndarray  # per unit, the layer that it is ranked in: those that make tied channels count as one
    strides: np.ndarray  # per unit, of the map in which it is made
    fixed: np.ndarray  # per unit

    def parts(self) -> list[np.ndarray]:
        """Group units that appear in the same places. If each group shrinks by whole blocks, so does every width."""
        places = defaultdict(list)
        for number, use in enumerate(self.uses):
            for unit, times in zip(*np.unique(use.channels, return_counts=True), strict=True):
                places[unit].append((number, times))
        groups = defaultdict(list)
        for unit, where in places.items():
            groups[self.layers[unit], tuple(where)].append(unit)
        return [np.array(units) for units in groups.values()]

    def remove(self, model: Any, alive: np.ndarray) -> None:
        """Narrow the model that was traced to the units that are `alive`, and record that in its YAML."""
        paths = {layer: path for path, layer in model.model.named_modules()}
        record = {path: list(sides) for path, sides in model.yaml.get("widths", {}).items()}
        for layer, axis, channels in self.uses:
            if not alive[channels].all():
                widths.narrow(layer, axis, torch.from_numpy(np.flatnonzero(alive[channels])))
                record.setdefault(paths[layer], [None, None])[axis] = layer.weight.shape[axis]
        model.yaml = model.yaml | {"widths": record}
        widths.restore(model.model, {})


class Tracer:
    """Follows numbered channels through a network. A map is the array of its channels' numbers."""

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.norms: dict[Any, Any] = {}
        self.made: list[tuple[np.ndarray, int]] = []
        self.ties, self.pinned = [np.zeros((2, 0), int)], [np.zeros(0, int)]
        self.count = self.stride = 0

    def new(self, width: int, stride: int | None = None) -> np.ndarray:
        """Return channels that a layer makes, at the stride of the current row's output unless another is given."""
        self.count += width
        self.made.append((np.arange(self.count - width, self.count), self.stride if stride is None else stride))
        return self.made[-1][0]

    def use(self, layer: Any, axis: int, channels: np.ndarray) -> np.ndarray:
        """Note that `channels` run along an axis of a layer's weight, and return them."""
        self.uses.append(Use(layer, axis, channels))
        return channels

    def tie(self, first: np.ndarray, *others: np.ndarray) -> np.ndarray:
        """Note that maps meet channel by channel, and return the first."""
        self.ties += [np.stack([first, other]) for other in others]
        return first

    def pin(self, channels: np.ndarray) -> np.ndarray:
        """Note that `channels` cannot be removed, and return them."""
        self.pinned.append(channels)
        return channels

    def finish(self) -> Channels:
        """Merge what was tied."""

        def merged(pairs: list[np.ndarray]) -> np.ndarray:
            ends = np.concatenate(pairs, 1)
            graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), (self.count,) * 2)
            return connected_components(graph, directed=False)[1]

        units = merged(self.ties)
        first = np.unique(units, return_index=True)[1]
        layers = merged(self.ties + [np.stack([made[:-1], made[1:]]) for made, _ in self.made])
        strides = np.concatenate([np.full(len(made), stride) for made, stride in self.made])
        fixed = np.isin(np.arange(len(first)), units[np.concatenate(self.pinned)])
        uses = [use._replace(channels=units[use.channels]) for use in self.uses]
        return Channels(uses, self.norms, layers[first], strides[first], fixed)
