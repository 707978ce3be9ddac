"""Read image files as drones write them, the same way in training, validation and prediction."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, TiffImagePlugin
from tifffile import TiffFile

from ..errors import AeroError
from . import jpeg
from .bands import Bands, to_channels, upright
from .thermal import to_8_bits
from .tiff import Tiff

MOST_PIXELS, LONGEST_SIDE = 400_000_000, 32_000  # OpenCV cannot warp a longer side
ORIENTATION = 274  # the EXIF tag; orientations from 5 up swap width and height
JPEGS = {"JPEG", "MPO"}
BEYOND_OPENCV = {"AVIF", "HEIF"}
# What Pillow, tifffile and its codecs raise on a damaged file.
DAMAGE = (
    OSError,
    ValueError,
    LookupError,
    ArithmeticError,
    SyntaxError,
    ImportError,
    RuntimeError,
    TypeError,
    struct.error,
    cv2.error,
)


def header(path: str | Path) -> tuple[tuple[int, int], int]:
    """Return an image's stored width and height and its EXIF orientation, without decoding it."""
    with opened(path) as file:
        return _header(file)


def image_size(path: str | Path) -> tuple[int, int]:
    """Return the width and height of an image as `read` returns it."""
    (width, height), orientation = header(path)
    return (height, width) if orientation in {5, 6, 7, 8} else (width, height)


def page_count(path: str | Path, channels: int = 3) -> int:
    """Return how many images a file holds. A TIFF's overviews and masks do not count, nor pages that are bands."""
    with opened(path) as file:
        return file.page_count(channels) if isinstance(file, Tiff) else 1


def verify(path: str | Path) -> None:
    """Raise `AeroError` if an image is cut short or is no image. A whole JPEG, PNG or TIFF is not decoded for this."""
    with opened(path) as file:
        _header(file)
        if isinstance(file, Tiff):
            return file.verify(file.pages)
        data = _content(path, file)
    if file.format not in JPEGS and not (file.format == "PNG" and data.endswith(b"IEND\xaeB`\x82")):
        read(path)


def read(path: str | Path, channels: int = 3, page: int = 0) -> np.ndarray:
    """Return an upright (H, W, channels) image of 8 bits: grey, BGR, or the bands of a multispectral file."""
    with opened(path) as file:
        _, orientation = _header(file, page)
        bands = file.bands(page, channels) if isinstance(file, Tiff) else _bands(path, file, channels)
        if bands is not None:
            return upright(to_channels(bands, channels), orientation)
        if page or channels not in {1, 3}:
            raise ValueError("its colour space is not supported")
        image = np.atleast_3d(
            to_8_bits(_decode(path, file, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR * (channels == 3)))
        )
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if (image.shape[2], channels) == (1, 3) else image


@contextmanager
def opened(path: str | Path) -> Iterator[Any]:
    """Yield a `Tiff` or a Pillow image by the file's content, and name the file in whatever goes wrong with it."""
    try:
        with Path(path).open("rb") as stream:
            start = stream.read(16)
            stream.seek(0)
            if start[:4] in TiffImagePlugin.PREFIXES:
                with TiffFile(stream) as file:
                    yield Tiff(file)
            else:
                yield _identify(stream, start)
    except _TooLarge as error:
        raise AeroError(f"{path}: {error}") from None
    except DAMAGE as error:
        raise AeroError(f"{path}: cannot read this image ({error})") from error


def _identify(stream: Any, start: bytes) -> Any:
    """Go round `Image.open`, which refuses large images, and which Ultralytics makes run pip on a damaged file."""
    for register in Image.preinit, Image.init:
        register()
        for factory, accepts in list(Image.OPEN.values()):
            if accepts and len(start) == 16 and accepts(start) is True:
                return factory(stream, stream.name)
    if Path(stream.name).suffix.lower() in {".heic", ".heif"}:  # whose reader is added on demand
        return Image.open(stream)
    raise ValueError("it is not an image" if start else "it is empty")


class _TooLarge(Exception):
    pass


def _header(file: Any, page: int = 0) -> tuple[tuple[int, int], int]:
    if isinstance(file, Tiff):
        (width, height), orientation = file.header(page)
    else:  # PNG's own `getexif` decodes the pixels
        (width, height), orientation = file.size, Image.Image.getexif(file).get(ORIENTATION, 1)
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        limit = f"{MOST_PIXELS // 10**6} megapixels and {LONGEST_SIDE} a side"
        raise _TooLarge(f"{width}×{height} is over the limit of {limit}")
    return (width, height), orientation


def _content(path: str | Path, file: Any) -> bytes:
    data = Path(path).read_bytes()
    return jpeg.whole(data, "progressive" in file.info) if getattr(file, "format", None) in JPEGS else data


def _bands(path: str | Path, file: Any, channels: int) -> Bands | None:
    """Return the bands of a file that has alpha or is read for a multispectral model. OpenCV does the rest alone."""
    if file.format in BEYOND_OPENCV:
        return Bands(np.asarray(file.convert("RGB")), coloured=True)
    if channels in {1, 3} and file.mode not in {"RGBA", "LA"}:
        return None
    values = np.atleast_3d(_decode(path, file, cv2.IMREAD_UNCHANGED))
    count = values.shape[2]
    return Bands(values[..., [2, 1, 0, 3][:count]] if count > 2 else values, count > 2, count in {2, 4})


def _decode(path: str | Path, file: Any, flags: int) -> np.ndarray:
    image = cv2.imdecode(np.frombuffer(_content(path, file), np.uint8), flags)
    if image is None:
        raise ValueError("its pixels are damaged or cut short")
    return image
