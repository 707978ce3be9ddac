"""The layers that only a fused model has. Each computes what its unfused original did, with less work."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import AIFI

from ..blocks.chmfa import CHMFA
from ..blocks.layers import PartialConv, attend, is_recorded, steps, to_map, to_tokens
from ..blocks.pcse import GatedPartialConv
from ..registry import loadable


@loadable
class Folded(nn.Identity):
    """A row whose work has moved into a later one."""


@loadable
class SplitConcat(nn.Module):
    """A concatenation that keeps apart the inputs whose upsampling has been put off: returns `fine, coarse`."""

    def __init__(self, upsampled: list[bool]) -> None:
        super().__init__()
        self.upsampled = upsampled

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        groups = [[x for x, up in zip(inputs, self.upsampled, strict=True) if up == side] for side in (False, True)]
        return [torch.cat(group, 1) if len(group) > 1 else group[0] for group in groups if group]


@loadable
class SplitConv(nn.Module):
    """The 1×1 convolution of a `SplitConcat`. It convolves the coarse maps before it upsamples them."""

    def __init__(self, convs: list[nn.Conv2d], act: nn.Module, scale: Any) -> None:
        super().__init__()
        self.convs, self.act, self.scale = nn.ModuleList(convs), act, scale

    def forward(self, inputs: list[Tensor]) -> Tensor:
        y = self.convs[0](inputs[0])
        if len(inputs) > 1:
            y += F.interpolate(self.convs[1](inputs[1]), scale_factor=self.scale)
        return self.act(y)


@loadable
class OverwritingPartialConv(PartialConv):
    """For an input that nothing else reads: the channels that pass through stay where they are."""

    def forward(self, x: Tensor) -> Tensor:
        if is_recorded():
            return super().forward(x)
        active = x[:, : self.conv.in_channels]
        active.copy_(self.conv(active))
        return x


@loadable
class FusedGatedPartialConv(nn.Module):
    """PCSE's branch, with its batch norm folded into the gate, so that the map is scaled once."""

    def __init__(self, plain: GatedPartialConv) -> None:
        super().__init__()
        norm: Any = plain.bn
        squeeze: Any = plain.gate.squeeze
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        shift = norm.bias - norm.running_mean * gain
        squeeze.bias += squeeze.weight.flatten(1) @ shift
        squeeze.weight *= gain[:, None, None]
        self.partial, self.gate = plain.partial, plain.gate
        self.gain, self.shift = (nn.Parameter(t[:, None, None], requires_grad=False) for t in (gain, shift))

    def forward(self, x: Tensor) -> Tensor:
        x = self.partial(x)
        gate = self.gate(x)
        gain, shift = ((gate * t).to(x.dtype) for t in (self.gain, self.shift))
        return x * gain + shift if is_recorded() else x.mul_(gain).add_(shift)


@loadable
class FusedCHMFA(CHMFA):
    """CHMFA with convolutions for its average pools."""

    pools: nn.ModuleList

    def averages(self, narrow: Tensor, x1: Tensor) -> tuple[Tensor, Tensor]:
        return self.pools[0](narrow), self.pools[1](x1)


@loadable
class Attention(nn.Module):
    """`nn.MultiheadAttention` as four linear layers, which kernels and quantizers know."""

    def __init__(self, plain: nn.MultiheadAttention) -> None:
        super().__init__()
        self.num_heads, self.out_proj = plain.num_heads, plain.out_proj
        self.in_proj = nn.ModuleList(nn.Linear(plain.embed_dim, plain.embed_dim, device="meta") for _ in "qkv")
        for layer, weight, bias in zip(
            self.in_proj, plain.in_proj_weight.chunk(3), plain.in_proj_bias.chunk(3), strict=True
        ):
            layer.weight, layer.bias = (nn.Parameter(t.clone(), requires_grad=False) for t in (weight, bias))

    def forward(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
        query, key, value = (layer(x) for layer, x in zip(self.in_proj, (query, key, value), strict=True))
        return self.out_proj(attend(query, key, value, self.num_heads, bias))


@loadable
class FusedAIFI(AIFI):
    """Ultralytics' encoder layer, with its position codes kept from call to call and its map left channels-last."""

    def forward(self, x: Tensor) -> Tensor:
        tokens, (channels, height, width) = to_tokens(x), x.shape[1:]
        codes = _codes(width, height, channels, x) if is_recorded() else _kept_codes(width, height, channels, x.device)
        placed = tokens + codes.to(x.dtype)
        tokens = self.norm1(tokens + self.ma(placed, placed, tokens))
        return to_map(self.norm2(tokens + self.fc2(self.act(self.fc1(tokens)))), x)


def _codes(width: int, height: int, channels: int, like: Tensor) -> Tensor:
    """Return AIFI's sine and cosine codes of every position: (1, H·W, C)."""
    rates = 10000 ** (-steps(channels // 4, like) / (channels // 4))
    y, x = (
        axis.flatten()[:, None] * rates
        for axis in torch.meshgrid(steps(height, like), steps(width, like), indexing="ij")
    )
    return torch.cat([y.sin(), y.cos(), x.sin(), x.cos()], 1)[None]


@lru_cache(8)
def _kept_codes(width: int, height: int, channels: int, device: torch.device) -> Tensor:
    return _codes(width, height, channels, torch.zeros(1, device=device))
