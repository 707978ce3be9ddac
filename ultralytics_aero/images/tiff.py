"""TIFF files of any layout, with their masks, no-data values and pages."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

from .bands import Bands

GREY = {PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE}
MOST_BANDS = 16  # of an array that was saved one line to a page


class Tiff:
    """An open file, whose pages are numbered without its overviews and masks."""

    def __init__(self, file: TiffFile) -> None:
        self.file = file
        if not len(file.pages):
            raise ValueError("it is damaged or cut short")
        stat = (path := Path(file.filehandle.path)).stat()
        self.numbers = _full_pages(path, stat.st_mtime_ns, stat.st_size) if len(file.pages) > 1 else [0]

    def page(self, index: int) -> Any:
        return self.file.pages[self.numbers[index]].aspage()

    @cached_property
    def pages(self) -> list[Any]:
        return [self.page(index) for index in range(len(self.numbers))]

    @cached_property
    def in_lines(self) -> bool:
        """Say whether this is an (H, W, bands) array as tifffile and scikit-image save it unless told otherwise."""
        first = self.page(0)
        return first.is_shaped and first.ndim == 2 and first.imagewidth <= MOST_BANDS < len(self.numbers)

    def is_stack(self, channels: int) -> bool:
        """Say whether the pages are the bands of one image, which is how Ultralytics stores multispectral data."""
        if channels in {1, 3} or len(self.numbers) != channels:
            return False
        return {page.shape for page in self.pages} == {self.page(0).shape} and self.page(0).ndim == 2

    def page_count(self, channels: int) -> int:
        return 1 if self.in_lines or self.is_stack(channels) else len(self.numbers)

    def header(self, index: int) -> tuple[tuple[int, int], int]:
        """Return a page's stored width and height, and its orientation."""
        page = self.page(index)
        size = (page.imagelength, len(self.numbers)) if self.in_lines else (page.imagewidth, page.imagelength)
        return size, int(page.tags.valueof("Orientation", 1))

    def verify(self, pages: list[Any]) -> None:
        """Raise `ValueError` if the file ends before the pixels of these pages do."""
        for page in pages:
            ends = [start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)]
            if not ends or max(ends) > self.file.filehandle.size:
                raise ValueError("it is cut short")

    def bands(self, index: int, channels: int) -> Bands | None:
        """Return a page, or None for a colour space that only OpenCV converts, such as CMYK."""
        page, joined = self.page(index), self.in_lines or self.is_stack(channels)
        self.verify(self.pages if joined else [page])
        in_jpeg = page.compression in {COMPRESSION.JPEG, COMPRESSION.OJPEG} and page.photometric == PHOTOMETRIC.YCBCR
        coloured = in_jpeg or page.photometric in {PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE}
        if not coloured and page.photometric not in GREY:
            return None
        if self.in_lines:
            values = np.stack([line.asarray() for line in self.pages])
        elif joined:
            values = np.dstack([_samples(band) for band in self.pages])
            if channels == 4:  # pages keep their order, which `to_channels` would otherwise take for colours
                values = values[..., [2, 1, 0, 3]]
        else:
            values = _samples(page)
        alpha = bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
        return Bands(_as_shown(values, page), coloured, alpha, self._valid(index, values))

    def _valid(self, index: int, values: np.ndarray) -> np.ndarray | None:
        """Combine the no-data value with the mask, which GDAL keeps after its image or in a file beside it."""
        page, masks = self.page(index), []
        # In 8 bits that value is also the brightest or darkest part of the scene, and there is no stretch to spoil.
        if "GDAL_NODATA" in page.tags and values.itemsize > 1:
            with np.errstate(over="ignore"):
                gap = np.float64(page.tags.valueof("GDAL_NODATA").replace(",", "."))
                gap = gap.astype(values.dtype) if values.dtype.kind == "f" else gap
            masks.append(((values != gap) & (values == values)).any(2))
        for number in range(self.numbers[index] + 1, [*self.numbers, len(self.file.pages)][index + 1]):
            if (other := self.file.pages[number].aspage()).is_mask and not other.is_reduced:
                masks.append(_samples(other).any(2))
        if not index and (beside := Path(f"{self.file.filehandle.path}.msk")).is_file():
            with TiffFile(beside) as file:
                masks.append(_samples(file.pages.first).any(2))
        masks = [mask for mask in masks if mask.shape == values.shape[:2]]
        return np.logical_and.reduce(masks) if masks else None


@lru_cache(4)
def _full_pages(path: Path, *_version: int) -> list[int]:
    """Return which of a file's directories are pages. It is kept, because a recording is opened once for each."""
    with TiffFile(path) as file:
        pages = (page.aspage() for page in file.pages)
        return [number for number, page in enumerate(pages) if not page.is_reduced and not page.is_mask] or [0]


def _samples(page: Any) -> np.ndarray:
    """Return (H, W, samples), whether they are stored as planes or pixel by pixel."""
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return planes[0] if len(planes) == 1 else planes[..., 0].transpose(1, 2, 0)


def _as_shown(values: np.ndarray, page: Any) -> np.ndarray:
    """Apply a palette, fill 8 bits with fewer, and make white the highest value."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return np.dstack([palette.astype(np.uint8)[values[..., 0].astype(np.uint16)], values[..., 1:]])
    if isinstance(page.bitspersample, int) and page.bitspersample < 8:
        values = values.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        values[..., 0] = -values[..., 0] if values.dtype.kind == "f" else ~values[..., 0]
    return values
