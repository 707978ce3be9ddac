"""Prune one checkpoint in several ways, with the same fine-tuning for each and for an unpruned control.

    python tools/pruning.py best.pt hit-uav.yaml EPOCHS OUT control 1.1 1.5 2 2-l2

A number is a global speedup. `-l2` ranks by plain magnitude.
"""

import shutil
import sys
from pathlib import Path
from unittest.mock import patch

from ultralytics import YOLO
from ultralytics.utils import YAML

from ultralytics_aero import prune
from ultralytics_aero.nn import widths
from ultralytics_aero.pruning import scores

if __name__ == "__main__":
    weights, data, epochs, out, *names = sys.argv[1:]
    for name in names:
        file, (speedup, *ways) = Path(out, f"{name}.pt").resolve(), name.split("-")
        settings = {"project": str(file.parent), "name": name, "plots": False}
        YAML.save(file.with_suffix(".yaml"), settings)
        if not file.exists() and name == "control":
            (model := YOLO(weights)).train(data=data, epochs=int(epochs), **settings)
            shutil.copy(model.trainer.best, file)
        elif not file.exists():
            # Torch-Pruning's own L2 importance divides by each layer's mean.
            with patch.object(scores, "lamp", (lambda m: m / m.mean()) if "l2" in ways else scores.lamp):
                prune(
                    weights, data, float(speedup), "global", epochs=int(epochs), out=file, cfg=file.with_suffix(".yaml")
                )
        model = YOLO(file)
        (parameters, gflops), score = widths.size(model.model, 640), model.val(plots=False, project=file.parent)
        figures = (f"{score.protocols['coco'][key]:.1f}" for key in ("main_AP50", "main_AP", "AP50", "AP"))
        print(f"| {name} | {parameters / 1e6:.2f} | {gflops:.2f} | {' | '.join(figures)} |")
