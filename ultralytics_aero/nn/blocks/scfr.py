"""SCFR, LA-DETR's Spatial-to-Channel Feature Reuse."""

import torch
from torch import Tensor, nn

from ..registry import register_block
from .layers import CBR


@register_block
class SCFR(nn.Module):
    """Carry a shallow map's detail to the next stride: (B, c1, H, W) to (B, c2, H/2, W/2)."""

    def __init__(self, c1: int, c2: int) -> None:
        super().__init__()
        self.reduce = CBR(4 * c1, c2 // 2)
        self.dilated = CBR(c2 // 2, c2 - c2 // 2, 3, d=2)

    def forward(self, x: Tensor) -> Tensor:
        if self.reduce.conv.stride == (1, 1):  # fusing leaves this step to a strided convolution
            # One phase after the other. Slices would do too, but their gradients are not channels-last.
            batch, channels, height, width = x.shape
            x = x.permute(0, 2, 3, 1).reshape(batch, height // 2, 2, width // 2, 2 * channels).transpose(2, 3)
            x = x.reshape(batch, height // 2, width // 2, 4 * channels).permute(0, 3, 1, 2)
        y = self.reduce(x)
        return torch.cat([self.dilated(y), y], 1)
