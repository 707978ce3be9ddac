"""An orthomosaic of any size, read window by window."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from rasterio import Affine
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.features import shapes
from rasterio.windows import Window
from ultralytics.utils import LOGGER, TQDM

from ..errors import AeroError
from ..images.bands import Bands, to_channels
from ..infer import merging
from ..runtime import memory
from . import geodesy, rasters
from .detecting import Detector
from .journal import Journal
from .sources import Picture, Source
from .viewpoint import GPS, STATED, Places

TIFFS = {".tif", ".tiff"}
SIDE, OVERLAP = 3072, 192  # of windows, in pixels
WINDOW_BYTES = 40 << 20
COARSE = 16  # pixels to a side of the cells that the covered ground is drawn in
UNPLACED = "no coordinate system that can be put on the earth"


def is_mosaic(path: Path) -> bool:
    """Say whether a file is a TIFF that is laid on a map."""
    if path.suffix.lower() not in TIFFS:
        return False
    with rasters.opened(path) as dataset:
        return bool(dataset.gcps[0]) or not dataset.transform.is_identity


class Mosaic(Source):
    """Objects on the seam between two windows are joined as those between tiles are."""

    def detect(self, detector: Detector, journal: Journal) -> None:
        key, views, ground = journal.key(self.path, self.name), [], []
        with rasters.opened(self.path) as dataset:
            self.size, self.windows = (dataset.width, dataset.height), _windows(dataset)
            grid, failures = rasters.Grid.of(dataset), []
            for part, window in enumerate(TQDM(self.windows, desc=self.name, leave=False)):
                try:
                    boxes, seen = journal.get(f"{key} {window}") or journal.put(
                        f"{key} {window}", *self._look(dataset, window, detector)
                    )
                except OSError as error:
                    failures.append(error.__cause__ or error)
                    continue
                views.append(merging.View(window, np.column_stack([boxes, np.full(len(boxes), part)])))
                wide, high = (window[2:] - window[:2]) / seen.shape[::-1]
                cells = Affine(wide, 0, window[0], 0, high, window[1])
                ground += [shapely.geometry.shape(shape) for shape, _ in shapes(seen, seen > 0, transform=cells)]
        if not views:
            raise AeroError(f"{self.path}: cannot read this raster ({failures[0]})")
        if failures:
            LOGGER.warning(f"{self.path}: skipping {len(failures)} of its {len(self.windows)} windows ({failures[0]})")
        joined = merging.join(views, merging.View(np.array([0, 0, *self.size]), views[0].boxes[:0]), OVERLAP)
        self.boxes, self.parts = joined[:, :6], joined[:, 6].astype(int)
        self.places, self.doubtful = Places.nowhere(len(joined), UNPLACED), np.zeros(len(joined), bool)
        if grid:
            self._place(grid, shapely.union_all(ground))

    def _place(self, grid: rasters.Grid, ground: shapely.Geometry) -> None:
        middles = (self.boxes[:, :2] + self.boxes[:, 2:4]) / 2
        positions = grid.positions(middles)
        pixel = np.abs(geodesy.between(positions, grid.positions(middles + np.array([1, 0]))))
        # The file does not say how well it lies on the earth. Without ground control, that is as well as GPS.
        errors = STATED * np.hypot(GPS, pixel)
        positions[~np.isfinite(errors)] = np.nan
        self.places = Places(positions, errors, pixel, np.where(np.isfinite(errors), "", UNPLACED).astype(object))
        ground = ground.simplify(COARSE).segmentize(SIDE)
        self.covered = [shapely.make_valid(shapely.transform(ground, lambda xy: grid.positions(xy)[:, ::-1]))]

    def _look(self, dataset: Any, window: np.ndarray, detector: Detector) -> tuple[np.ndarray, np.ndarray]:
        """Return a window's boxes in the file's pixels, and a coarse mask of where it has data."""
        valid = dataset.dataset_mask(window=_as_window(window)) > 0
        seen, boxes = valid[::COARSE, ::COARSE].astype(np.uint8), np.zeros((0, 6))
        if not valid.any():
            return boxes, seen
        pixels = self._read(dataset, window, detector.channels, valid)
        if pixels.max() == 0 or pixels.min() == 255:  # a border that the file does not declare
            return boxes, seen * 0
        boxes = detector(pixels, mosaic=True).astype(float)
        memory.release()
        on_data = [valid[int(y0) : math.ceil(y1), int(x0) : math.ceil(x1)].any() for x0, y0, x1, y1 in boxes[:, :4]]
        boxes[:, :4] += np.tile(window[:2], 2)
        return boxes[np.array(on_data, bool)], seen

    def _read(self, dataset: Any, window: np.ndarray, channels: int, valid: np.ndarray | None = None) -> np.ndarray:
        kinds, area = list(dataset.colorinterp), _as_window(window)
        colours = [kinds.index(k) for k in (ColorInterp.red, ColorInterp.green, ColorInterp.blue) if k in kinds]
        order = colours + [i for i in range(len(kinds)) if i not in colours] if len(colours) == 3 else range(len(kinds))
        values = np.atleast_3d(cv2.merge(list(dataset.read([i + 1 for i in order], window=area))))
        if values.itemsize == 1 and MaskFlags.nodata in dataset.mask_flag_enums[0]:
            valid = None  # in 8 bits that value is also the brightest or darkest part of the scene
        elif valid is None:
            valid = dataset.dataset_mask(window=area) > 0
        if paletted := kinds[0] == ColorInterp.palette:
            values = np.array([colour[:3] for _, colour in sorted(dataset.colormap(1).items())], np.uint8)[
                values[..., 0]
            ]
        alpha = kinds[-1] == ColorInterp.alpha and not paletted
        bands = Bands(values, len(colours) == 3, alpha, None if valid is None or valid.all() else valid)
        try:
            return to_channels(bands, channels)
        except ValueError as error:
            raise AeroError(f"{self.path}: {error}") from error

    def pictures(self, parts: Sequence[int], channels: int) -> Iterator[Picture]:
        with rasters.opened(self.path) as dataset:
            for part in parts:
                yield Picture(part, self._read(dataset, self.windows[part], channels), self.windows[part][:2].tolist())


def _as_window(xyxy: np.ndarray) -> Window:
    return Window(*xyxy[:2].tolist(), *(xyxy[2:] - xyxy[:2]).tolist())


def _windows(dataset: Any) -> np.ndarray:
    """Return equally large xyxy windows. Those of a file in strips are so low that a line of them fits the cache."""
    wide = min(SIDE, max(math.isqrt(WINDOW_BYTES // rasters.pixel_bytes(dataset)), rasters.BAND))
    high = rasters.BAND if rasters.in_strips(dataset) else wide

    def spans(length: int, most: int) -> list[tuple[int, int]]:
        count = max(math.ceil((length - OVERLAP) / (most - OVERLAP)), 1)
        size = min(math.ceil((length - OVERLAP) / count) + OVERLAP, length)
        return [(start, start + size) for start in np.linspace(0, length - size, count).round().astype(int)]

    pairs = product(spans(dataset.height, high), spans(dataset.width, wide))
    return np.array([[left, top, right, bottom] for (top, bottom), (left, right) in pairs])
