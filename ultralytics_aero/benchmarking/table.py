"""The benchmark's table, as CSV and Markdown."""

import csv
import re
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import numpy as np
import torch
import ultralytics
from ultralytics.utils import LOGGER
from ultralytics.utils.torch_utils import get_cpu_info, get_gpu_info, select_device

from .. import __version__
from ..labels.detections import CAP
from ..metrics.score import FEWEST_LABELS
from .measure import CALLS, ROUNDS
from .plan import Terms

FILES = ("results.csv", "results.md")
ACCURACY = {
    "P": "P",
    "R": "R",
    "mAP50": "mAP50",
    "mAP50-95": "mAP50-95",
    "main_mAP50": "Main mAP50",
    "main_mAP50-95": "Main mAP50-95",
    "AP_small": "AP small",
    "AP_medium": "AP medium",
    "AP_large": "AP large",
    "VisDrone_AP50": "VisDrone AP50",
    "VisDrone_AP": "VisDrone AP",
}
COST = {
    "params": "Params, M",
    "GFLOPs": "GFLOPs",
    "MB": "File, MB",
    "FPS": "FPS",
    "p50_ms": "p50, ms",
    "p95_ms": "p95, ms",
    "imgsz": "Input",
    "runtime": "Runtime",
}


@dataclass
class Row:
    """One model's results. `row["mAP50"]` is a column of the table: the mean over seeds, or None."""

    name: str
    runs: list[dict[str, Any]] = field(default_factory=list)  # one per seed
    timing: dict[str, float] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def _values(self, key: str) -> list[Any]:
        return [value for run in self.runs if (value := (run["columns"] | self.timing).get(key)) is not None]

    def __getitem__(self, key: str) -> Any:
        values = self._values(key)
        return fmean(values) if values and isinstance(values[0], float) else next(iter(values), None)

    def spread(self, key: str) -> float | None:
        """Return the standard deviation of an accuracy column over the seeds, if there are several."""
        values = self._values(key)
        return stdev(values) if key in ACCURACY and len(values) > 1 else None

    def fail(self, error: Exception) -> None:
        """Record and report why a run gave no result."""
        self.errors.append(" ".join(f"{type(error).__name__}: {error}".split()))
        LOGGER.error(f"{self.name} failed. {self.errors[-1]}")


def _columns(rows: list[Row]) -> dict[str, str]:
    return {k: v for k, v in (ACCURACY | COST).items() if "VisDrone" not in k or any(r[k] is not None for r in rows)}


def cells(rows: list[Row]) -> list[list[str]]:
    """Return the table as people read it, with its heading first."""

    def cell(row: Row, key: str) -> str:
        if not isinstance(value := row[key], float):
            return "-" if value is None else str(value)
        spread = row.spread(key)
        return f"{value:.{2 if key == 'params' else 1}f}" + ("" if spread is None else f" ± {spread:.1f}")

    columns = _columns(rows)
    return [["Model", *columns.values()], *([row.name, *(cell(row, key) for key in columns)] for row in rows)]


def _hardware(terms: Terms) -> str:
    device = select_device(terms.device, verbose=False)
    threads = f"{get_cpu_info()}, {terms.threads} threads"
    return (
        threads
        if device.type == "cpu"
        else f"{get_gpu_info(device.index) if device.type == 'cuda' else device}; {threads}"
    )


def method(rows: list[Row], terms: Terms) -> list[str]:
    """Return the sentences without which the table's figures cannot be quoted."""
    labels = terms.labels
    counts = np.bincount(
        np.concatenate([f.boxes[:, 0] for f in labels.frames]).astype(int), minlength=len(labels.names)
    )
    few = [f"{name} ({count})" for name, count in zip(labels.names, counts, strict=True) if count < FEWEST_LABELS]
    seeds = sorted({run["seed"] for row in rows for run in row.runs} - {None})
    text = [
        f"Data: {terms.data}, {terms.split} split, {len(labels.frames)} images.",
        f"Accuracy is in percent, by the COCO protocol on each image's best {CAP} detections, except in VisDrone "
        "columns, which follow that dataset's protocol. For every model, one box may count under several classes. "
        "P and R are at IoU 0.5 and the confidence with the best F1.",
        f"Main classes have at least {FEWEST_LABELS} labels."
        + (f" Too few to trust: {', '.join(few)}." if few else ""),
        f"Latency runs from an image file to its results, at batch 1, over {ROUNDS * CALLS} calls, interleaved "
        f"within each runtime. GFLOPs are for a square input. Hardware: {_hardware(terms)}. "
        f"PyTorch {torch.__version__}, Ultralytics {ultralytics.__version__}, ultralytics-aero {__version__}.",
    ]
    if seeds:
        budget = ", ".join(f"{key}={value:g}" for key, value in terms.budget.items())
        text.append(
            f"Each YAML was trained with {budget}{f' cfg={terms.cfg}' if terms.cfg else ''}, "
            f"seeds={','.join(map(str, seeds))}, and its best epoch on val was kept."
            + (" ± is the standard deviation over seeds." if len(seeds) > 1 else "")
        )
    return text + [f"{row.name} failed. {error}" for row in rows for error in dict.fromkeys(row.errors)]


def markdown(rows: list[Row], terms: Terms) -> str:
    """Return the table and its method."""

    def text(value: str) -> str:
        return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", " ".join(value.split())).replace("&", "&amp;").replace("<", "&lt;")

    heading, *body = cells(rows)
    lines = ["| " + " | ".join(map(text, line)) + " |" for line in (heading, ["---"] * len(heading), *body)]
    return "\n".join([*lines, "", *(f"- {text(sentence)}" for sentence in method(rows, terms)), ""])


def write(rows: list[Row], terms: Terms) -> None:
    """Write both files."""

    def plain(value: Any) -> Any:
        if isinstance(value, str):  # a spreadsheet would run these as formulas
            return f"'{value}" if value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else value
        return round(value, 4) if isinstance(value, float) else value

    columns = _columns(rows)
    shared = {"data": terms.data, "split": terms.split, "protocol": f"coco@{CAP}", "hardware": _hardware(terms)}
    records = [
        {"model": row.name}
        | {key: row[key] for key in columns}
        | {f"{key}_std": row.spread(key) for key in columns if key in ACCURACY}
        | {"runs": len(row.runs), **shared, "error": "; ".join(dict.fromkeys(row.errors))}
        for row in rows
    ]
    with (terms.out / FILES[0]).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(records[0]), *(map(plain, record.values()) for record in records)])
    (terms.out / FILES[1]).write_text(markdown(rows, terms), "utf-8")
