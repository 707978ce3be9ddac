"""Run a benchmark."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ultralytics.utils import LOGGER
from ultralytics.utils.torch_utils import select_device

from .. import offline
from ..errors import AeroError
from ..labels import split as splits
from ..labels.writer import write_whole
from ..runtime import backends, memory, threads
from . import measure, report, table, training
from .plan import Entry, Terms
from .runner import Runner
from .table import Row

MARKER = ".aero-benchmark"


def benchmark(
    models: Sequence[str],
    data: str | Path,
    epochs: int | None = None,
    time: float | None = None,
    seeds: Sequence[int] = (0,),
    out: str | Path = "runs/benchmark",
    split: str = "val",
    imgsz: int | None = None,
    device: str = "",
    cfg: str | None = None,
) -> list[Row]:
    """Compare models on equal terms, and write `results.csv`, `results.md` and `report.html`.

    Run it again to continue after an interruption, or to add a model. A model that fails gets a row with its error.

    Args:
        models: checkpoints, exported files and YAMLs. `a.yaml@b.yaml` trains `a.yaml` with the settings in `b.yaml`,
            and `a.pt@b.yaml` predicts with them.
        data: a dataset YAML.
        epochs: the budget of each YAML, in epochs.
        time: the budget of each YAML, in hours.
        seeds: each YAML is trained once per seed.
        out: the folder for the runs and the report.
        split: the split to score.
        imgsz: the input size for all. By default each model trains and runs at its own.
        device: as for `yolo`.
        cfg: training settings for every YAML.
    """
    entries = [Entry(str(name)) for name in dict.fromkeys(models.split(",") if isinstance(models, str) else models)]
    budget = {key: value for key, value in {"epochs": epochs, "time": time}.items() if value is not None}
    if not entries or not seeds:
        raise AeroError("models= and seeds= each need at least one value")
    if any(entry.needs_training for entry in entries) and (len(budget) != 1 or min(budget.values()) <= 0):
        raise AeroError("YAMLs are trained first: give one budget above zero, either epochs= or time= in hours")
    try:
        with threads.using():
            select_device(device, verbose=False)
    except ValueError as error:
        raise AeroError(f"device={device} is not available") from error
    labels, _ = splits.load(data, split)
    if not any(len(frame.boxes) for frame in labels.frames):
        raise AeroError(f"{data}: its {split} split has no labels to score")
    terms = Terms(str(data), split, labels, budget, imgsz, device, threads.count(), cfg, _claim(out))

    offline.stop_telemetry()
    memory.keep_freed()  # our models would turn it on, and only those after them would gain
    with threads.using(terms.threads):
        rows = [_score(entry, terms, seeds) for entry in entries]
        _time([row for row in rows if row.runs], terms)
        table.write(rows, terms)
        report.write(rows, terms)
        LOGGER.info(f"\n{table.markdown(rows, terms)}\nReport: {terms.out / 'report.html'}")
    if all(not row.runs for row in rows):
        raise AeroError(f"no model could be scored. {rows[0].name}: {rows[0].errors[0]}")
    return rows


def _claim(out: str | Path) -> Path:
    folder = Path(out).expanduser().resolve()
    if not (folder / MARKER).exists() and any((folder / name).exists() for name in (*table.FILES, "report.html")):
        raise AeroError(f"{folder}: holds results that are not a benchmark's. Choose another folder for out=")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    return folder


def _score(entry: Entry, terms: Terms, seeds: Sequence[int]) -> Row:
    row = Row(entry.name)
    for seed in dict.fromkeys(seeds) if entry.needs_training else [None]:
        try:
            row.runs.append(_run(entry, terms, seed))
        except Exception as error:  # whatever one model does, the others keep their rows
            row.fail(error)
    return row


def _run(entry: Entry, terms: Terms, seed: int | None) -> dict[str, Any]:
    """Train and score one model once, or recall that this was done by the same software on the same files."""
    folder = entry.folder(terms, seed)
    record = folder / "scored.json"
    if _recalled(record).get("stamp") != terms.stamp:
        weights = entry.model if seed is None else training.train(entry, terms, seed, folder)
        runner = Runner(weights, terms, entry.predict_settings, scoring=True)
        run = measure.accuracy(runner, terms)
        run["columns"] |= runner.describe()
        run |= {"seed": seed, "weights": str(weights), "curve": _curve(folder / "results.csv"), "stamp": terms.stamp}
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(record, json.dumps(run))
    run = _recalled(record)
    return run | {"weights": entry.model if seed is None else folder / "weights" / Path(run["weights"]).name}


def _recalled(record: Path) -> dict[str, Any]:
    try:
        return json.loads(record.read_text())
    except (OSError, ValueError):
        return {}


def _curve(path: Path) -> list[tuple[float, float]]:
    """Return the minutes and Ultralytics' mAP50-95 after each epoch of a training."""
    epochs = csv.DictReader(path.read_text().splitlines()) if path.is_file() else []
    return [(float(epoch["time"]) / 60, 100 * float(epoch["metrics/mAP50-95(B)"])) for epoch in epochs]


def _time(rows: list[Row], terms: Terms) -> None:
    """Time one runtime after another, because changing thread pools between turns would be much of the time.

    Timings are never recalled: they compare only within one sitting.
    """
    groups: dict[tuple[str, int], dict[int, Any]] = {}
    for i, row in enumerate(rows):
        try:
            runner = Runner(row.runs[0]["weights"], terms, Entry(row.name).predict_settings)
            groups.setdefault((runner.backend.format, backends.torch_threads(runner.backend)), {})[i] = runner.predict
        except Exception as error:
            row.fail(error)
    timed: dict[int, list[float] | Exception] = {}
    for (_, count), calls in groups.items():
        with threads.using(count):
            timed |= measure.latencies(calls, [frame.image for frame in terms.labels.frames])
    for i, times in timed.items():
        if isinstance(times, Exception):
            rows[i].fail(times)
        else:
            p50, p95 = np.percentile(times, [50, 95])
            rows[i].timing = {"FPS": 1e3 / float(np.mean(times)), "p50_ms": p50, "p95_ms": p95}
