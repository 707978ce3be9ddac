"""CSDA, AeroRTD's Channel-Spatial Dual Attention."""

from torch import Tensor, nn

from ..registry import register_block
from .layers import ChannelGate, pool_tokens, to_map, to_tokens


@register_block
class CSDA(nn.Module):
    """x ⊙ gate(x) + softmax(q kᵀ / √d) x̄, keeping the shape (B, c1, H, W).

    Every position attends to x̄, the map pooled to `grid` × `grid` positions, so cost and memory are linear in pixels.
    """

    def __init__(self, c1: int, grid: int = 8) -> None:
        super().__init__()
        width = max(8, c1 // 16)
        self.grid = grid
        self.gate = ChannelGate(c1)
        self.query = nn.Linear(c1, width)
        self.key = nn.Linear(c1, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        pooled = pool_tokens(x, self.grid)
        keys = self.key(pooled).transpose(1, 2) * self.key.out_features**-0.5
        attention = (self.query(to_tokens(x)) @ keys).softmax(-1)
        return x * self.gate(x) + to_map(attention @ pooled, x)
