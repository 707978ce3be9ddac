"""Time models against the first one named, taking turns on equal threads. Run it on a quiet machine.

    python tools/speed.py predict OUT.csv hit-uav.yaml rtdetr-r18.yaml "la-detr.yaml queries=300" aero-n-hituav.pt
    python tools/speed.py train OUT.csv hit-uav.yaml "rtdetr-r18.yaml batch=4" la-detr.yaml

`predict` goes from the val files of the commonest size to `Results`. A YAML gets untrained weights, and OpenVINO files
are exported once, into `runs/speed`. `train` includes the loader, and takes the better of two processes.
"""

import multiprocessing
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from figures import Entry, save
from ultralytics import YOLO

from ultralytics_aero import offline, shipped
from ultralytics_aero.benchmarking.measure import latencies
from ultralytics_aero.images import resize
from ultralytics_aero.labels import split
from ultralytics_aero.runtime import backends, threads

WORK = Path("runs/speed")
PYTORCH = {"Default": {}, "fp32": {"quantize": 32}, "fp32, padded square": {"quantize": 32, "rect": False}}
TURNS = (8, 4)
SECONDS = 15  # of training


def untrained(name: str, classes: int, out: Path) -> Path:
    model, file = YOLO(name), out / f"{Path(name).stem}.pt"
    model.model = type(model.model)(name, nc=classes, verbose=False)
    for module in model.modules():  # with untouched statistics all queries of a model would look at one spot
        module.momentum = 1.0
    model.model.train()(torch.rand(2, 3, 320, 320))
    model.save(file)
    return file


def caller(file: Path, first: Path, **arguments: Any) -> Callable[[Path], Any]:
    model = YOLO(file)

    def call(source: Path) -> None:
        list(model.predict(source, stream=True, device="cpu", verbose=False, **arguments))

    with threads.using():
        call(first)
    backends.limit_threads(model.predictor.model, file, threads.count())
    return call


def exported(weights: Path, shape: tuple[int, ...], **arguments: Any) -> Path:
    copy = WORK / f"{weights.stem}-{shape[0]}x{shape[1]}.pt"
    if not (folder := WORK / f"{copy.stem}_openvino_model").is_dir():
        copy.write_bytes(weights.read_bytes())
        YOLO(copy).export(format="openvino", **arguments | {"imgsz": shape})
    return folder


def predict(data: str, entries: list[Entry]) -> Iterator[dict[str, Any]]:
    WORK.mkdir(parents=True, exist_ok=True)
    offline.stop_telemetry()
    labels, _ = split.load(data)
    ((size, _),) = Counter(frame.size for frame in labels.frames).most_common(1)
    files = [frame.image for frame in labels.frames if frame.size == size]
    pytorch, openvino, shapes = {}, {}, {}
    for label, name, arguments in entries:
        weights = untrained(name, len(labels.names), WORK) if name.endswith(".yaml") else Path(shipped.find(name))
        for column, more in PYTORCH.items():
            pytorch[label, column] = caller(weights, files[0], **arguments | more)
        model = YOLO(weights)
        side = arguments.get("imgsz") or model.overrides.get("imgsz") or 640
        stretches = type(model.model.model[-1]).__name__ == "RTDETRDecoder"
        shape = (
            (side, side) if stretches else tuple(map(resize.round_up, resize.scaled_shape(size[::-1], (side, side))))
        )
        openvino[label, "OpenVINO"] = caller(exported(weights, shape, **arguments), files[0], imgsz=shape)
        shapes[label] = f"{shape[1]}×{shape[0]}"
    # One runtime after the other: at these speeds, changing thread pools between turns would be much of the time.
    ms = {}
    for calls, count in (pytorch, threads.count()), (openvino, 1):
        with threads.using(count):
            ms |= {key: np.median(times) for key, times in latencies(calls, files, TURNS).items()}
    for label, shape in shapes.items():
        cells = {
            c: f"{ms[entries[0].label, c] / ms[label, c]:.2f}× ({ms[label, c]:.1f})" for c in (*PYTORCH, "OpenVINO")
        }
        yield {"Model": label, "Input": shape} | cells


class Pace(NamedTuple):
    megapixels: float  # per second
    gigabytes: float  # the process's peak


def _pace(data: str, entry: Entry, warm_up: int) -> Pace:
    """Time the steps after the first `warm_up`, up to the end of the first epoch."""
    model, times, pixels = YOLO(entry.model), [], []

    def start(trainer: Any) -> None:
        torch.set_num_threads(threads.count())
        trainer.model.register_forward_pre_hook(lambda _, args: pixels.append(args[0]["img"][:, 0].numel()))

    def step(trainer: Any) -> None:
        times.append(time.perf_counter())
        if len(times) == len(trainer.train_loader) or (
            len(times) > warm_up and times[-1] - times[warm_up - 1] > SECONDS
        ):
            raise StopIteration

    model.add_callback("on_train_start", start)
    model.add_callback("on_train_batch_end", step)
    with TemporaryDirectory() as folder, suppress(StopIteration):
        model.train(data=data, project=folder, plots=False, **entry.arguments)
    seconds = times[-1] - times[warm_up - 1]
    return Pace(sum(pixels[warm_up:]) / 1e6 / seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)


def train(data: str, entries: list[Entry], warm_up: int = 2, rounds: int = 2) -> Iterator[dict[str, Any]]:
    runs: dict[str, list[Pace]] = {entry.label: [] for entry in entries}
    for entry in entries * rounds:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            runs[entry.label].append(process.submit(_pace, data, entry, warm_up).result())
    for label, paces in runs.items():
        best = max(paces)
        ratio = best.megapixels / max(runs[entries[0].label]).megapixels
        yield {
            "Model": label,
            "Megapixels a second": f"{ratio:.2f}× ({best.megapixels:.2f})",
            "Peak GB": best.gigabytes,
        }


if __name__ == "__main__":
    verb, out, data, *texts = sys.argv[1:]
    save(out, {"predict": predict, "train": train}[verb](data, [Entry.of(text) for text in texts]))
