"""Turn, scale and shift each photo's ground so that overlapping photos agree, and stay near their GPS positions.

With offsets as complex numbers this is linear least squares. It needs no first guess, so it also puts right a compass
that is half a turn off. Weights are then lowered for the ties and headings that disagree with the rest.
"""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from . import geodesy
from .overlaps import Overlap
from .photos import Photo
from .viewpoint import GPS, MEASURED_GROUND, TILT

TIE, TURN = 0.015, 0.1  # standard errors: of a tie as a share of the photo's reach, and of a photo's own turn and scale
ROUNDS = 6
SURELY = 2  # standard errors, from which a residual loses weight
MOST_SCALE = 2.5
BEST_YAW = math.radians(2)


def adjust(photos: list[Photo], overlaps: list[Overlap]) -> np.ndarray:
    """Correct the photos' views. Return a number for each photo, which is the same for those that are tied together."""
    count, tied = len(photos), [(overlap.a, overlap.b, overlap.tie) for overlap in overlaps if overlap.tie]
    if not tied:
        return np.arange(count)
    a, b = np.repeat([tie[:2] for tie in tied], 2, 0).T
    first, second = (np.concatenate([tie[side] for *_, tie in tied]) for side in (0, 1))
    baselines, ones = np.repeat([tie.baseline for *_, tie in tied], 2), np.ones(len(a))
    # The unknowns are each photo's turn, then each one's shift.
    cells = np.tile(np.arange(len(a)), 4), np.concatenate([a, b, count + a, count + b])
    ties = sparse.coo_array((np.concatenate([first, -second, ones, -ones]), cells), (len(a), 2 * count))
    equations = sparse.vstack([ties, sparse.identity(2 * count)]).tocsr()
    targets = np.concatenate([baselines, np.ones(count), np.zeros(count)])
    reach = np.array([np.median(np.abs(photo.outline)) if len(photo.outline) else 1 for photo in photos])
    shifts = np.hypot([photo.view.gps_doubt for photo in photos], TILT * reach)
    doubts = np.concatenate([TIE * np.maximum(reach[a], reach[b]), np.full(count, TURN), shifts])

    weights = np.concatenate([ones, np.full(count, 0.01), np.ones(count)])
    for _ in range(ROUNDS):
        weighted = equations.conj().T @ sparse.diags(weights / doubts**2)
        solution = spsolve((weighted @ equations).tocsc(), weighted @ targets)
        weights = 1 / (1 + np.abs((equations @ solution - targets) / doubts / SURELY) ** 2)
        weights[len(a) : -count] **= 2  # a compass that is far off is so in every photo, and would outvote GPS

    turns = solution[:count]
    sound = (np.abs(turns) < MOST_SCALE) & (np.abs(turns) > 1 / MOST_SCALE)
    held = sound[a] & sound[b]
    _, groups = connected_components(sparse.coo_array((ones[held], (a[held], b[held])), (count, count)), directed=False)
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members = np.flatnonzero(groups == group)
        points = geodesy.in_space(np.array([photos[i].view.camera.position for i in members]))
        known = GPS / max(float(np.linalg.norm(points - points.mean(0))), 1e-3)  # how well GPS fixes turn and scale
        for i in members:
            view = photos[i].view
            view.turn, view.shift = turns[i], solution[count + i]
            view.gps_doubt = max(view.gps_doubt, abs(view.shift) / 2)
            # A heading that had to be turned far is only as good as what turned it.
            view.yaw_doubt = min(max(view.yaw_doubt, abs(np.angle(view.turn)) / 2), math.hypot(known, BEST_YAW))
            view.relief = min(view.relief, math.hypot(known, 2 * MEASURED_GROUND))
    return groups
