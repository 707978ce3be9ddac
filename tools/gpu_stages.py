"""The stages of `gpu.py`. Each returns a Markdown table, and may be killed and called again."""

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
import throughput
import torch
from latency import untrained
from release_weights import release
from ultralytics import YOLO, settings, utils
from ultralytics.utils import YAML
from ultralytics.utils.torch_utils import get_cpu_info, select_device

from ultralytics_aero import benchmark, convert, offline, prune
from ultralytics_aero.benchmarking.measure import latencies
from ultralytics_aero.images import scenes
from ultralytics_aero.labels import split

TIMED = "rtdetr-r18.yaml", "la-detr.yaml", "aerortd.yaml", "yolo26s.yaml", "yolo26m.yaml"  # the baseline first
COMPARED = "aerortd.yaml", "aero-s.yaml", "rtdetr-r18.yaml", "yolo26s.yaml"
FULL = {"imgsz": 640, "batch": 16, "large_batch": 32, "warm_up": 10, "rounds": 6, "epochs": 50, "hours": 0.05}
TINY = {"imgsz": 128, "batch": 4, "large_batch": 2, "warm_up": 1, "rounds": 1, "epochs": 2, "hours": 0.001}


@dataclass
class Job:
    out: Path
    data: str
    device: str
    imgsz: int
    batch: int
    large_batch: int
    warm_up: int  # training steps
    rounds: int  # of timed predictions
    epochs: int
    hours: float  # for each compared model

    def table(self, rows: Iterable[Iterable[Any]]) -> str:
        heading, *body = ([f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows)
        device = select_device(self.device, verbose=False)
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else get_cpu_info()
        lines = (f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body))
        return "\n".join([*lines, "", f"{name}, PyTorch {torch.__version__}, imgsz={self.imgsz}, {self.data}"])

    def compare(self, name: str, models: Iterable[Any], **budget: float) -> tuple[Path, str]:
        """Train and score by `aero benchmark`, which resumes. Return the first model's weights and the table."""
        YAML.save(cfg := self.out / "training.yaml", {"batch": self.batch, "nbs": self.batch})
        common = {"out": self.out / name, "imgsz": self.imgsz, "device": self.device, "cfg": str(cfg)}
        rows = benchmark([str(model) for model in models], self.data, **common, **budget)
        if failed := [row.name for row in rows if row.errors]:
            sys.exit(f"failed: {', '.join(failed)}")
        return Path(rows[0].runs[0]["weights"]), (self.out / name / "results.md").read_text("utf-8")


def prepare(out: Path, raw: str | None, device: str) -> Job:
    """Make the dataset, and keep the host off the network."""
    offline.stop_loggers()
    os.chdir(out)
    utils.WEIGHTS_DIR = out / "weights"
    settings.update(weights_dir=str(utils.WEIGHTS_DIR), runs_dir=str(out / "runs"))
    if not (stand_in := utils.WEIGHTS_DIR / "yolo26n.pt").is_file():  # the host's check of mixed precision downloads it
        stand_in.parent.mkdir(exist_ok=True)
        YOLO("yolo26n.yaml").save(stand_in)
    if not Path("data/data.yaml").is_file():
        convert(raw, "data") if raw else scenes.write_dataset(Path("data"), 12, 4, (96, 128))
    return Job(out, str(out / "data/data.yaml"), device, **FULL if raw else TINY)


def tests(job: Job) -> str:
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider", "tests/test_device.py"]
    subprocess.run(
        command, cwd=Path(__file__).parents[1], env=os.environ | {"AERO_TEST_DEVICE": job.device}, check=True
    )
    return job.table([["Tests", "Result"], ["`pytest -m gpu`", "passed"]])


def train_speed(job: Job) -> str:
    given = f"imgsz={job.imgsz} batch={job.batch} device={job.device}"
    speeds = {name: throughput.apart(job.data, f"{name} {given}", job.warm_up).images for name in TIMED}
    rows = ([name, speed, speed / speeds[TIMED[0]]] for name, speed in speeds.items())
    return job.table([["Model", f"Images per second at batch {job.batch}", "Ratio"], *rows])


def predict_speed(job: Job) -> str:
    """Time from decoded frames to boxes on the CPU, then at sizes that change with every call."""
    labels, _ = split.load(job.data)
    frames = [cv2.imread(str(frame.image)) for frame in labels.frames[: job.large_batch]]
    models = {name: YOLO(untrained(name, len(labels.names), job.out)) for name in TIMED}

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
    return job.table([["Model", *columns], *zip(models, *columns.values(), strict=True)])


def _la_detr(job: Job) -> tuple[Path, str]:
    return job.compare("accuracy", ["la-detr.yaml"], epochs=job.epochs)


def accuracy(job: Job) -> str:
    return _la_detr(job)[1]


def precision(job: Job) -> str:
    weights, rows = _la_detr(job)[0], []
    kind = select_device(job.device, verbose=False).type
    for name, quantize in ("fp32", 32), ("fp16", 16), ("bf16", None):
        with torch.autocast(kind, torch.bfloat16, enabled=name == "bf16"):
            metrics = YOLO(weights).val(data=job.data, device=job.device, quantize=quantize, plots=False)
        rows.append([name, *(metrics.protocols["coco"][key] for key in ("main_AP50", "main_AP", "AP50", "AP"))])
    return job.table([["LA-DETR on val, COCO protocol", "Main mAP50", "Main mAP50-95", "mAP50", "mAP50-95"], *rows])


def pruning(job: Job) -> str:
    """Prune at the default, fine-tune, and write the weights as they would be shipped."""
    narrow, config, start = (job.out / name for name in ("narrow.pt", "la-detr-pruned.yaml", "from-narrow.yaml"))
    if not narrow.is_file():
        prune(_la_detr(job)[0], epochs=0, out=narrow, device=job.device)
    YAML.save(config, YOLO(narrow).model.yaml)
    YAML.save(start, {"pretrained": str(narrow)})
    weights, table = job.compare("pruning", [f"{config}@{start}"], epochs=job.epochs)
    release(weights, "la-detr.yaml", "hit-uav.yaml", job.out / "la-detr-hituav.pt")
    return table


def comparison(job: Job) -> str:
    return job.compare("comparison", COMPARED, time=job.hours)[1]
