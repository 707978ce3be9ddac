"""AGU, AeroRTD's Adaptive Grid Upsampling."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..registry import register_block
from .layers import steps


@register_block
class AGU(nn.Module):
    """Sample each channel group bilinearly at a finer grid plus learned offsets: (B, c1, H, W) to (B, c1, sH, sW).

    Offsets are in input pixels. They start near zero, where this is bilinear upsampling.
    """

    def __init__(self, c1: int, scale: int = 2, groups: int = 4) -> None:
        super().__init__()
        if c1 % groups:
            raise ValueError(f"AGU cannot split {c1} channels into {groups} groups")
        self.scale, self.groups = scale, groups
        self.offset = nn.Conv2d(c1, 2 * groups * scale**2, 1, bias=False)
        self.reach = nn.Conv2d(c1, 2 * groups * scale**2, 1)
        nn.init.normal_(self.offset.weight, std=1e-3)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        rows, columns = height * self.scale, width * self.scale
        offsets = F.pixel_shuffle(self.offset(x) * self.reach(x).sigmoid(), self.scale)
        # Positions stay in fp32: bf16 cannot tell neighbouring pixels of a large map apart.
        dx, dy = offsets.float().reshape(-1, 2, rows, columns).unbind(1)
        xs, ys = (steps(columns, dx) + 0.5) / self.scale, (steps(rows, dx)[:, None] + 0.5) / self.scale
        grid = torch.stack([(xs + dx) / width, (ys + dy) / height], -1) * 2 - 1
        grouped = x.float().reshape(-1, channels // self.groups, height, width)
        sampled = F.grid_sample(grouped, grid, padding_mode="border", align_corners=False)
        return sampled.view(batch, channels, rows, columns).to(x.dtype, memory_format=torch.channels_last)
