"""Greedy matching of one image's detections to its labels, at several IoU thresholds at once."""

import numpy as np

THRESHOLDS = np.arange(50, 100, 5) / 100


def as_detections(boxes: np.ndarray) -> np.ndarray:
    """Turn a frame's `class, left, top, right, bottom` rows into `left, top, width, height, 1, class`."""
    return np.column_stack([boxes[:, 1:3], boxes[:, 3:] - boxes[:, 1:3], np.ones(len(boxes)), boxes[:, 0]])


def match(found: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Let each detection, by falling score, take the best free label of its class. A tie goes to the later label.

    Both arguments have rows of `left, top, width, height, score, class`.

    Returns:
        Whether each detection hit, and whether each label was found: (n, 10) and (m, 10), for `THRESHOLDS`.
    """
    d, g = np.nonzero(
        (found[:, None, 5] == truth[:, 5])
        & (found[:, None, 0] < truth[:, 0] + truth[:, 2])
        & ((found[:, 0] + found[:, 2])[:, None] > truth[:, 0])
    )
    a, b = found[d], truth[g]
    sides = np.minimum(a[:, :2] + a[:, 2:4], b[:, :2] + b[:, 2:4]) - np.maximum(a[:, :2], b[:, :2])
    shared = sides.clip(0).prod(1)
    iou = shared / np.maximum(a[:, 2] * a[:, 3] + b[:, 2] * b[:, 3] - shared, 1e-12)
    reached = (1 << np.searchsorted(THRESHOLDS, iou, "right")) - 1  # one bit per threshold
    pairs = np.flatnonzero(reached)
    pairs = pairs[np.lexsort((-g[pairs], -iou[pairs], d[pairs], -a[pairs, 4]))]

    hit, taken = [0] * len(found), [0] * len(truth)
    for detection, label, bits in zip(d[pairs].tolist(), g[pairs].tolist(), reached[pairs].tolist(), strict=True):
        if free := bits & ~(hit[detection] | taken[label]):
            hit[detection] |= free
            taken[label] |= free
    bit = 1 << np.arange(len(THRESHOLDS))
    return np.array(hit, int)[:, None] & bit > 0, np.array(taken, int)[:, None] & bit > 0
