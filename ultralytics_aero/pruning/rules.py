"""How channels pass through each block. Torch-Pruning's tracer fails or errs on splits, samplers and attention."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn
from ultralytics.nn.modules import AIFI, Concat, Conv, DWConv, RepC3, RepConv, RTDETRDecoder

from ..nn import AGU, CBR, CHMFA, CSDA, MSCSA, PCE, PCSE, SCFR, AeroDecoder, BasicBlock
from ..nn.blocks.layers import ChannelGate, PartialConv, sources
from ..nn.blocks.pce import ParallelProduct
from ..nn.blocks.pcse import GatedPartialConv
from ..nn.model import AeroModel
from ..nn.widths import INPUTS, OUTPUTS
from .channels import FEED_FORWARD, Channels, Tracer

Map = np.ndarray
RULES: dict[type, Callable[[Tracer, Any, Any], Map]] = {}


class NoRule(Exception):
    """A row holds a block whose channels we cannot follow."""


def trace(model: Any) -> tuple[Channels, list[Any]]:
    """Return a model's channels, and the rows that have no rule. Those keep their widths, and so do their inputs."""
    t, shapes, unknown = Tracer(), AeroModel.probe(model), []
    maps: dict[int, Map] = {-1: t.pin(t.new(shapes[-1].shape[1]))}
    for row in model.model:
        inputs = [maps[j] for j in sources(row)]
        t.stride = shapes[-1].shape[2] // shapes[row.i].shape[2] if row.i in shapes else FEED_FORWARD
        mark = len(t.uses)
        try:
            maps[row.i] = follow(t, row, inputs if isinstance(row.f, list) else inputs[0])
        except NoRule:
            del t.uses[mark:]
            t.pin(np.concatenate(inputs))
            maps[row.i] = t.pin(t.new(shapes[row.i].shape[1] if row.i in shapes else 0))
            unknown.append(row)
    return t.finish(), unknown


def follow(t: Tracer, block: Any, x: Any) -> Map:
    """Return the channels that leave a block. A subclass may compute anything, so it does not inherit a rule."""
    if type(block) not in RULES:
        raise NoRule
    return RULES[type(block)](t, block, x)


def _rule(*kinds: type) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


def _chain(t: Tracer, x: Map, *blocks: Any) -> Map:
    for block in blocks:
        x = follow(t, block, x)
    return x


@_rule(nn.Identity, nn.Upsample, nn.MaxPool2d, nn.AvgPool2d, nn.ReLU, nn.SiLU, nn.GELU, nn.LeakyReLU, nn.Hardswish)
def _channel_by_channel(t: Tracer, block: Any, x: Map) -> Map:
    return x


@_rule(nn.Sequential)
def _sequence(t: Tracer, block: Any, x: Map) -> Map:
    return _chain(t, x, *block)


@_rule(Concat)
def _concat(t: Tracer, block: Any, inputs: list[Map]) -> Map:
    if block.d != 1:
        raise NoRule
    return np.concatenate(inputs)


@_rule(nn.Conv2d)
def _conv2d(t: Tracer, conv: Any, x: Map) -> Map:
    if conv.groups == 1:
        t.use(conv, INPUTS, x)
        return t.use(conv, OUTPUTS, t.new(conv.out_channels))
    if conv.groups == conv.in_channels == conv.out_channels:
        return t.use(conv, OUTPUTS, x)
    raise NoRule


@_rule(nn.BatchNorm2d)
def _norm(t: Tracer, norm: Any, x: Map) -> Map:
    if not norm.affine:
        raise NoRule
    return t.use(norm, OUTPUTS, x)


@_rule(Conv, CBR, DWConv)
def _conv(t: Tracer, block: Any, x: Map) -> Map:
    t.norms[block.conv] = block.bn
    return _chain(t, x, block.conv, block.bn, block.act)


@_rule(RepConv)
def _rep_conv(t: Tracer, block: Any, x: Map) -> Map:
    branches = (follow(t, branch, x) for branch in (block.conv1, block.conv2, block.bn) if branch is not None)
    return follow(t, block.act, t.tie(*branches))


@_rule(RepC3)
def _rep_c3(t: Tracer, block: Any, x: Map) -> Map:
    return follow(t, block.cv3, t.tie(_chain(t, x, block.cv1, block.m), follow(t, block.cv2, x)))


@_rule(BasicBlock, PCSE, PCE)
def _residual(t: Tracer, block: Any, x: Map) -> Map:
    return t.tie(_chain(t, x, block.cv1, block.cv2), follow(t, block.shortcut, x))


@_rule(PartialConv)
def _partial(t: Tracer, block: Any, x: Map) -> Map:
    active = x[: block.conv.in_channels]
    t.tie(active, follow(t, block.conv, active))  # its outputs take the places of its inputs
    return x


@_rule(ChannelGate)
def _gate(t: Tracer, block: Any, x: Map) -> Map:
    return t.tie(x, _chain(t, x, block.squeeze, block.excite))


@_rule(GatedPartialConv)
def _gated_partial(t: Tracer, block: Any, x: Map) -> Map:
    t.norms[block.partial.conv] = block.bn
    return _chain(t, x, block.partial, block.bn, block.gate)


@_rule(ParallelProduct)
def _product(t: Tracer, block: Any, x: Map) -> Map:
    z = follow(t, block.partial1, x)
    hidden = t.tie(follow(t, block.w1, z), _chain(t, z, block.w2, block.partial2))
    return t.tie(x, follow(t, block.w3, hidden))


@_rule(CHMFA)
def _chmfa(t: Tracer, block: Any, x: Map) -> Map:
    x1 = follow(t, block.reduce, x)
    peaks, means = follow(t, block.max_in, x1), follow(t, block.avg_in, x1)
    paths = [x1, peaks, follow(t, block.max_out, peaks), means, follow(t, block.avg_out, means)]
    return follow(t, block.merge, np.concatenate([*paths, follow(t, block.local, x1)]))


@_rule(SCFR)
def _scfr(t: Tracer, block: Any, x: Map) -> Map:
    y = follow(t, block.reduce, np.tile(x, 4))
    return np.concatenate([follow(t, block.dilated, y), y])


@_rule(AGU)
def _agu(t: Tracer, block: Any, x: Map) -> Map:
    t.tie(*np.split(x, block.groups))  # its groups must stay equally wide
    t.use(block.offset, INPUTS, x)
    return t.use(block.reach, INPUTS, x)


@_rule(CSDA)
def _csda(t: Tracer, block: Any, x: Map) -> Map:
    t.use(block.query, INPUTS, x)
    t.use(block.key, INPUTS, x)
    return follow(t, block.gate, x)


def _feed_forward(t: Tracer, first: nn.Linear, second: nn.Linear) -> None:
    t.use(second, INPUTS, t.use(first, OUTPUTS, t.new(first.out_features, FEED_FORWARD)))


@_rule(AIFI, MSCSA)
def _encoder(t: Tracer, block: Any, x: Map) -> Map:
    _feed_forward(t, block.fc1, block.fc2)
    return t.pin(x)  # a layer norm mixes all its channels


@_rule(AeroDecoder, RTDETRDecoder)
def _head(t: Tracer, head: Any, inputs: list[Map]) -> Map:
    for (conv, norm), x in zip(head.input_proj, inputs, strict=True):
        t.norms[conv] = norm
        t.use(conv, INPUTS, x)
    for layer in head.decoder.layers:
        _feed_forward(t, layer.linear1, layer.linear2)
    return np.zeros(0, int)
