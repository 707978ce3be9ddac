"""The stages of `gpu.py`. Each returns a table's records, and may be killed and called again."""

import csv
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import speed
import torch
from figures import Entry
from release_weights import release
from ultralytics import YOLO, settings, utils
from ultralytics.utils import YAML
from ultralytics.utils.torch_utils import get_cpu_info, select_device

from ultralytics_aero import benchmark, convert, offline, prune, shipped
from ultralytics_aero.benchmarking.measure import latencies
from ultralytics_aero.images import scenes
from ultralytics_aero.labels import split

TIMED = "rtdetr-r18.yaml", "la-detr.yaml", "aerortd.yaml", "yolo26s.yaml", "yolo26m.yaml"  # the baseline first
COMPARED = "aerortd.yaml", "aero-s.yaml", "rtdetr-r18.yaml", "yolo26s.yaml"
FULL = {"imgsz": 640, "batch": 16, "large_batch": 32, "warm_up": 10, "rounds": 6, "epochs": 50, "hours": 0.05}
TINY = {"imgsz": 128, "batch": 4, "large_batch": 2, "warm_up": 1, "rounds": 1, "epochs": 2, "hours": 0.001}

Records = list[dict[str, Any]]


@dataclass
class Job:
    out: Path
    data: str
    colour_data: str
    device: str
    imgsz: int
    batch: int
    large_batch: int
    warm_up: int  # training steps
    rounds: int  # of timed predictions
    epochs: int
    hours: float  # for each compared model, and each size that trains on colour

    def conditions(self) -> dict[str, str]:
        device = select_device(self.device, verbose=False)
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else get_cpu_info()
        return {"Device": name, "PyTorch": torch.__version__}

    def compare(self, name: str, models: Iterable[Any], data: str = "", **budget: float) -> tuple[list[Path], Records]:
        """Train and score by `aero benchmark`, which resumes. Return each model's weights, and the table."""
        YAML.save(cfg := self.out / "training.yaml", {"batch": self.batch, "nbs": self.batch})
        common = {"out": self.out / name, "imgsz": None if data else self.imgsz, "device": self.device, "cfg": str(cfg)}
        results = benchmark([str(model) for model in models], data or self.data, **common, **budget)
        if failed := [result.name for result in results if result.errors]:
            sys.exit(f"failed: {', '.join(failed)}")
        table = csv.DictReader((self.out / name / "results.csv").read_text("utf-8-sig").splitlines())
        return [Path(result.runs[0]["weights"]) for result in results], list(table)


def prepare(out: Path, raw: str | None, visdrone: str | None, device: str) -> Job:
    """Make the datasets, and keep Ultralytics off the network."""
    offline.stop_loggers()
    os.chdir(out)
    utils.WEIGHTS_DIR = out / "weights"
    settings.update(weights_dir=str(utils.WEIGHTS_DIR), runs_dir=str(out / "runs"))
    if not (
        stand_in := utils.WEIGHTS_DIR / "yolo26n.pt"
    ).is_file():  # Ultralytics' check of mixed precision downloads it
        stand_in.parent.mkdir(exist_ok=True)
        YOLO("yolo26n.yaml").save(stand_in)
    for source, folder in (raw, Path("data")), (visdrone, Path("colour-data")):
        if not (folder / "data.yaml").is_file():
            convert(source, folder) if source else scenes.write_dataset(folder, 12, 4, (96, 128))
    return Job(out, str(out / "data/data.yaml"), str(out / "colour-data/data.yaml"), device, **FULL if raw else TINY)


def tests(job: Job) -> Records:
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider", "tests/test_device.py"]
    subprocess.run(
        command, cwd=Path(__file__).parents[1], env=os.environ | {"AERO_TEST_DEVICE": job.device}, check=True
    )
    return [{"Tests": "`pytest -m gpu`", "Result": "passed"}]


