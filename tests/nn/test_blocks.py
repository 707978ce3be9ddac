"""Each block against its equations, computed with NumPy loops in double precision on one (C, H, W) map."""

import math

import numpy as np
import pytest
import torch
from scipy.special import erf, expit, softmax
from support import shake
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from ultralytics_aero.nn import AGU, CHMFA, CSDA, MSCSA, PCE, PCSE, SCFR, BasicBlock


def array(tensor):
    return tensor.detach().double().numpy()


def windows(x, k, s=1, pad=None, d=1, fill=0.0):
    """(C, H, W) to (C, H', W', k, k)."""
    pad = d * (k // 2) if pad is None else pad
    x = np.pad(x, ((0, 0), (pad, pad), (pad, pad)), constant_values=fill)
    span = d * (k - 1) + 1
    return np.lib.stride_tricks.sliding_window_view(x, (span, span), (1, 2))[:, ::s, ::s, ::d, ::d]


def conv(x, layer, s=1, d=1):
    weight = array(layer.weight)
    y = np.einsum("chwij,ocij->ohw", windows(x, weight.shape[-1], s, d=d), weight)
    return y if layer.bias is None else y + array(layer.bias)[:, None, None]


def bn(x, layer):
    mean, var, gain, bias = (
        array(t)[:, None, None] for t in (layer.running_mean, layer.running_var, *layer.parameters())
    )
    return (x - mean) / np.sqrt(var + layer.eps) * gain + bias


def relu(x):
    return np.maximum(x, 0)


def cb(x, layer, **kwargs):
    return bn(conv(x, layer.conv, **kwargs), layer.bn)


def cbr(x, layer, **kwargs):
    return relu(cb(x, layer, **kwargs))


def pconv(x, layer):
    quarter = len(x) // 4
    return np.concatenate([conv(x[:quarter], layer.conv), x[quarter:]])


def gate(x, layer):
    return expit(conv(relu(conv(x.mean((1, 2), keepdims=True), layer.squeeze)), layer.excite))


def linear(x, layer):
    return x @ array(layer.weight).T + (0 if layer.bias is None else array(layer.bias))


def layer_norm(x, layer):
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + layer.eps)
    return x * array(layer.weight) + array(layer.bias)


