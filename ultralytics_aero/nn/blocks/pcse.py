"""PCSE, LA-DETR's Partially Convolutional Squeeze-and-Excitation block."""

from torch import Tensor, nn

from ..registry import loadable, register_block
from .layers import ChannelGate, PartialConv
from .residual import Residual


@loadable
class GatedPartialConv(nn.Module):
    """y ⊙ SE(y), with y = BN(PConv(x))."""

    def __init__(self, channels: int, ratio: float) -> None:
        super().__init__()
        self.partial = PartialConv(channels, ratio)
        self.bn = nn.BatchNorm2d(channels)
        self.gate = ChannelGate(channels)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn(self.partial(x))
        return y * self.gate(y)


@register_block
class PCSE(Residual):
    """A basic block whose second convolution covers `ratio` of the channels, and is then gated."""

    def __init__(self, c1: int, c2: int, s: int = 1, project: bool = False, ratio: float = 0.25) -> None:
        super().__init__(c1, c2, s, project, GatedPartialConv(c2, ratio))
