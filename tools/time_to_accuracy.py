"""Train aero-n's layers under the host's head and trainer for 50 minutes, and under ours for 10, on all cores.

    python tools/time_to_accuracy.py OUT [stock] [ours]

Trains the named runs, then scores all finished ones on HIT-UAV val and draws `OUT/time-to-accuracy.svg`.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from ultralytics import RTDETR
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import YAML

from ultralytics_aero import benchmark
from ultralytics_aero.runtime import hardware

DATA, MAIN_CLASSES = "hit-uav.yaml", 3
# The best of the short trials in docs/benchmarks.md. The host's own batch and warm-up would allow few steps.
STOCK = {"optimizer": "MuSGD", "lr0": 0.003, "momentum": 0.9, "batch": 4, "nbs": 4, "scale": 0.2, "mosaic": 0.0}
STOCK |= {"warmup_epochs": 0.1, "warmup_bias_lr": 0.0}
RUNS = {
    "stock": ("The host's head and trainer", "RTDETRDecoder", 50, STOCK),
    "ours": ("Ours, with default settings", "AeroDecoder", 10, {}),
}


def train(out: Path, name: str) -> None:
    _, head, minutes, settings = RUNS[name]
    config, curve = yaml_model_load("aero-n.yaml"), [(0.0, 0.0)]
    config["head"][-1][2] = head
    YAML.save(out / f"{name}.yaml", config)

    def record(trainer: Any) -> None:
        main = trainer.validator.metrics.box.ap[:MAIN_CLASSES].mean()
        curve.append(((time.time() - trainer.train_time_start) / 60, 100 * float(main)))

    model = RTDETR(out / f"{name}.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(hardware.cpu_threads()))
    model.add_callback("on_model_save", record)
    model.train(data=DATA, time=minutes / 60, plots=False, project=out, name=name, exist_ok=True, **settings)
    (out / name / "curve.json").write_text(json.dumps(curve))


def report(out: Path) -> None:
    finished = [name for name in RUNS if (out / name / "curve.json").is_file()]
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name in finished:
        curve = json.loads((out / name / "curve.json").read_text())
        axes.plot(*zip(*curve, strict=True), "o-", label=RUNS[name][0])
    axes.set(xlabel="Minutes of training, validation included", ylabel="Main-class mAP50-95, host protocol", ylim=0)
    axes.legend(frameon=False)
    figure.savefig(out / "time-to-accuracy.svg", metadata={"Date": None, "Creator": None})
    benchmark([str(out / name / "weights/best.pt") for name in finished], DATA, out=out)


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    for run in names:
        train(Path(folder).resolve(), run)
    report(Path(folder).resolve())
