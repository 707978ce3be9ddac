"""The charts and pictures of the benchmark's report, as image bytes."""

import io
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from ..images import files as images
from ..labels.frames import Frame
from ..metrics.matching import as_detections, match
from .table import Row

COLOURS = {"hit": "#19d27c", "missed": "#ffd21f", "false alarm": "#ff3df0"}
PICTURE_WIDTH = 960


def _chart(figure: Figure, x: str, y: str) -> bytes:
    axes = figure.axes[0]
    axes.set(xlabel=x, ylabel=y)
    axes.set_xlim(0, axes.get_xlim()[1] * 1.05)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    named = {str(line.get_gid()): line for line in axes.lines if line.get_gid()}
    # Below the axes, where its markers cannot be taken for results.
    legend = axes.legend(named.values(), named, frameon=False, loc="upper left", bbox_to_anchor=(0, -0.14))
    for label in legend.get_texts():
        label.set_parse_math(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=140, bbox_inches="tight")
    return buffer.getvalue()


def short_names(rows: list[Row]) -> list[str]:
    """Return file names, unless only the paths tell the models apart."""
    names = ["@".join(Path(part).name for part in row.name.split("@")) for row in rows]
    return [name if names.count(name) == 1 else row.name for name, row in zip(names, rows, strict=True)]


def trade_off(rows: list[Row]) -> bytes:
    """Plot accuracy against latency, with a line out to the 95th percentile and one over the seeds' spread."""
    key = "main_mAP50-95" if rows[0]["main_mAP50-95"] is not None else "mAP50-95"
    axes = (figure := Figure((6.4, 4.2))).subplots()
    for i, (row, name) in enumerate(zip(rows, short_names(rows), strict=True)):
        if row.timing:
            x, y = row["p50_ms"], row[key]
            axes.errorbar(x, y, row.spread(key), [[0], [row["p95_ms"] - x]], "none", color=f"C{i}")
            axes.plot(x, y, "os^Dv"[i % 5], markersize=8, gid=name, color=f"C{i}")
    return _chart(
        figure, "Latency, ms (p50, with a line to p95)", f"{key.replace('main_', 'Main-class ')}, COCO protocol"
    )


def curves(rows: list[Row]) -> bytes:
    """Plot each training's accuracy against its time."""
    axes = (figure := Figure((6.4, 4.2))).subplots()
    for i, (row, name) in enumerate(zip(rows, short_names(rows), strict=True)):
        for run in row.runs:
            if run["curve"]:
                axes.plot(*np.transpose(run["curve"]), ".-", color=f"C{i}", gid=name)
    return _chart(figure, "Training time, minutes", "mAP50-95 on val, all classes, Ultralytics protocol")


def picture(frame: Frame, found: np.ndarray) -> tuple[bytes, dict[str, int]]:
    """Draw hits, misses and false alarms at IoU 0.5, and count them."""
    truth = as_detections(frame.boxes)
    hit, taken = (matched[:, 0] for matched in match(found, truth))
    boxes = dict(zip(COLOURS, (found[hit], truth[~taken], found[~hit]), strict=True))
    gain = PICTURE_WIDTH / max(frame.size)
    image = cv2.resize(images.read(frame.image), None, fx=gain, fy=gain, interpolation=cv2.INTER_AREA)
    for kind, ltwh in boxes.items():
        for x, y, w, h in (ltwh[:, :4] * gain).round().astype(int).tolist():
            cv2.rectangle(
                image, (x - 1, y - 1), (x + w + 1, y + h + 1), tuple(bytes.fromhex(COLOURS[kind][1:])[::-1]), 2
            )
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    return jpeg, {kind: len(ltwh) for kind, ltwh in boxes.items()}
