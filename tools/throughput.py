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
from typing import Any

BASELINE = "rtdetr-r18.yaml batch=8"
WARM_UP, SECONDS = 2, 15


def measure(data: str, entry: str) -> tuple[float, float]:
    """Return megapixels per second and peak gigabytes."""
    import torch
    from ultralytics import RTDETR
    from ultralytics.cfg import parse_key_value_pair

    from ultralytics_aero import hardware

    name, *words = entry.split()
    model, times, pixels = RTDETR(name), [], []

    def start(trainer: Any) -> None:
        torch.set_num_threads(hardware.cpu_threads())
        trainer.model.register_forward_pre_hook(lambda _, args: pixels.append(args[0]["img"][:, 0].numel()))

    def step(_: Any) -> None:
        times.append(time.perf_counter())
        if len(times) > WARM_UP and times[-1] - times[WARM_UP - 1] > SECONDS:
            raise StopIteration

    model.add_callback("on_train_start", start)
    model.add_callback("on_train_batch_end", step)
    with TemporaryDirectory() as folder, suppress(StopIteration):
        model.train(data=data, project=folder, **{"plots": False, **dict(map(parse_key_value_pair, words))})
    speed = sum(pixels[WARM_UP:]) / (times[-1] - times[WARM_UP - 1])
    return speed / 1e6, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    data, *entries = sys.argv[1:]
    results: dict[str, list[tuple[float, float]]] = {entry: [] for entry in (BASELINE, *entries)}
    for entry in [*results] * 2:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results[entry].append(process.submit(measure, data, entry).result())
    baseline = max(results[BASELINE])[0]
    for entry, runs in results.items():
        speed, memory = map(max, zip(*runs, strict=True))
        print(f"{entry:30}{speed:7.2f} megapixels/s{speed / baseline:7.2f}×{memory:7.1f} GB")
