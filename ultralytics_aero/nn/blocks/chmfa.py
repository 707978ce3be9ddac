"""CHMFA, LA-DETR's Cross Hierarchical Multi-path Feature Aggregation."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..registry import register_block
from .layers import CBR


@register_block
class CHMFA(nn.Module):
    """Halve a map's size by max pooling, average pooling and convolution at once: (B, c1, H, W) to (B, c2, H/2, W/2).

    The paper concatenates X₁ at twice the size of the other paths, so it is average-pooled first.
    """

    def __init__(self, c1: int, c2: int) -> None:
        super().__init__()
        half, quarter = c2 // 2, c2 // 4
        self.reduce = CBR(c1, half)
        self.max_in = CBR(half, quarter)
        self.max_out = CBR(quarter, quarter)
        self.avg_in = CBR(half, quarter)
        self.avg_out = CBR(quarter, quarter)
        self.local = CBR(half, half, 3, 2)
        self.merge = CBR(2 * half + 4 * quarter, c2)

    def forward(self, x: Tensor) -> Tensor:
        x1 = self.reduce(x)
        peaks = F.max_pool2d(self.max_in(x1), 3, 2, 1)
        means, skip = self.averages(self.avg_in(x1), x1)
        return self.merge(torch.cat([skip, peaks, self.max_out(peaks), means, self.avg_out(means), self.local(x1)], 1))

    def averages(self, narrow: Tensor, x1: Tensor) -> tuple[Tensor, Tensor]:
        """Pool the average path and X₁."""
        return F.avg_pool2d(narrow, 3, 2, 1), F.avg_pool2d(x1, 2, ceil_mode=True)
