"""Join what overlapping tiles and the whole-frame pass found, so that each object has one box.

Two boxes are compared only on the ground that both their views cover. There, a piece that a tile's edge has cut looks
like the whole. A view's own boxes are never joined, and each has one partner per other view, so neighbours stay apart.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

SAME_CLASS, OTHER_CLASS = 0.3, 0.7  # the IoU above which two views' boxes may be one object
EDGE = 2  # a box that ends within this many pixels of a tile's edge is cut by it


class View(NamedTuple):
    """A tile or the whole frame. Everything is in the frame's pixels."""

    window: np.ndarray  # xyxy
    boxes: np.ndarray  # xyxy, score, class, and any further columns, which stay with the score


def join(tiles: list[View], whole: View, overlap: int) -> np.ndarray:
    """Return one box per object, by falling score. Neighbouring tiles share at least `overlap` pixels."""
    views = [*(_without_slivers(tile, whole.window, overlap) for tile in tiles), whole]
    starts = np.cumsum([0, *(len(view.boxes) for view in views)])
    boxes = np.concatenate([view.boxes for view in views])
    if not len(boxes):
        return boxes
    cut = np.concatenate([_cut(view, whole.window).any(1) for view in views])

    windows = np.array([tile.window for tile in tiles])
    pairs = list(KDTree(windows[:, :2] / (windows[0, 2:] - windows[0, :2])).query_pairs(1, np.inf))
    pairs += [(i, len(tiles)) for i in range(len(tiles))] if len(whole.boxes) else []
    links = [np.zeros((2, 0), int)]
    for a, b in pairs:
        pieces = cut[starts[a] : starts[a + 1]] & (b == len(tiles))
        links.append(_partners(views[a], views[b], pieces) + starts[[a, b], None])
    ends = np.concatenate(links, 1)
    _, groups = connected_components(
        coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(boxes),) * 2), directed=False
    )
    return _one_per_group(boxes, groups, cut, coarse=np.arange(len(boxes)) >= starts[-2])


def _cut(view: View, frame: np.ndarray) -> np.ndarray:
    """Say which of each box's four sides lie on an edge of the tile that is not the frame's."""
    return (np.abs(view.boxes[:, :4] - view.window) < EDGE) & (view.window != frame)


def _without_slivers(tile: View, frame: np.ndarray, overlap: int) -> View:
    """Drop the pieces that end within the overlap, because the neighbour sees those and what they were cut from."""
    short = np.tile(tile.boxes[:, 2:4] - tile.boxes[:, :2] < overlap - 2 * EDGE, 2)
    return View(tile.window, tile.boxes[~(_cut(tile, frame) & short).any(1)])


def _area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (high - low).clip(min=0).prod(-1)


def _partners(a: View, b: View, pieces: np.ndarray) -> np.ndarray:
    """Return (2, n) indices of pairs that show one object. `pieces` of `a` need only lie inside their partner."""
    low, high = np.maximum(a.window[:2], b.window[:2]), np.minimum(a.window[2:], b.window[2:])
    clipped = [view.boxes[:, :4].clip(np.tile(low, 2), np.tile(high, 2)) for view in (a, b)]
    i, j = (np.flatnonzero(_area(xyxy[:, :2], xyxy[:, 2:])) for xyxy in clipped)
    first, second = clipped[0][i, None], clipped[1][j]
    shared = _area(np.maximum(first[..., :2], second[:, :2]), np.minimum(first[..., 2:], second[:, 2:]))
    own, other = _area(first[..., :2], first[..., 2:]), _area(second[:, :2], second[:, 2:])
    same = a.boxes[i, 5:6] == b.boxes[j, 5]
    overlap = shared / np.where(pieces[i, None] & same, own, own + other - shared)
    # Weighted by score, so that an object's two good boxes find each other and not their faint duplicates.
    affinity = overlap * (overlap > np.where(same, SAME_CLASS, OTHER_CLASS)) * a.boxes[i, 4:5] * b.boxes[j, 4]
    chosen = linear_sum_assignment(affinity, maximize=True)
    return np.stack([i[chosen[0]], j[chosen[1]]])[:, affinity[chosen] > 0]


def _one_per_group(boxes: np.ndarray, groups: np.ndarray, cut: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Keep a group's best score and class. Its box is an uncut tile's, or the whole frame's, or the pieces' hull."""

    def best_by(*keys: np.ndarray) -> np.ndarray:
        order = np.lexsort((-boxes[:, 4], *keys, groups))
        return order[np.unique(groups[order], return_index=True)[1]]

    joined = boxes[best_by()]
    credible = boxes[:, 4] >= joined[groups, 4] / 2
    for corner, extreme in (np.s_[:2], np.minimum), (np.s_[2:4], np.maximum):
        extreme.at(joined[:, corner], groups[credible], boxes[credible, corner])
    intact = credible & ~cut
    chosen = best_by(coarse, ~intact)
    joined[intact[chosen], :4] = boxes[chosen[intact[chosen]], :4]
    return joined[np.argsort(-joined[:, 4], kind="stable")]
