"""Read image files as drones write them, the same way in training, validation and prediction."""

import struct
import sys
import threading
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from PIL import Image, TiffImagePlugin

from ..errors import AeroError
from .thermal import to_8_bits

MOST_PIXELS, LONGEST_SIDE = 400_000_000, 32_000  # OpenCV cannot warp a longer side
WIDTH, HEIGHT, ORIENTATION = 256, 257, 274  # tags; orientations from 5 up swap width and height

_pillows_limit = threading.Lock()


def header(path: str | Path) -> tuple[tuple[int, int], int]:
    """Return an image's stored width and height and its EXIF orientation, without decoding it."""
    try:
        (width, height), orientation = _header(Path(path))
    except (OSError, ValueError, KeyError, SyntaxError, ImportError, struct.error) as error:
        raise AeroError(f"{path}: cannot read this image ({error})") from error
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise AeroError(
            f"{path}: {width}×{height} is over the limit of {MOST_PIXELS // 10**6} megapixels and {LONGEST_SIDE} a side"
        )
    return (width, height), orientation


def _header(path: Path) -> tuple[tuple[int, int], int]:
    with path.open("rb") as file:
        start = file.read(16)
        if start[:4] in TiffImagePlugin.PREFIXES:  # Pillow opens no TIFF whose pixels it could not decode
            tags = TiffImagePlugin.ImageFileDirectory_v2(start[: 16 if start[2] == 43 else 8])
            file.seek(tags.next or 0)
            tags.load(file)
            return (tags[WIDTH], tags[HEIGHT]), tags.get(ORIENTATION, 1)
    # The host replaces `Image.open` with one that answers a damaged file by installing a HEIF package.
    open_image = getattr(sys.modules.get("ultralytics.utils.patches"), "_image_open", Image.open)
    opener = Image.open if path.suffix.lower() in {".heic", ".heif"} else open_image
    with _pillows_limit, patch.object(Image, "MAX_IMAGE_PIXELS", None), opener(path) as image:
        return image.size, Image.Image.getexif(image).get(ORIENTATION, 1)  # PNG's own method decodes the pixels


def image_size(path: str | Path) -> tuple[int, int]:
    """Return the width and height of an image as `read` returns it."""
    (width, height), orientation = header(path)
    return (height, width) if orientation in {5, 6, 7, 8} else (width, height)


def read(path: str | Path, channels: int = 3) -> np.ndarray:
    """Return an upright (H, W, channels) image of 8 bits: grey, BGR, or the bands of a multispectral TIFF."""
    from ultralytics.utils.patches import imread  # imports PyTorch, which reading headers avoids

    header(path)
    image = None
    if channels in {1, 3}:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR * (channels == 3))
    if image is None:  # bands, or a format that OpenCV lacks
        image = imread(path, {1: cv2.IMREAD_GRAYSCALE, 3: cv2.IMREAD_COLOR}.get(channels, cv2.IMREAD_UNCHANGED))
    if image is None:
        raise AeroError(f"{path}: cannot read this image (its pixels are damaged or cut short)")
    image = np.atleast_3d(to_8_bits(image))
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if (image.shape[2], channels) == (1, 3) else image


class Reader(int):
    """Flags for the host's `imread` that make it call `read`. They reach its threads and workers like any others."""

    channels: int

    @classmethod
    def of(cls, flags: int, channels: int) -> "Reader":
        """Return the host's `flags` with our reading."""
        reader = cls(flags)
        reader.channels = channels
        return reader

    def read(self, path: str | Path) -> np.ndarray | None:
        return read(path, self.channels)
