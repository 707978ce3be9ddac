"""MSCSA, AeroRTD's Multi-Scale Context Self-Attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..registry import register_block
from .layers import ChannelGate, attend, pool_tokens, to_map, to_tokens


@register_block
class MSCSA(nn.Module):
    """AIFI's encoder layer, with keys and values from `grid` × `grid` pooled positions of a multi-scale context.

    Keeps the shape (B, c1, H, W). The feed-forward and the norms have AIFI's names, so its weights transfer.
    """

    def __init__(self, c1: int, ffn: int = 1024, heads: int = 8, grid: int = 8) -> None:
        super().__init__()
        hidden = c1 // 4
        self.heads, self.grid = heads, grid
        self.reduce = nn.Conv2d(c1, hidden, 1)
        self.scales = nn.ModuleList(nn.Conv2d(hidden, hidden, k, padding=k // 2, groups=hidden) for k in (3, 5, 7))
        self.spatial_gate = nn.Conv2d(1, 1, 7, padding=3)
        self.channel_gate = ChannelGate(hidden, reduction=4)
        self.merge = nn.Conv2d(hidden, hidden, 1)
        self.query = nn.Linear(c1, c1)
        self.key_value = nn.Linear(hidden, 2 * c1)
        self.project = nn.Linear(c1, c1)
        self.norm1 = nn.LayerNorm(c1)
        self.fc1 = nn.Linear(c1, ffn)
        self.fc2 = nn.Linear(ffn, c1)
        self.norm2 = nn.LayerNorm(c1)

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        scales = torch.stack([conv(reduced) for conv in self.scales]).sum(0)
        gates = self.spatial_gate(scales.mean(1, keepdim=True)).sigmoid() + self.channel_gate(reduced)
        # The paper projects, then pools. Both are linear, and this order is cheaper.
        key, value = self.key_value(pool_tokens(self.merge(reduced * gates), self.grid)).chunk(2, -1)
        tokens = to_tokens(x)
        tokens = self.norm1(tokens + self.project(attend(self.query(tokens), key, value, self.heads)))
        return to_map(self.norm2(tokens + self.fc2(F.gelu(self.fc1(tokens)))), x)
