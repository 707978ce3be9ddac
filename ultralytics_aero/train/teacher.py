"""The model that `distill_model=` names, as the loss needs it."""

from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.tasks import load_checkpoint

from ..errors import AeroError
from ..infer import runtime
from ..nn.layers import sources
from ..nn.model import AeroModel


class Teacher:
    """Gives its description of every cell, and its class logits. It stays out of the student and its checkpoints."""

    def __init__(self, file: Any, student: Any) -> None:
        self.model, self.bf16 = load_checkpoint(file)[0], student.bf16
        if (
            not isinstance(self.model, AeroModel)
            or self.model.names != student.names
            or _layout(self.model) != _layout(student)
        ):
            raise AeroError(f"distill_model={file}: needs our head, and the student's classes, channels and strides")
        device = next(student.parameters()).device
        self.model.fuse(verbose=False).to(device, memory_format=torch.channels_last)
        runtime.accelerate(self.model, torch.bfloat16 if self.bf16 else torch.float32)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", enabled=self.bf16):
            return self.model.model[-1].describe_cells(self.model.head_inputs(images))[2:]


def _layout(model: Any) -> list[Any]:
    maps = model.probe()
    return [maps[-1].shape[1], *(maps[j].shape[2] for j in sources(model.model[-1]))]
