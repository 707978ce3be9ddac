"""Exact rewrites for inference, on a model whose batch norms Ultralytics has folded. The result still exports."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import AIFI, Concat, Conv, RepC3
from ultralytics.utils.torch_utils import fuse_conv_and_bn

from ..blocks.chmfa import CHMFA
from ..blocks.layers import sources
from ..blocks.pce import ParallelProduct
from ..blocks.pcse import PCSE, GatedPartialConv
from ..blocks.residual import Residual
from ..blocks.scfr import SCFR
from .layers import (
    Attention,
    Folded,
    FusedAIFI,
    FusedCHMFA,
    FusedGatedPartialConv,
    OverwritingPartialConv,
    SplitConcat,
    SplitConv,
)


@torch.no_grad()
def apply(model: Any) -> None:
    """Rewrite a model in place. Doing it twice changes nothing more."""
    for module in list(model.modules()):
        _rewrite_block(module)
    for layer in model.model[-1].decoder.layers:
        if isinstance(layer.self_attn, nn.MultiheadAttention):
            layer.self_attn = Attention(layer.self_attn)
    for projection in model.model[-1].input_proj:
        if isinstance(projection[-1], nn.BatchNorm2d):
            fuse_conv_and_bn(projection[0], projection.pop(1))

    rows = model.model
    readers = Counter(j for row in rows for j in sources(row))
    widths = {i: output.shape[1] for i, output in model.probe().items()}
    for row in list(rows)[1:]:
        before = sources(row)
        if len(before) == 1 and readers[before[0]] == 1 and type(rows[before[0]]) is Concat and rows[before[0]].d == 1:
            _fold_into(row, rows[before[0]], rows, widths, readers)


def _rewrite_block(block: Any) -> None:
    if type(block) is AIFI and not block.normalize_before:
        block.__class__, block.ma = FusedAIFI, Attention(block.ma)
    elif type(block) is PCSE and type(block.cv2) is GatedPartialConv:
        block.cv2.partial.__class__ = OverwritingPartialConv
        block.cv2 = FusedGatedPartialConv(block.cv2)
    elif type(block) is ParallelProduct:
        block.partial2.__class__ = OverwritingPartialConv
    elif type(block) is SCFR and block.reduce.conv.stride == (1, 1):
        _stride_instead_of_slicing(block.reduce.conv)
    elif type(block) is CHMFA:
        pools = nn.ModuleList([_averaging(block.avg_out.conv, 3), _averaging(block.local.conv, 2)])
        block.__class__, block.pools = FusedCHMFA, pools
    if issubclass(type(block), Residual) and type(block.pool) is nn.AvgPool2d and block.pool.stride == 2:
        block.pool = _averaging(block.shortcut.conv, 2)


def _averaging(reader: nn.Conv2d, side: int) -> nn.Conv2d:
    """Return an average pool at stride 2 of what `reader` reads, as a convolution: those are several times faster."""
    channels = reader.in_channels
    conv = nn.Conv2d(channels, channels, side, 2, (side - 1) // 2, groups=channels, bias=False, device="meta")
    conv.weight = nn.Parameter(reader.weight.new_full(conv.weight.shape, 1 / side**2), requires_grad=False)
    return conv


def _stride_instead_of_slicing(conv: nn.Conv2d) -> None:
    """Space-to-depth and then a 1×1 convolution are a 2×2 convolution at stride 2."""
    conv.weight.data = conv.weight.reshape(conv.out_channels, 2, 2, -1).permute(0, 3, 1, 2).contiguous()
    conv.in_channels, conv.kernel_size, conv.stride = conv.weight.shape[1], (2, 2), (2, 2)


def _pointwise(layer: Any) -> bool:
    if not isinstance(layer, Conv) or getattr(layer.forward, "__func__", None) is not Conv.forward_fuse:
        return False
    conv = layer.conv
    return (conv.kernel_size, conv.stride, conv.padding, conv.groups) == ((1, 1), (1, 1), (0, 0), 1)


def _fold_into(reader: Any, concat: Any, rows: Any, widths: dict[int, int], readers: Counter[int]) -> None:
    """Let the 1×1 convolutions after a concatenation take over the upsamplings and linear layers before it."""
    convs = [reader.cv1, reader.cv2] if type(reader) is RepC3 else [reader]
    if not all(map(_pointwise, convs)):
        return
    weight, bias = torch.cat([c.conv.weight.flatten(1) for c in convs]), torch.cat([c.conv.bias for c in convs])
    inputs, folded, scale = sources(concat), [], None
    shares, upsampled = list(weight.split([widths[j] for j in inputs], 1)), [False] * len(inputs)
    for n, j in enumerate(inputs):
        source: Any = rows[j] if j >= 0 and readers[j] == 1 else None
        if type(source) is nn.Upsample and source.mode == "nearest" and source.scale_factor:
            if scale in {None, source.scale_factor} and sum(upsampled) < len(inputs) - 1:
                upsampled[n], scale = True, source.scale_factor
                folded.append(source)
        elif _pointwise(source) and type(source.act) is nn.Identity:
            lateral = source.conv.weight.flatten(1)
            if len(weight) * lateral.shape[1] < lateral.numel() + shares[n].numel():
                shares[n], bias = shares[n] @ lateral, bias + shares[n] @ source.conv.bias
                folded.append(source)
    if not folded:
        return

    groups = [[share for share, up in zip(shares, upsampled, strict=True) if up == side] for side in (False, True)]
    sizes = [c.conv.out_channels for c in convs]
    matrices = zip(*(torch.cat(group, 1).split(sizes) for group in groups if group), strict=True)
    fused = [
        SplitConv([_conv(fine, own), *map(_conv, coarse)], conv.act, scale)
        for conv, (fine, *coarse), own in zip(convs, matrices, bias.split(sizes), strict=True)
    ]
    for source in folded:
        _replace(rows, source, Folded())
    _replace(rows, concat, SplitConcat(upsampled))
    if type(reader) is RepC3:
        reader.cv1, reader.cv2 = fused
    else:
        _replace(rows, reader, fused[0])


def _conv(weight: Tensor, bias: Tensor | None = None) -> nn.Conv2d:
    conv = nn.Conv2d(weight.shape[1], len(weight), 1, bias=False, device="meta")
    conv.weight = nn.Parameter(weight[..., None, None].clone(), requires_grad=False)
    conv.bias = None if bias is None else nn.Parameter(bias.clone(), requires_grad=False)
    return conv


def _replace(rows: Any, old: Any, new: Any) -> None:
    new.i, new.f, new.type, new.np = old.i, old.f, old.type, sum(p.numel() for p in new.parameters())
    rows[old.i] = new.train(old.training)
