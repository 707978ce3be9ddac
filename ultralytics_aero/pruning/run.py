"""Prune a checkpoint, fine-tune it and report."""

import math
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.utils import LOGGER, YAML
from ultralytics.utils.checks import check_yaml
from ultralytics.utils.files import increment_path

from .. import shipped
from ..errors import AeroError
from ..labels import split
from ..nn import AeroDecoder
from ..nn.registry import BLOCKS
from ..train.staging import staged
from . import report, select


def prune(
    model: str | Path,
    data: str | Path | None = None,
    speedup: float = 1.1,
    scope: str = "medium+large",
    steps: int = 10,
    epochs: int = 50,
    out: str | Path | None = None,
    device: str = "",
    cfg: str | None = None,
    time: float | None = None,
) -> Path:
    """Remove a checkpoint's least important channels by LAMP, fine-tune the rest, and print what changed.

    Args:
        model: a trained checkpoint with our blocks or head. It is only read.
        data: the dataset YAML to fine-tune and score on. The default for fine-tuning is the checkpoint's.
        speedup: how many times fewer FLOPs, met within 3%.
        scope: `global`, or any of `small`, `medium` and `large` (the maps at strides 8, 16 and 32) joined by `+`.
        steps: how often the channels are scored again, for each 1.1× of `speedup`.
        epochs: of fine-tuning. With 0 no data is needed.
        out: the `.pt` file to write, which must not exist yet. The default is `NAME-pruned.pt` beside `model`.
        device: as for `yolo`.
        cfg: a YAML of further training arguments, such as `batch`.
        time: hours of fine-tuning, in place of `epochs`.
    """
    select.strides_of(scope)
    if not (math.isfinite(speedup) and speedup > 1) or steps < 1 or epochs < 0:
        raise AeroError("speedup must be above 1, steps at least 1, and epochs at least 0")
    if time is not None and not (math.isfinite(time) and time > 0 and epochs):
        raise AeroError("time= is the hours of fine-tuning: give a number above 0, and leave out epochs=0")
    source, original = _open(model)
    target = Path(out).expanduser() if out else source.with_name(f"{source.stem}-pruned.pt")
    if target.suffix != ".pt" or target.exists():
        raise AeroError(f"{target}: out= must name a new .pt file")
    data = str(data or (epochs and original.overrides.get("data")) or "")
    if epochs and not data:
        raise AeroError(f"{source}: names no dataset. Give data= to fine-tune, or epochs=0")
    if data:
        split.load(data)
    side = int(np.max(original.overrides.get("imgsz") or 640))
    given = (YAML.load(check_yaml(cfg)) if cfg else {}) | ({"time": time} if time else {})
    settings = {"name": "prune", "imgsz": side} | given  # the size at which the speedup is counted
    if isinstance(head := original.model.model[-1], AeroDecoder):
        # Given `imgsz`, a GPU would otherwise train on whole frames.
        settings = {"queries": head.num_queries, "crop": 0 if given.get("multi_scale") else None} | settings

    network = select.pruned(original.model, speedup, scope, steps, side)
    picture = increment_path(target.with_name(f"{target.stem}-widths.png"))
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        file = Path(scratch, target.name)
        # The input's optimizer, scores and history are not the pruned model's.
        torch.save({"model": network.half(), "epoch": -1, "train_args": original.ckpt.get("train_args", {})}, file)
        if epochs:
            tuned = YOLO(file)
            tuned.train(**settings | {"data": data, "epochs": epochs, "device": device})
            file = tuned.overrides["model"]
        with staged(target.parent) as folder:
            shutil.copyfile(file, folder / target.name)
        report.plot(original.model, network, picture)
        summary = report.table([Path(shipped.find(source)), target], data, side, device, Path(scratch))
    LOGGER.info(f"\n{summary}\nWrote {target} and {picture}")
    return target


def _open(model: str | Path) -> tuple[Path, Any]:
    source = Path(model).expanduser()
    if source.suffix != ".pt" or not Path(shipped.find(source)).is_file():
        raise AeroError(f"{model}: not a .pt file. Train a model first, then prune its checkpoint")
    try:
        opened = YOLO(source)
    except Exception as error:  # Ultralytics raises many kinds for a damaged file
        raise AeroError(f"{model}: not a readable checkpoint ({str(error).splitlines()[0]})") from error
    config = getattr(opened.model, "yaml", {})
    blocks = [row[2] for row in config.get("backbone", []) + config.get("head", [])]
    if not BLOCKS.keys() & set(blocks) or blocks[-1] not in {"AeroDecoder", "RTDETRDecoder"}:
        raise AeroError(f"{model}: only RT-DETR models with this package's blocks or head can be pruned")
    if opened.model.is_fused():
        raise AeroError(f"{model}: was saved after fusing. Prune the checkpoint that training wrote")
    return source, opened
