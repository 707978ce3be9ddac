"""How much each channel matters, by LAMP."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch_pruning.pruner.importance import LAMPImportance

from ..nn.widths import INPUTS, OUTPUTS
from .channels import Channels

TINY = 1e-20  # keeps a layer of zeros from dividing by zero


def lamp(magnitudes: np.ndarray) -> np.ndarray:
    """Return each of a layer's squared magnitudes over the sum of those that are at least as large."""
    return LAMPImportance()._lamp(torch.from_numpy(magnitudes / max(magnitudes.max(), TINY) + TINY).float()).numpy()


class Scores:
    """A unit's squared magnitude is that of the weights that read it, times that of the gains that make it.

    Both are taken through the batch norms. A weight's bare size says little when a norm rescales its result.
    """

    def __init__(self, channels: Channels) -> None:
        self.channels = channels
        self.outputs = {use.layer: use.channels for use in channels.uses if use.axis == OUTPUTS}
        self.squares = {use.layer: self._squares(use.layer) for use in channels.uses}
        self.has_norm = np.zeros(len(channels.layers), bool)
        for layer, units in self.outputs.items():
            self.has_norm[units] |= isinstance(layer, nn.BatchNorm2d)

    @torch.no_grad()
    def _squares(self, layer: Any) -> np.ndarray:
        """Return the (outputs, inputs) sums of squares."""
        weight = layer.weight.float().cpu()
        squares = weight.reshape(len(weight), weight.shape[1] if weight.ndim > 1 else 1, -1).square().sum(2)
        if norm := self.channels.norms.get(layer):
            squares *= (norm.weight.square() / (norm.running_var + norm.eps))[: len(squares), None].cpu()
        return squares.numpy()

    def magnitudes(self, alive: np.ndarray) -> np.ndarray:
        """Return every unit's, counting only the weights that lead to units that are still `alive`."""
        read, normed, raw = np.zeros((3, len(alive)))
        for layer, axis, units in self.channels.uses:
            squares = self.squares[layer]
            if axis == INPUTS:
                heard = alive[self.outputs[layer]] if layer in self.outputs else np.ones(len(squares))
                read += np.bincount(units, heard.astype(np.float32) @ squares, len(alive))
            else:
                made = normed if isinstance(layer, nn.BatchNorm2d) else raw
                made += np.bincount(units, squares.sum(1), len(alive))
        return read * np.where(self.has_norm, normed, raw)

    def __call__(self, alive: np.ndarray) -> np.ndarray:
        """Return the scores of the units that are `alive`, which compare across layers."""
        magnitudes, scores = self.magnitudes(alive), np.zeros(len(alive))
        for layer in np.unique(self.channels.layers[alive]):
            members = alive & (self.channels.layers == layer)
            scores[members] = lamp(magnitudes[members])
        return scores
