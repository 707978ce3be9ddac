"""The ground of an elevation model: how high a camera was above it, and where a ray meets it."""

import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window
from scipy.ndimage import map_coordinates
from ultralytics.utils import LOGGER

from ..errors import AeroError
from ..images.camera import Camera
from . import geodesy, rasters

REACH, MOST_SIDE = 2000, 2048  # a patch of the model: metres from its middle, and pixels a side
SNAP = 0.005  # cameras within these degrees share a patch
STEPS = 400
NEAR, SLACK = 400, 10  # take-off is within NEAR metres of a flight's first photo, and within SLACK of the heights there
LOWEST = -1000  # anything lower is a gap that the file does not declare
EXACT, BAROMETRIC = 1.5, 10.0  # the standard error of a camera's altitude, in metres


class Patch(NamedTuple):
    """The heights around a camera."""

    heights: np.ndarray  # metres, or NaN
    extremes: tuple[float, float]
    origin: np.ndarray  # the camera's x and y in `heights`
    axes: np.ndarray  # (2, 2): what a metre east and a metre north add to those

    def at(self, offsets: np.ndarray) -> np.ndarray:
        """Return the heights at offsets from the camera."""
        x, y = (self.origin[i] + offsets.real * self.axes[0, i] + offsets.imag * self.axes[1, i] for i in (0, 1))
        inside = (x >= 0) & (x <= self.heights.shape[1]) & (y >= 0) & (y <= self.heights.shape[0])
        return np.where(inside, map_coordinates(self.heights, [y - 0.5, x - 0.5], order=1, mode="nearest"), np.nan)

    def drops(self, altitude: float, runs: np.ndarray) -> np.ndarray:
        """Return how far below the camera rays first meet the ground, or NaN. `runs` are offsets per metre of fall."""
        first = max(altitude - self.extremes[1] - 1, 0)
        last = np.minimum(altitude - self.extremes[0] + 1, REACH / np.abs(runs).clip(min=1e-9))
        count = int(np.clip(np.max((last - first) * np.abs(runs), initial=0) * np.abs(self.axes).max(), 8, STEPS))
        drops = np.linspace(first, last, count, axis=1)
        above = altitude - drops - self.at(drops * runs[:, None])
        rays, step = np.arange(len(runs)), (above <= 0).argmax(1)
        before, after = np.where(step > 0, above[rays, step - 1], np.nan), above[rays, step]
        return drops[rays, step] + (drops[:, 1] - drops[:, 0]) * after / (before - after)


class Terrain:
    """An elevation raster of any size and coordinate system."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise AeroError(f"dem={path}: no such file")
        with rasters.opened(path) as dataset:
            grid = rasters.Grid.of(dataset)
            if not grid or dataset.count > 2:
                raise AeroError(f"dem={path}: not a raster with one band of heights and a coordinate system")
            unit = (dataset.units[0] or (dataset.crs.linear_units if dataset.crs else "")).lower()
            metres = 0.3048 if any(word in unit for word in ("ft", "foot", "feet")) else 1
            self.gain, self.bias = dataset.scales[0] * metres, dataset.offsets[0] * metres
            self.size = np.array([dataset.width, dataset.height])
        self.path, self.grid, self._read = path, grid, lru_cache(4)(self._around)
        self.starts: dict[str, tuple[float, float] | None] = {}

    def patch(self, position: tuple[float, float]) -> Patch | None:
        """Return the ground around a position, or None if the model has none."""
        if not (found := self._read(*(round(degrees / SNAP) * SNAP for degrees in position))):
            return None
        heights, extremes, corner, scale = found
        pixels = (self.grid.pixels(geodesy.moved(position, np.array([0, 100, 100j]))) - corner) * scale
        return Patch(heights, extremes, pixels[0], (pixels[1:] - pixels[0]) / 100)

    def altitude(self, camera: Camera, patch: Patch, flight: str, given: float | None) -> tuple[float, float]:
        """Return a camera's altitude in the model's own heights, or NaN, and its standard error.

        A recorded altitude may count from another zero, or be a hundred metres off. It is believed if it puts take-off
        on the ground nearby. Otherwise take-off is taken to be level with the ground under a `flight`'s first photo.
        """
        below = float(patch.at(np.zeros(1, complex))[0])
        if camera.laser and np.isfinite(hit := patch.at(geodesy.between(camera.position, camera.laser[:2]))[0]):
            return hit + camera.laser[2], EXACT
        if camera.height is None and given:
            return below + given, EXACT
        if camera.height is not None and (start := self._start(camera, camera.height, patch, flight, below)):
            return start[0] + camera.height, start[1]
        return math.nan if camera.altitude is None else camera.altitude, EXACT if camera.rtk else BAROMETRIC

    def _start(
        self, camera: Camera, height: float, patch: Patch, flight: str, below: float
    ) -> tuple[float, float] | None:
        if flight not in self.starts:
            line = np.linspace(-NEAR, NEAR, 81)
            near = patch.at(line + 1j * line[:, None])
            if not (near := near[np.isfinite(near)]).size:
                return None
            self.starts[flight] = None
            if camera.altitude is None or not near.min() - SLACK <= camera.altitude - height <= near.max() + SLACK:
                level = below if math.isfinite(below) else float(np.median(near))
                self.starts[flight] = level, math.hypot(EXACT, near.std())
                LOGGER.warning(f"{flight}: its altitudes do not fit {self.path}, so take-off is put at {level:.0f} m")
        return self.starts[flight]

    def _around(self, *middle: float) -> tuple[np.ndarray, tuple[float, float], np.ndarray, np.ndarray] | None:
        corners = self.grid.pixels(geodesy.moved(middle, REACH * np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])))
        if not np.isfinite(corners).all():
            return None
        low, high = (np.clip(end, 0, self.size).astype(int) for end in (corners.min(0) - 1, corners.max(0) + 2))
        if (high <= low).any():
            return None
        size = np.minimum(high - low, MOST_SIDE)
        with rasters.opened(self.path) as dataset:
            values = dataset.read(1, window=Window(*low, *high - low), out_shape=tuple(size[::-1]), masked=True)
        heights = (values.astype(float).filled(np.nan) * self.gain + self.bias).clip(min=LOWEST).astype(np.float32)
        heights[(heights == LOWEST) | np.isinf(heights)] = np.nan
        if np.isnan(heights).all():
            return None
        return heights, (float(np.nanmin(heights)), float(np.nanmax(heights))), low, size / (high - low)
