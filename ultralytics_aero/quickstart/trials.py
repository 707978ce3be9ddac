"""The parts of `aero check`. Each takes the device, works in the current folder, and says what it found or raises."""

import shutil
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch
import ultralytics
from torchvision.ops import box_iou

from .. import extras, shipped
from ..errors import AeroError
from ..images import scenes
from ..plugin import capabilities, names
from ..runtime import precision, threads

WEIGHTS = "aero-n-hituav.pt"
SHAPE, SPOTS = (192, 256), [(30, 40), (85, 150), (130, 70), (180, 120), (225, 35)]
EPOCHS = 4


class Skipped(Exception):
    """A trial does not apply to this installation."""


def devices(_: str | None) -> str:
    """Name what models can run on."""
    from ultralytics.utils.torch_utils import get_cpu_info

    arithmetic = "bf16" if precision.on_cpu(True) == torch.bfloat16 else "fp32"
    found = [f"{get_cpu_info()} ({arithmetic}, threads: {threads.count()})"]
    for i in range(torch.cuda.device_count()):
        gpu = torch.cuda.get_device_properties(i)
        found.append(f"{gpu.name} ({gpu.total_memory / 2**30:.0f} GiB, CUDA {torch.version.cuda})")
    return ", ".join(found + ["Apple MPS"] * torch.backends.mps.is_available())


def load(_: str | None) -> str:
    """Open the shipped weights."""
    return f"{WEIGHTS} has the classes {', '.join(_shipped().names.values())}"


def predict(device: str | None) -> str:
    """Find people in a frame that was drawn with them at known places."""
    return _finds_the_people(_shipped(), device=device, imgsz=max(SHAPE))


def train(device: str | None) -> str:
    """Train from scratch for a few steps, and open the result."""
    data = scenes.write_dataset(Path(mkdtemp(dir=".")), 64, 4, (96, 128))
    model = ultralytics.YOLO("aero-n.yaml")
    on_cpu = device == "cpu" or not (device or torch.cuda.is_available())  # on a GPU, `amp` downloads a model to try
    settings = {"imgsz": 128, "epochs": EPOCHS, "batch": 8, "workers": 0, "plots": False, "amp": on_cpu}
    model.train(data=data, device=device, project=data.parent.resolve(), **settings)
    log = model.trainer.read_results_csv()
    first, last = (log["train/giou_loss"][epoch] + log["train/l1_loss"][epoch] for epoch in (0, -1))
    if not last < 0.9 * first:  # it about halves
        raise AeroError(f"the box loss went from {first:.2f} to {last:.2f}, and should have fallen further")
    ultralytics.YOLO(model.trainer.last)
    steps = EPOCHS * len(model.trainer.train_loader)
    return f"the box loss fell from {first:.2f} to {last:.2f} in {steps} steps on {model.trainer.device}"


def torchscript(_: str | None) -> str:
    """Export to TorchScript, and predict with the file."""
    return _exported("torchscript")


def onnx(_: str | None) -> str:
    """Export to ONNX, and predict with the file."""
    return _exported("onnx", simplify=False)


def openvino(_: str | None) -> str:
    """Export to OpenVINO, and predict with the file."""
    return _exported("openvino")


def features(_: str | None) -> str:
    """Look for what the smaller features need from Ultralytics."""
    if lost := [f"{task} ({', '.join(moved)})" for task in names.FEATURES if (moved := capabilities.moved(task))]:
        raise AeroError(f"this Ultralytics has changed what we need to {'; '.join(lost)}")
    tested = "a tested" if capabilities.is_tested(ultralytics.__version__) else "an untested"
    return f"all have what they need from ultralytics {ultralytics.__version__}, {tested} release"


def _shipped() -> Any:
    return ultralytics.YOLO(shutil.copy(shipped.WEIGHTS / WEIGHTS, mkdtemp(dir=".")))  # exports land beside it


def _exported(kind: str, **settings: Any) -> str:
    if kind in extras.MODULES:
        try:
            extras.require(kind, "it")
        except AeroError as error:
            raise Skipped(str(error)) from error
    file = _shipped().export(format=kind, imgsz=SHAPE, device="cpu", **settings)
    return f"exported, and {_finds_the_people(ultralytics.YOLO(file), device='cpu')}"


def _finds_the_people(model: Any, **settings: Any) -> str:
    frame, xyxy = scenes.warm_figures(SHAPE, SPOTS)
    boxes = model.predict(frame, verbose=False, **settings)[0].boxes.cpu()
    people = boxes.xyxy[boxes.cls == 0].float()
    found = int((box_iou(torch.tensor(xyxy).float(), people) > 0.5).any(1).sum())
    if found < len(SPOTS) or len(boxes) > 2 * len(SPOTS):
        raise AeroError(f"found {found} of {len(SPOTS)} people at their places, among {len(boxes)} boxes")
    return f"found {found} of {len(SPOTS)} people at their places, on {model.predictor.device}"
