"""PCE, AeroRTD's Parallel Convolution Enhancement block."""

from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from ..registry import loadable, register_block
from .layers import PartialConv
from .residual import Residual

PRODUCT_LIMIT = 1024.0  # far above healthy activations, and low enough for the sum in W₃ to stay within fp16


@loadable
class ParallelProduct(nn.Module):
    """x + DropPath(z + W₃(u ⊙ v)), with z = PConv(x), u = W₁z and v = ReLU(PConv(W₂z))."""

    def __init__(self, channels: int, drop_path: float) -> None:
        super().__init__()
        hidden = 16 * max(1, round(channels * 2 / 3 / 16))
        self.partial1 = PartialConv(channels)
        self.w1 = Conv(channels, hidden, act=False)
        self.w2 = Conv(channels, hidden, act=False)
        self.partial2 = PartialConv(hidden)
        self.w3 = Conv(hidden, channels, act=False)
        self.drop_path = drop_path

    def forward(self, x: Tensor) -> Tensor:
        z = self.partial1(x)
        product = self.w1(z) * self.partial2(self.w2(z)).relu_()
        branch = z + self.w3(product.clamp(-PRODUCT_LIMIT, PRODUCT_LIMIT))
        if self.training:
            branch = branch * nn.functional.dropout(x.new_ones(x.shape[0], 1, 1, 1), self.drop_path)
        return x + branch


@register_block
class PCE(Residual):
    """A basic block whose second convolution is a product of two cheap branches."""

    def __init__(self, c1: int, c2: int, s: int = 1, project: bool = False, drop_path: float = 0.05) -> None:
        super().__init__(c1, c2, s, project, ParallelProduct(c2, drop_path))
