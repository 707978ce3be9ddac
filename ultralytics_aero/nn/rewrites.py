"""Exact rewrites for inference, on top of the host's folding of batch norms."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.utils.torch_utils import fuse_conv_and_bn

from .layers import plain_cpu_inference
from .registry import loadable

NARROWEST = 128  # below this width, a convolution's set-up costs more than it saves


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear`, as a 1×1 convolution where that is faster: on AMD processors, oneDNN runs at twice MKL's speed."""
    if x.ndim != 3 or min(weight.shape) < NARROWEST or not plain_cpu_inference(x):
        return F.linear(x, weight, bias)
    return F.conv2d(x[:, None].permute(0, 3, 1, 2), weight[..., None, None], bias).permute(0, 2, 3, 1)[:, 0]


@loadable
class FastLinear(nn.Linear):
    """A linear layer that goes through `linear`."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


@torch.no_grad()
def apply(model: Any) -> None:
    """Rewrite a model in place. Doing it twice changes nothing more."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = FastLinear
    for projection in model.model[-1].input_proj:
        if isinstance(projection[-1], nn.BatchNorm2d):
            fuse_conv_and_bn(projection[0], projection.pop(1))
