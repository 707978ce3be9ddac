"""Make a loaded model run as fast as this processor allows."""

import platform
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..images import resize
from ..nn.blocks.layers import is_recorded
from ..nn.head.outputs import Predictions, stack
from . import kernels, memory, threads


def prepare(model: Any, source: Any, dtype: torch.dtype) -> None:
    """Prepare an `AutoBackend` that Ultralytics has just loaded from `source`."""
    if model.format == "pt":
        accelerate(model.model, dtype)
    else:
        limit_threads(model, source, threads.count())


def accelerate(network: Any, dtype: torch.dtype) -> None:
    """Prepare a fused private copy of a model. It stays as it is on other devices than an x86 processor."""
    on_x86 = next(network.parameters()).is_cpu and platform.machine() in {"AMD64", "x86_64"}
    if on_x86 and torch.backends.mkldnn.is_available() and not computes_in(network):
        memory.keep_freed()
        network.forward = _Forward(network, dtype)
        kernels.install(network, dtype)


def computes_in(network: Any) -> torch.dtype | None:
    """Return the type that `accelerate` has chosen for a model."""
    return network.forward.dtype if isinstance(network.forward, _Forward) else None


class _Forward:
    """Run a batch in as many parts as keep every feature map in memory that the allocator reuses."""

    def __init__(self, network: Any, dtype: torch.dtype) -> None:
        self.plain, self.dtype = network.forward, dtype
        maps = network.probe()
        self.bytes_per_pixel = max(m.numel() for m in maps.values()) / maps[-1][0, 0].numel() * dtype.itemsize

    def __call__(self, x: Tensor, **kwargs: Any) -> Any:
        if is_recorded() or kwargs.get("embed"):
            return self.plain(x, **kwargs)
        most = max(1, int(memory.LARGEST_REUSED / (self.bytes_per_pixel * x[0, 0].numel())))
        with torch.autocast("cpu", enabled=self.dtype == torch.bfloat16):
            parts = [self.plain(part, **kwargs) for part in x.split(most)]
        detections, raw = zip(*parts, strict=True)
        return stack(detections), Predictions.join(raw)


def in_pytorch(model: Any) -> bool:
    """Say whether a model, in an `AutoBackend` or not, runs on PyTorch's threads."""
    return getattr(model, "format", "pt") in {"pt", "torchscript"}


def torch_threads(model: Any) -> int:
    """Return PyTorch's count while `model` runs. Beside another runtime, its idle threads would spin on the cores."""
    return threads.count() if in_pytorch(model) else 1


def running(model: Any) -> AbstractContextManager[None]:
    """Return the context in which to call a model."""
    return threads.using(torch_threads(model))


def takes_any_size(model: Any) -> bool:
    """Say whether a model, in an `AutoBackend` or not, is anything but an export of a fixed size."""
    return getattr(model, "format", "pt") == "pt" or bool(model.dynamic)


def batch(model: Any, frames: list[np.ndarray]) -> Tensor:
    """Return equally large frames as a model's input."""
    device = model.device if hasattr(model, "format") else next(model.parameters()).device
    with threads.using(torch.get_num_threads() if in_pytorch(model) else 1):
        images = resize.to_input(frames, channels_last=in_pytorch(model)).to(device)
        return images.to(torch.half if getattr(model, "fp16", False) else torch.float).div_(255)


def limit_threads(model: Any, file: str | Path, count: int) -> None:
    """Reload an exported file on `count` threads, unless it has as many. Its runtime would take every core."""
    backend = model.backend
    if count == threads.physical_cores():
        return
    if model.format == "onnx":
        import onnxruntime

        backend.session_options = onnxruntime.SessionOptions()
        backend.session_options.intra_op_num_threads = count
        backend.load_model(file)
    elif model.format == "openvino" and backend.compile_model.keywords["device_name"] == "CPU":
        backend.compile_model.keywords["config"]["INFERENCE_NUM_THREADS"] = count
        backend.ov_compiled_model = backend.compile_model(next(Path(file).glob("*.xml"), file))
