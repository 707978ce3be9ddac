"""Between WGS 84 degrees and metres. An offset on the ground is a complex number: east plus i times north."""

from typing import Any

import numpy as np
from pyproj import Geod, Transformer

EARTH: Any = Geod(ellps="WGS84")
_GEOCENTRIC: Any = Transformer.from_crs("EPSG:4979", "EPSG:4978")


def _columns(*values: Any) -> list[list[float]]:
    """Return lists, because pyproj takes an array of one number for a scalar."""
    return [column.tolist() for column in np.broadcast_arrays(*map(np.atleast_1d, values))]


def moved(start: Any, offsets: np.ndarray) -> np.ndarray:
    """Return the (n, 2) latitudes and longitudes at these offsets from one position, or from one for each."""
    latitude, longitude = np.asarray(start).T
    ends = EARTH.fwd(*_columns(longitude, latitude, 90 - np.angle(offsets, deg=True), np.abs(offsets)))
    return np.column_stack([ends[1], ends[0]])


def between(start: Any, end: Any) -> np.ndarray:
    """Return the (n,) offsets from positions to others."""
    bearing, _, distance = EARTH.inv(*_columns(*np.asarray(start).T[::-1], *np.asarray(end).T[::-1]))
    return np.array(distance) * np.exp(1j * np.radians(90 - np.array(bearing)))


def in_space(positions: np.ndarray) -> np.ndarray:
    """Return (n, 3) metres from the earth's centre, in which neighbours can be searched anywhere on it."""
    return np.column_stack(_GEOCENTRIC.transform(*_columns(*positions.T, 0.0)))
