"""The basic block of RT-DETR's ResNet-18, whose second convolution both papers replace."""

from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from ..registry import register_block
from .layers import CBR


class Residual(nn.Module):
    """ReLU(shortcut(x) + cv2(cv1(x))), for any `cv2` that keeps its input's shape.

    The shortcut is a 1×1 projection where the shape changes or `project` asks for one, behind an average pool where
    the block strides.
    """

    def __init__(self, c1: int, c2: int, s: int, project: bool, cv2: nn.Module) -> None:
        super().__init__()
        self.cv1 = CBR(c1, c2, 3, s)
        self.cv2 = cv2
        self.pool = nn.AvgPool2d(s, s, ceil_mode=True) if s > 1 else nn.Identity()
        self.shortcut = Conv(c1, c2, 1, act=False) if project or s > 1 or c1 != c2 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.cv2(self.cv1(x)).add_(self.shortcut(self.pool(x))).relu_()


@register_block
class BasicBlock(Residual):
    """The baseline's block: two full 3×3 convolutions."""

    def __init__(self, c1: int, c2: int, s: int = 1, project: bool = False) -> None:
        super().__init__(c1, c2, s, project, Conv(c2, c2, 3, act=False))
