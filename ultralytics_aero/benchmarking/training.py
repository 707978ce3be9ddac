"""Train a YAML entry on the benchmark's budget."""

import shutil
from pathlib import Path

import torch
from ultralytics import RTDETR, YOLO
from ultralytics.nn.tasks import load_checkpoint, yaml_model_load

from ..train import clock
from .plan import Entry, Terms


def train(entry: Entry, terms: Terms, seed: int, folder: Path) -> Path:
    """Train, or continue an interrupted training, and return the best checkpoint."""
    last = folder / "weights" / "last.pt"
    checkpoint = _readable(last)
    if checkpoint is None:
        shutil.rmtree(folder, ignore_errors=True)
        opener = RTDETR if yaml_model_load(entry.model)["head"][-1][2] == "RTDETRDecoder" else YOLO
        model = opener(entry.model)
        arguments = entry.settings(terms) | {"seed": seed, "project": folder.parent, "name": folder.name}
    elif 0 < checkpoint["epoch"] + 1 < checkpoint["train_args"]["epochs"]:
        model, arguments = YOLO(last), {"resume": True}
    else:
        return _best(last)
    # The host would leave one core idle, and would give a resumed run its whole time again.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(terms.threads))
    model.add_callback("on_train_epoch_start", clock.carry_on)
    model.train(**arguments)
    return _best(last)


def _best(last: Path) -> Path:
    best = last.with_name("best.pt")
    return best if _readable(best) else last


def _readable(path: Path) -> dict | None:
    try:
        return load_checkpoint(path)[1] if path.is_file() else None
    except (OSError, TypeError):  # the host writes checkpoints in place, so a kill can cut one short
        return None
