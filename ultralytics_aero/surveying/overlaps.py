"""Which photos show the same ground, and how they lie on each other. Each is compared with a few others only."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from . import features, geodesy
from .photos import Photo

CANDIDATES, DIRECTIONS = 48, 4
TIE_POINTS = 24
STRAY, STRAY_SHARE = 10, 0.4  # metres, and a share of it, by which a registration may disagree with the GPS baseline


class Tie(NamedTuple):
    """Two places on the ground, as offsets from each of two cameras."""

    first: np.ndarray
    second: np.ndarray
    baseline: complex  # from the first camera to the second


class Overlap(NamedTuple):
    """Two photos, by their numbers."""

    a: int
    b: int
    registration: features.Registration | None
    tie: Tie | None


def neighbours(photos: list[Photo]) -> list[tuple[int, int]]:
    """Pair each photo with the nearest from its camera ahead, behind and to each side, and with the next one taken."""
    pairs: set[tuple[int, int]] = set()
    kinds: dict[tuple[str, tuple[int, int]], list[int]] = {}
    for number, photo in enumerate(photos):
        kinds.setdefault((photo.view.camera.model, photo.view.camera.size), []).append(number)
    for kind in kinds.values():
        posed = [number for number in kind if len(photos[number].outline) > 2]
        pairs |= {(posed[a], posed[b]) for a, b in _around([photos[number] for number in posed])}
        unposed = set(kind) - set(posed)
        pairs |= {pair for gap in (1, 2) for pair in zip(kind, kind[gap:], strict=False) if unposed.intersection(pair)}
    return sorted(pairs)


def _around(photos: list[Photo]) -> set[tuple[int, int]]:
    if len(photos) < 2:
        return set()
    middles = np.array([np.median(p.outline.real) + 1j * np.median(p.outline.imag) for p in photos])
    radii = np.array([np.abs(p.outline - middle).mean() for p, middle in zip(photos, middles, strict=True)])
    positions = geodesy.moved([p.view.camera.position for p in photos], middles)
    points = geodesy.in_space(positions)
    distances, nearest = KDTree(points).query(points, min(CANDIDATES, len(photos)))
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    pairs = {(int(a), int(a) + 1) for a in np.flatnonzero(steps < radii[:-1] + radii[1:])}
    for a, others in enumerate(nearest):
        others = others[(others != a) & (distances[a] < radii[a] + radii[others])]
        if len(others):
            angles = np.angle(geodesy.between(positions[a], positions[others]))
            sides = np.round((angles - angles[0]) / (2 * np.pi) * DIRECTIONS) % DIRECTIONS
            pairs |= {(min(a, b), max(a, b)) for b in others[np.unique(sides, return_index=True)[1]].tolist()}
    return pairs


def compare(photos: list[Photo], a: int, b: int) -> Overlap:
    """Register two photos, and tie them on the ground if both have a pose."""
    first, second = photos[a].view, photos[b].view
    registration = features.register(photos[a].features, photos[b].features, max(photos[b].size))
    if not registration or first.lacks or second.lacks:
        return Overlap(a, b, registration, None)
    chosen = np.flatnonzero(registration.on_plane)[:TIE_POINTS]
    here = first.offsets(first.rays(registration.first[chosen]))[0]
    there = second.offsets(second.rays(registration.second[chosen]))[0]
    if (seen := np.isfinite(here + there)).sum() < features.FEWEST / 2:
        return Overlap(a, b, registration, None)
    here, there = here[seen], there[seen]
    middle, other = here.mean(), there.mean()
    turn = np.vdot(here - middle, there - other) / np.vdot(here - middle, here - middle)
    baseline = geodesy.between(first.camera.position, second.camera.position)[0]
    # Crops and roofs repeat. A heading can be anything, but the distance between the cameras must be about right.
    apart = abs(other - turn * middle)
    if abs(apart - abs(baseline)) > STRAY + STRAY_SHARE * max(apart, abs(baseline)):
        return Overlap(a, b, None, None)
    ends = np.array([-1, 1]) * here.std()
    return Overlap(a, b, registration, Tie(middle + ends, other + turn * ends, baseline))
