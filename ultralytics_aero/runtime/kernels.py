"""Run a fused model's convolutions and linear layers as oneDNN's own kernels.

PyTorch's layers lay their weights out anew on every call, and leave the activation to a second pass. These do neither,
but their weights cannot be saved or changed, so they are only put into a predictor's or validator's private copy.
The operators are private to PyTorch. Where one is missing or has changed, the layers stay as they are.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, RepConv

from ..nn.blocks.layers import plain_cpu_inference

ACTIVATIONS = {nn.Identity: "none", nn.ReLU: "relu", nn.SiLU: "swish"}
ONEDNN = torch.ops.mkldnn


class _Kernel:
    """Stands in for a module's `forward`, which it still calls when gradients are wanted."""

    def __init__(self, module: nn.Module, layer: Any, activation: str, dtype: torch.dtype) -> None:
        self.plain, self.layer, self.activation, self.dtype = module.forward, layer, activation, dtype
        self.bias = None if layer.bias is None else layer.bias.detach()
        self.weight: Tensor | None = None  # laid out on the first call, for inputs of that size

    def __call__(self, x: Tensor) -> Tensor:
        return self.run(x.to(self.dtype)) if plain_cpu_inference(x) else self.plain(x)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"weight": None}

    def run(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class _Convolution(_Kernel):
    def run(self, x: Tensor) -> Tensor:
        conv, x = self.layer, x.contiguous(memory_format=torch.channels_last)
        geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        if self.weight is None:
            self.weight = ONEDNN._reorder_convolution_weight(conv.weight.to(self.dtype), *geometry, x.shape)
        return ONEDNN._convolution_pointwise.default(x, self.weight, self.bias, *geometry, self.activation, [], "")


class _Linear(_Kernel):
    def run(self, x: Tensor) -> Tensor:
        if self.weight is None:
            self.weight = ONEDNN._reorder_linear_weight(self.layer.weight.to(self.dtype), x.shape[:-1].numel())
        return ONEDNN._linear_pointwise.default(x, self.weight, self.bias, self.activation, [], "")


def install(module: Any, dtype: torch.dtype) -> None:
    """Make every layer below `module` that has a kernel compute with it, in `dtype`."""
    if torch.backends.mkldnn.enabled and work(dtype):
        _install(module, dtype)


@cache
@torch.no_grad()
def work(dtype: torch.dtype) -> bool:
    """Say whether this PyTorch has the operators, and whether they compute what its own layers do."""
    x = torch.linspace(-1, 1, 64).reshape(1, 4, 4, 4)
    with torch.random.fork_rng(devices=[]):
        trials = (_Convolution, nn.Conv2d(4, 4, 3, padding=1)), (_Linear, nn.Linear(4, 4))
    try:
        return all(
            torch.allclose(kernel(layer, layer, name, dtype).run(x.to(dtype)).float(), act()(layer(x)), atol=0.03)
            for kernel, layer in trials
            for act, name in ACTIVATIONS.items()
        )
    except (AttributeError, RuntimeError, TypeError):
        return False


def _install(module: Any, dtype: torch.dtype) -> None:
    if type(module) in {nn.Linear, nn.modules.linear.NonDynamicallyQuantizableLinear}:
        module.forward = _Linear(module, module, "none", dtype)
    elif _ordinary(module):
        module.forward = _Convolution(module, module, "none", dtype)
    elif _is_conv_then_activation(module) and _ordinary(module.conv) and type(module.act) in ACTIVATIONS:
        module.forward = _Convolution(module, module.conv, ACTIVATIONS[type(module.act)], dtype)
    else:
        for child in module.children():
            _install(child, dtype)


def _ordinary(module: Any) -> bool:
    return type(module) is nn.Conv2d and module.padding_mode == "zeros" and not isinstance(module.padding, str)


def _is_conv_then_activation(module: nn.Module) -> bool:
    """Go by what the module runs: a subclass may do more."""
    return getattr(module.forward, "__func__", None) in {Conv.forward_fuse, RepConv.forward_fuse}
