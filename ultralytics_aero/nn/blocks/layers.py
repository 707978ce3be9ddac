"""Small layers that several blocks share."""

from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from ..registry import loadable, register_block

SMALL_ATTENTION = 400 * 400  # up to this many pairs, plain products beat the fused kernel on a CPU


@register_block
class CBR(Conv):
    """Convolution, batch norm, ReLU. Ultralytics' `fuse` folds the norm, as it does for any `Conv`."""

    def __init__(self, c1: int, c2: int, k: int = 1, s: int = 1, d: int = 1) -> None:
        super().__init__(c1, c2, k, s, d=d, act=nn.ReLU(inplace=True))


@loadable
class PartialConv(nn.Module):
    """A 3×3 convolution of the first `ratio` of the channels. The others pass through."""

    def __init__(self, channels: int, ratio: float = 0.25) -> None:
        super().__init__()
        active = max(1, int(channels * ratio))
        self.conv = nn.Conv2d(active, active, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        active, rest = x.split([self.conv.in_channels, x.shape[1] - self.conv.in_channels], 1)
        return torch.cat([self.conv(active), rest], 1)


@loadable
class ChannelGate(nn.Module):
    """The weights of squeeze-and-excitation: (B, C, H, W) to (B, C, 1, 1), between 0 and 1."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(4, channels // reduction)
        self.squeeze = nn.Conv2d(channels, hidden, 1)
        self.excite = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype == torch.bfloat16 and plain_cpu_inference(x):  # where `mean` is three times slower than a product
            tokens = to_tokens(x)
            mean = (x.new_ones(len(x), 1, tokens.shape[1]) @ tokens).view(len(x), -1, 1, 1) / tokens.shape[1]
        else:
            mean = x.mean((2, 3), keepdim=True)
        return self.excite(self.squeeze(mean).relu()).sigmoid()


def _is_captured() -> bool:
    return torch.jit.is_tracing() or torch.compiler.is_compiling()


def is_recorded() -> bool:
    """Say whether something records what is done to tensors: gradients, an export or the compiler."""
    return torch.is_grad_enabled() or _is_captured()


def eager_on_cpu(x: Tensor) -> bool:
    """Say whether `x` is on a CPU, and neither an export nor the compiler is looking."""
    return x.is_cpu and not _is_captured()


def plain_cpu_inference(x: Tensor) -> bool:
    """Say whether `x` is on a CPU, and nothing records what is done to it."""
    return x.is_cpu and not is_recorded()


def steps(count: int, like: Tensor) -> Tensor:
    """Return 0, 1, ... in fp32 on the device of `like`. A trace of this follows that tensor to any device."""
    if torch.jit.is_tracing():
        return torch.arange(count).type_as(like.flatten()[:1].float())
    return torch.arange(count, device=like.device, dtype=torch.float32)


def sources(row: Any) -> list[int]:
    """Return the numbers of the rows that a row of a model reads. The image is -1."""
    return [j if j >= 0 else row.i + j for j in (row.f if isinstance(row.f, list) else [row.f])]


def pool_tokens(x: Tensor, side: int) -> Tensor:
    """Average (B, C, H, W) over a grid of `side` × `side` bins, to (B, side², C).

    This is adaptive average pooling, written as two matrix products because that operator exports to ONNX only when
    the grid divides a fixed input size.
    """

    def bins(length: int) -> Tensor:
        cell, index = steps(length, x)[None], steps(side, x)[:, None]
        overlaps = (((cell + 1) * side > index * length) & (cell * side < (index + 1) * length)).to(x.dtype)
        return overlaps / overlaps.sum(1, keepdim=True)

    batch, channels, height, width = x.shape
    rows = bins(height) @ x.permute(0, 2, 3, 1).reshape(batch, height, width * channels)
    return (bins(width) @ rows.view(batch, side, width, channels)).flatten(1, 2)


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, bias: Tensor | None = None) -> Tensor:
    """Multi-head softmax attention of (B, N, C) queries to (B, M, C) keys, with `bias` added to the logits."""
    query, key, value = (t.reshape(t.shape[0], t.shape[1], heads, -1).transpose(1, 2) for t in (query, key, value))
    if eager_on_cpu(query) and query.shape[2] * key.shape[2] <= SMALL_ATTENTION:
        logits = (query * query.shape[3] ** -0.5) @ key.transpose(2, 3)
        heard = (logits if bias is None else logits.add_(bias)).softmax(-1) @ value
    else:
        heard = nn.functional.scaled_dot_product_attention(query, key, value, bias)
    return heard.transpose(1, 2).flatten(2)


def to_tokens(x: Tensor) -> Tensor:
    """(B, C, H, W) to (B, H·W, C). A channels-last map is not copied."""
    return x.flatten(2).transpose(1, 2)


def to_map(tokens: Tensor, like: Tensor) -> Tensor:
    """(B, H·W, C) to (B, C, H, W), at the size of `like`."""
    return tokens.reshape(like.shape[0], like.shape[2], like.shape[3], -1).permute(0, 3, 1, 2)
