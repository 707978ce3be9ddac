"""Open rasters with rasterio, in little memory."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from pyproj import Transformer
from pyproj.exceptions import ProjError
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from ..errors import AeroError

CACHE = 32 << 20  # bytes. GDAL's own limit is a share of the machine's memory
WIDEST_TILE, BAND = 4096, 768  # a file with wider blocks is in strips, and is best read so many lines at a time


def in_strips(dataset: Any) -> bool:
    """Say whether reading a window decodes the file's whole width."""
    return dataset.block_shapes[0][1] > WIDEST_TILE


def pixel_bytes(dataset: Any) -> int:
    return dataset.count * np.dtype(dataset.dtypes[0]).itemsize


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Yield a dataset, and name the file in whatever goes wrong with it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with rasterio.open(path.resolve()) as dataset:
                masks = MaskFlags.per_dataset in dataset.mask_flag_enums[0]
                band = BAND * dataset.width * (pixel_bytes(dataset) + masks) * in_strips(dataset)
                with rasterio.Env(GDAL_CACHEMAX=CACHE + band):
                    yield dataset
    except (RasterioError, UnicodeError) as error:
        raise AeroError(f"{path}: cannot read this raster ({error.__cause__ or error})") from error


class Grid:
    """Between a raster's pixels and WGS 84."""

    def __init__(self, crs: Any, transform: Any) -> None:
        self.affine, self.projection = transform, Transformer.from_crs(crs.to_wkt(), "EPSG:4326", always_xy=True)

    @classmethod
    def of(cls, dataset: Any) -> "Grid | None":
        """Return a raster's grid, or None if it does not say where on earth it lies."""
        points, crs = dataset.gcps
        crs, transform = (crs, rasterio.transform.from_gcps(points)) if points else (dataset.crs, dataset.transform)
        try:
            return cls(crs, transform) if crs and not transform.is_identity else None
        except ProjError:  # a site's own grid
            return None

    def positions(self, xy: np.ndarray) -> np.ndarray:
        """Return the latitudes and longitudes of (n, 2) pixels."""
        x, y = np.reshape(self.affine, (3, 3))[:2] @ np.vstack([xy.T, np.ones(len(xy))])
        return np.column_stack(self.projection.transform(x.tolist(), y.tolist())[::-1])

    def pixels(self, positions: np.ndarray) -> np.ndarray:
        """Return the pixels of (n, 2) latitudes and longitudes."""
        x, y = self.projection.transform(positions[:, 1].tolist(), positions[:, 0].tolist(), direction="INVERSE")
        with np.errstate(invalid="ignore"):
            return (np.reshape(~self.affine, (3, 3))[:2] @ np.vstack([x, y, np.ones(len(x))])).T
