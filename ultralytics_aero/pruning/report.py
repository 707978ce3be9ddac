"""What pruning changed: a table and a plot of widths."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from torch import nn
from ultralytics import YOLO

from ..benchmarking.measure import latencies
from ..images import scenes
from ..metrics.score import FEWEST_LABELS
from ..nn import widths
from ..runtime import threads


def table(files: list[Path], data: str | None, side: int, device: str, folder: Path) -> str:
    """Measure the checkpoints from before and after. Latency is of `predict` on a generated square frame."""
    models = [YOLO(file) for file in files]
    with threads.using():
        figures, notes = _accuracy(models, data, device, folder) if data else ({}, [])
        counts, figures["GFLOPs"] = zip(*(widths.size(model.model, side) for model in models), strict=True)
        figures["Parameters, M"] = np.divide(counts, 1e6)
        figures["File, MB"] = [file.stat().st_size / 1e6 for file in files]
        frame: Any = scenes.scene(np.random.default_rng(0), (side, side))[0]
        calls = {i: partial(model.predict, device=device, verbose=False) for i, model in enumerate(models)}
        for call in calls.values():
            call(frame)
        threads.switch(threads.count())
        timed: Any = latencies(calls, [frame], (6, 3))
        figures["Latency, ms"] = [np.median(times) for times in timed.values()]

    lines = [f"{'':16}{'Before':>10}{'After':>10}{'Change':>10}"]
    for name, (before, after) in figures.items():
        change = f"{after - before:+.2f}" if "mAP" in name else f"÷{before / after:.2f}"
        lines.append(f"{name:16}{before:10.2f}{after:10.2f}{change:>10}")
    return "\n".join([*lines, *notes, f"GFLOPs and latency at {side}×{side}, batch 1"])


def _accuracy(models: list[Any], data: str, device: str, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Return mAP with the main classes first, because a class of a few labels swings by tens of points."""
    scored = [model.val(data=data, device=device, plots=False, verbose=False, project=folder) for model in models]
    first, figures = scored[0], {}
    main = first.nt_per_class[first.box.ap_class_index] >= FEWEST_LABELS
    for title, chosen in ("Main mAP", main), ("mAP", np.ones_like(main)):
        if chosen.any():
            figures[f"{title}50"] = [100 * metrics.box.ap50[chosen].mean() for metrics in scored]
            figures[f"{title}50-95"] = [100 * metrics.box.ap[chosen].mean() for metrics in scored]
    notes = [f"mAP on the val split of {data}, Ultralytics protocol"]
    if few := [first.names[i] for i in first.box.ap_class_index[~main]]:
        notes.append(f"Not main classes, with under {FEWEST_LABELS} labels each, too few to trust: {', '.join(few)}")
    return figures, notes


def plot(before: Any, after: Any, file: Path) -> None:
    """Draw the outputs of every convolution and feed-forward layer, in the network's order."""
    layers = [
        (path, len(layer.weight), len(after.model.get_submodule(path).weight))
        for path, layer in before.model.named_modules()
        if isinstance(layer, nn.Conv2d) or path.endswith(("fc1", "linear1"))
    ]
    paths, wide, narrow = zip(*layers, strict=True)
    rows, firsts = np.unique([int(path.split(".")[0]) for path in paths], return_index=True)
    figure = Figure((max(7, len(paths) / 9), 3.8), layout="constrained")
    axes = figure.subplots()
    axes.bar(range(len(paths)), wide, color="#c9d1db", label="Before")
    axes.bar(range(len(paths)), narrow, color="#1f6fb2", label="After")
    axes.set_xticks(firsts, map(str, rows), fontsize=7)
    axes.set(xlabel="Layers, marked with their row of the YAML", ylabel="Output channels", xmargin=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(file, dpi=140)
