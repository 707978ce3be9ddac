"""Measure training speed and peak memory, loader included, against the stock baseline on all cores.

    python tools/throughput.py hit-uav.yaml la-detr.yaml "la-detr.yaml crop=0 batch=8"

Each entry is a model with optional arguments. All run in processes of their own, twice in turn.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

BASELINE = "rtdetr-r18.yaml batch=8"
SECONDS = 15


class Speed(NamedTuple):
    images: float  # per second
    megapixels: float  # per second
    gigabytes: float  # the process's peak


def measure(data: str, entry: str, warm_up: int = 2) -> Speed:
    """Time the steps after the first `warm_up`, up to the end of the first epoch."""
    import torch
    from ultralytics import YOLO
    from ultralytics.cfg import parse_key_value_pair

    from ultralytics_aero.runtime import hardware

    name, *words = entry.split()
    model, times, shapes = YOLO(name), [], []

    def start(trainer: Any) -> None:
        torch.set_num_threads(hardware.cpu_threads())
        trainer.model.register_forward_pre_hook(lambda _, args: shapes.append(args[0]["img"][:, 0].shape))

    def step(trainer: Any) -> None:
        times.append(time.perf_counter())
        if len(times) == len(trainer.train_loader) or (len(times) > warm_up and elapsed() > SECONDS):
            raise StopIteration

    def elapsed() -> float:
        return times[-1] - times[warm_up - 1]

    model.add_callback("on_train_start", start)
    model.add_callback("on_train_batch_end", step)
    with TemporaryDirectory() as folder, suppress(StopIteration):
        model.train(data=data, project=folder, **{"plots": False, **dict(map(parse_key_value_pair, words))})
    images, pixels = sum(s[0] for s in shapes[warm_up:]), sum(s.numel() for s in shapes[warm_up:])
    return Speed(images / elapsed(), pixels / 1e6 / elapsed(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)


def apart(data: str, entry: str, warm_up: int = 2) -> Speed:
    """Measure in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, data, entry, warm_up).result()


if __name__ == "__main__":
    data, *entries = sys.argv[1:]
    results: dict[str, list[Speed]] = {entry: [] for entry in (BASELINE, *entries)}
    for entry in [*results] * 2:
        results[entry].append(apart(data, entry))
    baseline = max(results[BASELINE]).megapixels
    for entry, runs in results.items():
        _, speed, memory = map(max, zip(*runs, strict=True))
        print(f"{entry:30}{speed:7.2f} megapixels/s{speed / baseline:7.2f}×{memory:7.1f} GB")