def colour(job: Job) -> Records:
    """Train both sizes on VisDrone, from the shipped weights where there are any, and write them as they would ship."""
    names, models = ["aero-s", "aero-n"], []
    for name in names:
        start = f"{name}-visdrone.pt"
        YAML.save(cfg := job.out / f"from-{name}.yaml", {"pretrained": start if start in shipped.files() else False})
        models.append(f"{name}.yaml@{cfg}")
    weights, table = job.compare("colour", models, job.colour_data, time=job.hours)
    for name, file in zip(names, weights, strict=True):
        release(file, f"{name}.yaml", "visdrone.yaml", job.out / f"{name}-visdrone.pt")
    return table


def train_speed(job: Job) -> Records:
    given = {"imgsz": job.imgsz, "batch": job.batch, "device": job.device}
    return list(speed.train(job.data, [Entry(name, name, given) for name in TIMED], job.warm_up, rounds=1))


def predict_speed(job: Job) -> Records:
    """Time from decoded frames to boxes on the CPU, then at sizes that change with every call."""
    labels, _ = split.load(job.data)
    frames = [cv2.imread(str(frame.image)) for frame in labels.frames[: job.large_batch]]
    models = {name: YOLO(speed.untrained(name, len(labels.names), job.out)) for name in TIMED}

    def predict(model: Any, source: list[np.ndarray], imgsz: int = job.imgsz) -> None:
        for result in model.predict(source, imgsz=imgsz, device=job.device, verbose=False):
            result.boxes.cpu()

    columns = {}
    for batch in 1, len(frames):
        calls = {name: partial(predict, model) for name, model in models.items()}
        timed: Any = latencies(calls, [frames[:batch]], (job.rounds, 5))
        ms = np.array([np.median(times) / batch for times in timed.values()])
        columns |= {f"Batch {batch}, ms per frame": ms, f"Batch {batch}, ratio": ms[0] / ms}

    def changing(model: Any) -> tuple[float, float]:
        """Return the slowest call at a new size, and the megabytes that later passes over the sizes add."""
        times, used = [], []
        for _ in range(3):
            for side in range(job.imgsz, job.imgsz + 32 * (job.rounds + 1), 32):
                start = time.perf_counter()
                predict(model, frames[:1], side)
                times.append(1e3 * (time.perf_counter() - start))
            used.append((psutil.Process().memory_info().rss + torch.cuda.memory_reserved()) / 1e6)
        return max(times), used[-1] - used[0]

    columns["Slowest new size, ms"], columns["Growth, MB"] = zip(*map(changing, models.values()), strict=True)
    return [
        {"Model": name} | {key: f"{cells[i]:.2f}" for key, cells in columns.items()} for i, name in enumerate(models)
    ]


def _la_detr(job: Job) -> tuple[list[Path], Records]:
    return job.compare("accuracy", ["la-detr.yaml"], epochs=job.epochs)


def accuracy(job: Job) -> Records:
    return _la_detr(job)[1]


def precision(job: Job) -> Records:
    weights, table = _la_detr(job)[0][0], []
    kind = select_device(job.device, verbose=False).type
    for name, quantize in ("fp32", 32), ("fp16", 16), ("bf16", None):
        with torch.autocast(kind, torch.bfloat16, enabled=name == "bf16"):
            metrics = YOLO(weights).val(data=job.data, device=job.device, quantize=quantize, plots=False)
        score = metrics.protocols["coco"]
        table.append({"LA-DETR": name} | {key: score[key] for key in ("main_AP50", "main_AP", "AP50", "AP")})
    return table


def pruning(job: Job) -> Records:
    """Prune at the default, fine-tune, and write the weights as they would be shipped."""
    narrow, config, start = (job.out / name for name in ("narrow.pt", "la-detr-pruned.yaml", "from-narrow.yaml"))
    if not narrow.is_file():
        prune(_la_detr(job)[0][0], epochs=0, out=narrow, device=job.device)
    YAML.save(config, YOLO(narrow).model.yaml)
    YAML.save(start, {"pretrained": str(narrow)})
    (weights,), table = job.compare("pruning", [f"{config}@{start}"], epochs=job.epochs)
    release(weights, "la-detr.yaml", "hit-uav.yaml", job.out / "la-detr-hituav.pt")
    return table


def comparison(job: Job) -> Records:
    return job.compare("comparison", COMPARED, time=job.hours)[1]
