"""What a benchmark compares, and where each result is kept so that an interrupted run can continue."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import ultralytics
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import YAML
from ultralytics.utils.checks import check_yaml

import ultralytics_aero

from .. import shipped
from ..labels import split as splits
from ..labels.frames import Labels
from ..nn.registry import BLOCKS


@dataclass(frozen=True)
class Terms:
    """What every model gets alike."""

    data: str
    split: str
    labels: Labels
    budget: dict[str, float]  # `epochs` or `time`
    imgsz: int | None
    device: str
    threads: int
    cfg: str | None
    out: Path

    @cached_property
    def scored_digest(self) -> bytes:
        return _digest(self.labels)

    @cached_property
    def training_digest(self) -> bytes:
        return _digest(splits.load(self.data, "train")[0])

    @cached_property
    def stamp(self) -> str:
        """Return what a stored score depends on besides its folder's name. A change costs a scoring, not a training."""
        files = [(f.image.stat().st_size, f.image.stat().st_mtime_ns, f.ignored.tobytes()) for f in self.labels.frames]
        digest = hashlib.sha256(repr((self.labels.names, files)).encode()).hexdigest()[:16]
        return " ".join([*(package.__version__ for package in (ultralytics_aero, ultralytics, torch)), digest])


def _digest(labels: Labels) -> bytes:
    """Return a value that changes with a split's image names or labels."""
    return hashlib.sha256(b"".join(bytes(Path(f.image.name)) + f.boxes.tobytes() for f in labels.frames)).digest()


@dataclass(frozen=True)
class Entry:
    """One row of the table: `model`, or `model@settings.yaml`: training settings for a YAML, else for `predict`."""

    name: str

    @property
    def _parts(self) -> tuple[str, str | None]:
        found = re.fullmatch(r"(.+(?:\.(?:ya?ml|pt|onnx|torchscript)|_model/?))@(.+\.ya?ml)", self.name)
        return (found[1], found[2]) if found else (self.name, None)

    @property
    def model(self) -> str:
        return self._parts[0]

    @property
    def needs_training(self) -> bool:
        return self.model.lower().endswith((".yaml", ".yml"))

    @property
    def head(self) -> str:
        """Return the name of a YAML's last block."""
        return yaml_model_load(self.model)["head"][-1][2]

    @property
    def predict_settings(self) -> dict[str, Any]:
        file = None if self.needs_training else self._parts[1]
        return YAML.load(check_yaml(file)) if file else {}

    def settings(self, terms: Terms) -> dict[str, Any]:
        """Return the training arguments. No settings file can change the budget, the data or the device."""
        merged: dict[str, Any] = {}
        for file in filter(None, (terms.cfg, self._parts[1])):
            merged |= YAML.load(check_yaml(file))
        for key in "model", "mode", "task", "epochs", "time", "seed", "project", "name", "save_dir", "resume", "split":
            merged.pop(key, None)
        size = {"imgsz": terms.imgsz} if terms.imgsz else {}
        return {"plots": False} | merged | terms.budget | size | {"data": terms.data, "device": terms.device}

    def folder(self, terms: Terms, seed: int | None) -> Path:
        """Name the folder of one run after its model, settings and labels, so that a change starts a new one."""
        digest = hashlib.sha256(repr((self.name, terms.data, terms.split, terms.imgsz, terms.device)).encode())
        digest.update(terms.scored_digest + (repr(self.predict_settings).encode() if self.predict_settings else b""))
        if self.needs_training:
            digest.update(repr((self.settings(terms), terms.threads)).encode() + terms.training_digest)
            if self.head in BLOCKS:  # our recipe trains it, and changes from version to version
                digest.update(ultralytics_aero.__version__.encode())
        for file in files_of(check_yaml(self.model, hard=False) or "" if self.needs_training else self.model):
            digest.update(file.read_bytes())
        stem = re.sub(r"[^\w-]", "_", Path(self.model).stem)[:40]
        return terms.out / "runs" / f"{stem}{'' if seed is None else f'-seed{seed}'}-{digest.hexdigest()[:8]}"


def files_of(model: str | Path) -> list[Path]:
    """List the files of a checkpoint or an export, which may be a folder."""
    path = Path(shipped.find(model))
    return [file for file in (sorted(path.rglob("*")) if model and path.is_dir() else [path]) if file.is_file()]