def pooled(x, side):
    def bins(n):
        return [slice(i * n // side, math.ceil((i + 1) * n / side)) for i in range(side)]

    return np.array([x[:, rows, columns].mean((1, 2)) for rows in bins(x.shape[1]) for columns in bins(x.shape[2])])


def strided_residual(x, m, second):
    return relu(second(cbr(x, m.cv1, s=2)) + cb(windows(x, 2, 2, 0).mean((3, 4)), m.shortcut))


def basic(x, m):
    return strided_residual(x, m, lambda y: cb(y, m.cv2))


def pcse(x, m):
    def second(y):
        y = bn(pconv(y, m.cv2.partial), m.cv2.bn)
        return y * gate(y, m.cv2.gate)

    return strided_residual(x, m, second)


def pce(x, m):
    def second(y):
        z = pconv(y, m.cv2.partial1)
        u, v = cb(z, m.cv2.w1), relu(pconv(cb(z, m.cv2.w2), m.cv2.partial2))
        return y + z + cb(u * v, m.cv2.w3)

    return strided_residual(x, m, second)


def chmfa(x, m):
    x1 = cbr(x, m.reduce)
    x11 = windows(cbr(x1, m.max_in), 3, 2, fill=-np.inf).max((3, 4))
    x21 = windows(cbr(x1, m.avg_in), 3, 2).mean((3, 4))
    skip = windows(x1, 2, 2, 0).mean((3, 4))
    paths = [skip, x11, cbr(x11, m.max_out), x21, cbr(x21, m.avg_out), cbr(x1, m.local, s=2)]
    return cbr(np.concatenate(paths), m.merge)


def scfr(x, m):
    stacked = windows(x, 2, 2, 0).transpose(3, 4, 0, 1, 2)
    reduced = cbr(stacked.reshape(-1, *stacked.shape[3:]), m.reduce)
    return np.concatenate([cbr(reduced, m.dilated, d=2), reduced])


def mscsa(x, m):
    r = conv(x, m.reduce)
    d = sum(
        np.einsum("chwij,cij->chw", windows(r, k), array(layer.weight)[:, 0]) + array(layer.bias)[:, None, None]
        for k, layer in zip((3, 5, 7), m.scales, strict=True)
    )
    fused = conv(r * expit(conv(d.mean(0)[None], m.spatial_gate)) + r * gate(r, m.channel_gate), m.merge)
    projected = linear(fused.transpose(1, 2, 0), m.key_value).transpose(2, 0, 1)  # the paper's order: project, pool
    tokens = x.reshape(len(x), -1).T
    q, k, v = (np.split(t, 4, 1) for t in (linear(tokens, m.query), *np.split(pooled(projected, 8), 2, 1)))
    heads = [softmax(q[i] @ k[i].T / math.sqrt(len(x) / 4), 1) @ v[i] for i in range(4)]
    tokens = layer_norm(tokens + linear(np.concatenate(heads, 1), m.project), m.norm1)
    hidden = linear(tokens, m.fc1)
    return layer_norm(tokens + linear(hidden * (1 + erf(hidden / math.sqrt(2))) / 2, m.fc2), m.norm2).T.reshape(x.shape)


def agu(x, m):
    channels, height, width = x.shape
    offsets = (conv(x, m.offset) * expit(conv(x, m.reach))).reshape(4, 2, 2, 2, height, width)
    y = np.zeros((4, channels // 4, 2 * height, 2 * width))
    for group, row, column in np.ndindex(4, 2 * height, 2 * width):
        dx, dy = offsets[group, :, row % 2, column % 2, row // 2, column // 2]
        px, py = np.clip(column / 2 - 0.25 + dx, 0, width - 1), np.clip(row / 2 - 0.25 + dy, 0, height - 1)
        weights = np.outer(relu(1 - abs(np.arange(height) - py)), relu(1 - abs(np.arange(width) - px)))
        y[group, :, row, column] = (np.split(x, 4)[group] * weights).sum((1, 2))
    return y.reshape(channels, 2 * height, 2 * width)


def csda(x, m):
    context = pooled(x, 8)
    attention = softmax(linear(x.reshape(len(x), -1).T, m.query) @ linear(context, m.key).T / math.sqrt(8), 1)
    return x * gate(x, m.gate) + (attention @ context).T.reshape(x.shape)


BLOCKS = [
    (BasicBlock, (32, 48, 2), basic),
    (PCSE, (32, 48, 2), pcse),
    (PCE, (32, 48, 2), pce),
    (CHMFA, (32, 32), chmfa),
    (SCFR, (32, 32), scfr),
    (MSCSA, (32, 64, 4), mscsa),
    (AGU, (32,), agu),
    (CSDA, (32,), csda),
]


@pytest.mark.parametrize("shape", [(10, 14), (2, 4)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("block", "args", "equations"), BLOCKS)
def test_block_follows_its_equations(block, args, equations, layout, shape):
    module, x = shake(block(*args)), torch.randn(2, 32, *shape).contiguous(memory_format=layout)
    expected = np.stack([equations(array(image), module) for image in x])
    np.testing.assert_allclose(array(module(x)), expected, atol=2e-5)


def test_agu_starts_near_bilinear_upsampling():
    module, x = AGU(32), torch.randn(1, 32, 5, 7)
    bilinear = F.interpolate(x, scale_factor=2, mode="bilinear")
    assert (module(x) - bilinear).abs().max() < 0.1
    torch.nn.init.zeros_(module.offset.weight)
    torch.testing.assert_close(module(x), bilinear)


def test_csda_work_and_memory_are_linear_in_pixels():
    def cost(side):
        kept = []
        with (
            FlopCounterMode(display=False) as counter,
            torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()), lambda t: t),
        ):
            CSDA(32)(torch.randn(1, 32, side, side, requires_grad=True))
        return np.array([counter.get_total_flops(), sum(kept)])

    assert (cost(160) <= 16 * cost(40)).all()


def test_pce_product_stays_finite_in_half_precision():
    assert PCE(32, 32).eval().half()(torch.randn(1, 32, 8, 8).half() * 4000).isfinite().all()


def test_pce_drops_whole_samples_in_training_only():
    unit, x = PCE(32, 32, drop_path=0.5).cv2, torch.randn(64, 32, 2, 2)
    assert 16 < (unit(x) == x).flatten(1).all(1).sum() < 48
    assert not (unit.eval()(x) == x).flatten(1).all(1).any()
