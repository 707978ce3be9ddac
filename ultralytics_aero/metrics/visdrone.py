"""The protocol of the official VisDrone-DET toolkit. `docs/scoring.md` states its rules."""

import numpy as np

from ..labels.detections import CAP
from ..labels.frames import Frame, Labels
from .matching import THRESHOLDS, as_detections, match
from .score import ClassScore, Score

CAPS = (1, 10, 100, CAP)


def score(labels: Labels, detections: list[np.ndarray], data: str, split: str) -> Score:
    """Score each frame's detections."""
    truths, founds, hits = [], [], []
    recalled = np.zeros((len(CAPS), len(labels.names)))
    for frame, found in zip(labels.frames, detections, strict=True):
        truth, regions = _published(frame)
        truth = truth[~_hidden(truth, regions, frame.size) & (truth[:, 5] < len(labels.names))]
        found = found[~_hidden(found, regions, frame.size)]
        for row, cap in zip(recalled, CAPS, strict=True):
            hit, taken = match(found[:cap], truth)
            np.add.at(row, truth[:, 5].astype(int), taken.mean(1))
        truths.append(truth[:, 5].astype(int))
        founds.append(found[:CAP])
        hits.append(hit)

    counts, weights = (
        np.bincount(np.concatenate(classes), minlength=len(labels.names))
        for classes in (truths, [np.unique(classes) for classes in truths])
    )
    found = np.concatenate(founds)
    order = np.argsort(-found[:, 4], kind="stable")
    classes, hit = found[order, 5], np.concatenate(hits)[order]
    ap = 100 * np.array([_area(hit[classes == c], count) for c, count in enumerate(counts)])

    per_class = {"AP": ap.mean(1), "AP50": ap[:, 0], "AP75": ap[:, 5]}
    per_class |= {f"AR{cap}": 100 * row / counts.clip(1) for cap, row in zip(CAPS, recalled, strict=True)}
    official = all(frame.visdrone_rows is not None for frame in labels.frames)
    return Score(
        "visdrone",
        "VisDrone protocol" if official else "VisDrone's rules, on labels that are not its original files",
        data,
        split,
        len(labels.frames),
        {name: float(np.average(v, weights=weights)) if weights.any() else None for name, v in per_class.items()},
        {
            name: ClassScore(int(n), float(row.mean()), float(row[0])) if n else ClassScore(0, None, None)
            for name, n, row in zip(labels.names, counts, ap, strict=True)
        },
    )


def _published(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return a frame's labels and ignored regions, uncleaned if its VisDrone file is at hand."""
    if (rows := frame.visdrone_rows) is None:
        return as_detections(frame.boxes), as_detections(frame.ignored)
    return rows[(rows[:, 5] > 0) & (rows[:, 4] != 0)] - (0, 0, 0, 0, 0, 1), rows[rows[:, 5] == 0]


def _hidden(boxes: np.ndarray, regions: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Say which boxes lie at least half in the regions, with the toolkit's rounding and 1-based pixels.

    The regions' edges cut the frame into a few rectangles, which are counted in place of pixels.
    """
    if not len(regions):
        return np.zeros(len(boxes), bool)
    regions, boxes = regions[:, :4].clip(1), np.floor(boxes[:, :4] + 0.5).clip(1)
    inside, overlap = [], []
    for axis, limit in enumerate(size):
        start, end = regions[:, axis] - 1, np.minimum(regions[:, axis] + regions[:, axis + 2], limit)
        edges = np.unique([start, end])
        inside.append((start[:, None] <= edges[:-1]) & (edges[1:] <= end[:, None]))
        low = np.minimum(boxes[:, axis, None], limit)
        high = np.minimum(low + boxes[:, axis + 2, None], limit)
        overlap.append((np.minimum(high, edges[1:]) - np.maximum(low, edges[:-1])).clip(0))
    covered = (overlap[0] @ (inside[0].T @ inside[1]) * overlap[1]).sum(1)
    return covered >= 0.5 * boxes[:, 2] * boxes[:, 3]


def _area(hit: np.ndarray, labels: int) -> np.ndarray:
    """Return the area under the precision envelope at each threshold, for hits in order of falling score."""
    if not labels:
        return np.zeros(len(THRESHOLDS))
    precision = hit.cumsum(0) / np.arange(1, len(hit) + 1)[:, None]
    return (np.maximum.accumulate(precision[::-1])[::-1] * hit).sum(0) / labels
