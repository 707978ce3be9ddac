"""Decide which sightings in different photos are one object.

Neighbouring photos are matched one to one, in pixels where they are registered and on the ground where they are not.
What is then still apart, because the photos between missed it, is joined by its place. Links are taken from the best
down, and one that would put two sightings of a photo into one object is refused.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from . import geodesy
from .overlaps import Overlap
from .photos import Photo
from .sources import Source

REACH, SLIP = 0.6, 0.008  # registered sightings may lie apart by these shares of their length and of the picture's side
OTHER_CLASS, OTHER_SIZE, FAINTER = 0.3, 0.4, 0.2  # costs, where 1 refuses a link
TIED_SLIP = 0.025  # of the picture's side, between photos that are tied through others
NEAREST, MOST_SHIFTS = 8, 300


def assign(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the lines, columns and costs of the best pairs that cost less than 1, using each once."""
    costs = np.fmin(costs, 1)
    i, j = linear_sum_assignment(costs)
    kept = costs[i, j] < 1
    return i[kept], j[kept], costs[i, j][kept]


def unlike(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return what it costs to take two sightings for one. The last axis holds length, cut (0 or 1), score and class."""
    ratio = np.log(a[..., 0] / b[..., 0])
    excused = np.where(ratio < 0, a[..., 1], b[..., 1])  # the shorter one is cut by its picture's edge
    sizes = OTHER_SIZE * np.minimum(ratio**2 * (1 - excused) / np.log(2) ** 2, 3)
    return sizes + OTHER_CLASS * (a[..., 3] != b[..., 3]) + FAINTER * (1 - np.minimum(a[..., 2], b[..., 2]))


def _traits(source: Source, pixel: np.ndarray | float = 1.0) -> np.ndarray:
    return np.column_stack([source.lengths.clip(min=1) * pixel, source.cut, source.boxes[:, 4:6]])


def _costs(here: np.ndarray, there: np.ndarray, a: np.ndarray, b: np.ndarray, slip: np.ndarray | float) -> np.ndarray:
    reach = REACH * np.maximum(a[:, :1], b[:, 0]) + slip
    costs = (np.abs(here[:, None] - there) / reach) ** 2
    i, j = np.nonzero(costs < 1)
    costs[i, j] += unlike(a[i], b[j]) * (1 - costs[i, j] / 2)
    return costs


def _in_pixels(a: Photo, b: Photo, overlap: Overlap) -> np.ndarray:
    assert overlap.registration
    here, there = (p.view.straightened((p.boxes[:, :2] + p.boxes[:, 2:4]) / 2) for p in (a, b))
    zoom = overlap.registration.second.std(0).dot([1, 1j]) / overlap.registration.first.std(0).dot([1, 1j])
    here = overlap.registration.carry(here)
    return _costs(here @ [1, 1j], there @ [1, 1j], _traits(a, abs(zoom)), _traits(b), SLIP * max(b.size))


def _on_ground(a: Photo, b: Photo, tied: bool) -> np.ndarray:
    """Match by place. Unless the photos are `tied`, first find the shift that most sightings agree on."""
    here, there = (geodesy.between(a.view.camera.position, photo.places.positions) for photo in (a, b))
    first, second = _traits(a, a.places.pixel), _traits(b, b.places.pixel)
    slip = TIED_SLIP * max(b.size) * b.places.pixel
    shifts = there - here[:, None]
    doubt = np.hypot(a.places.errors[:, None], b.places.errors)
    if not tied and (possible := np.abs(shifts) < doubt).any():
        i, j = np.nonzero(possible & (unlike(first[:, None], second) < 1))
        tried = np.abs(shifts[i, j]).argsort()[:MOST_SHIFTS]
        support = 1 - (np.abs(shifts[i, j][tried, None] - shifts[i, j]) / slip[j]).clip(max=1) ** 2
        if len(tried):
            best = (support.sum(1) - (np.abs(shifts) / doubt)[i, j][tried] ** 2).argmax()
            here = here + np.average(shifts[i, j], weights=support[best])
    return _costs(here, there, first, second, slip)


class Groups:
    """Sightings that are joined into objects, with at most one from each file."""

    def __init__(self, files: np.ndarray) -> None:
        self.labels = np.arange(len(files))
        self.members = [{file: i} for i, file in enumerate(files.tolist())]

    def join(self, i: np.ndarray, j: np.ndarray, costs: np.ndarray) -> None:
        for link in costs.argsort(kind="stable"):
            a, b = sorted((self.labels[i[link]], self.labels[j[link]]), key=lambda label: len(self.members[label]))
            if a != b and self.members[a].keys().isdisjoint(self.members[b]):
                self.labels[list(self.members[a].values())] = b
                self.members[b] |= self.members[a]
                self.members[a] = {}


def match(photos: list[Photo], overlaps: list[Overlap], tied: np.ndarray, mosaics: Sequence[Source]) -> None:
    """Set the `objects` of photos and orthomosaics. Photos with the same number in `tied` agree on the ground."""
    sources = [*photos, *mosaics]
    counts = [len(source.boxes) for source in sources]
    starts, files = np.cumsum([0, *counts]), np.repeat(np.arange(len(sources)), counts)
    groups, links = Groups(files), []
    for overlap in overlaps:
        a, b = photos[overlap.a], photos[overlap.b]
        if len(a.boxes) and len(b.boxes) and (overlap.registration or not (a.view.lacks or b.view.lacks)):
            same = tied[overlap.a] == tied[overlap.b]
            i, j, costs = assign(_in_pixels(a, b, overlap) if overlap.registration else _on_ground(a, b, same))
            links.append((i + starts[overlap.a], j + starts[overlap.b], costs + (not overlap.registration)))
    if links:
        groups.join(*map(np.concatenate, zip(*links, strict=True)))
    if len(files):
        groups.join(*_by_place(sources, groups.labels, np.append(tied, [-1] * len(mosaics))[files]))
    for source, labels in zip(sources, np.split(groups.labels, starts[1:-1]), strict=False):
        source.objects = labels


def _by_place(sources: list[Source], labels: np.ndarray, tied: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return links between the groups so far, from their mean places and their best sightings."""
    positions = np.concatenate([source.places.positions for source in sources])
    errors = np.concatenate([source.places.errors for source in sources])
    traits = np.concatenate([_traits(source, source.places.pixel) for source in sources])
    slips = np.concatenate([source.places.pixel * max(source.size) for source in sources]) * TIED_SLIP * (tied >= 0)
    order = np.lexsort((-traits[:, 2], traits[:, 1], labels))
    order = order[np.isfinite(errors[order])]
    _, first, counts = np.unique(labels[order], return_index=True, return_counts=True)
    if len(first) < 2:
        return first[:0], first[:0], np.zeros(0)
    points = np.add.reduceat(geodesy.in_space(positions[order]), first) / counts[:, None]
    distances, nearest = KDTree(points).query(points, min(NEAREST, len(points)))
    i, j = np.repeat(order[first], nearest.shape[1]), order[first][nearest.ravel()]
    slip = np.where(tied[i] == tied[j], np.maximum(slips[i], slips[j]), np.maximum(errors[i], errors[j]))
    costs = (distances.ravel() / (REACH * np.maximum(traits[i, 0], traits[j, 0]) + slip)) ** 2
    costs += unlike(traits[i], traits[j]) * (1 - costs.clip(max=1) / 2)
    return i[costs < 1], j[costs < 1], costs[costs < 1]
