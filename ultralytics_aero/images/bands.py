"""Turn the bands that a file stores into the channels that a model takes."""

from typing import NamedTuple

import cv2
import numpy as np

from .thermal import to_8_bits

MASK_SHARE = 0.9  # of a true alpha band is fully clear or fully opaque


class Bands(NamedTuple):
    """An image as its file stores it."""

    values: np.ndarray  # (H, W, bands), colours in the order red, green, blue
    coloured: bool = False  # the file says that the first three are colours
    alpha: bool = False  # the file says that the last one is alpha
    valid: np.ndarray | None = None  # (H, W), where the file has a mask or a no-data value


def to_channels(bands: Bands, channels: int) -> np.ndarray:
    """Return (H, W, channels) of 8 bits, black where there is no data. Raise `ValueError` if the bands do not fit.

    Three or four bands come out as BGR and the fourth, as OpenCV orders them. Any other number keeps its order.
    """
    values, valid, count = bands.values, bands.valid, bands.values.shape[2]
    if count > channels or count == 2 != channels:
        opaque = _opaque(values[..., -1])
        if opaque is not None and (bands.alpha or count in {2, 4}):
            valid = opaque if valid is None else valid & opaque
        count -= bands.alpha or (opaque is not None and count in {2, 4})
    if channels in {1, 3} and (bands.coloured or count == 4):
        count = 3  # the rest is near infrared or the like
    if count != channels and not {count, channels} <= {1, 3}:
        raise ValueError(f"it has {count} band{'s' * (count > 1)}, and the model takes {channels}")
    image = to_8_bits(np.ascontiguousarray(values[..., :count]), valid)
    if valid is not None:
        image = image * valid[..., None]
    code = {
        (1, 3): cv2.COLOR_GRAY2BGR,
        (3, 1): cv2.COLOR_RGB2GRAY,
        (3, 3): cv2.COLOR_RGB2BGR,
        (4, 4): cv2.COLOR_RGBA2BGRA,
    }.get((count, channels))
    return image if code is None else np.atleast_3d(cv2.cvtColor(image, code))


def _opaque(band: np.ndarray) -> np.ndarray | None:
    """Return a band as a mask, unless it is a measurement: many tools call any fourth band alpha."""
    top = band.max()
    return band > 0 if top > 0 and np.count_nonzero((band == 0) | (band == top)) >= MASK_SHARE * band.size else None


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """Turn and mirror an image as its EXIF orientation says."""
    if orientation in {5, 6, 7, 8}:
        image = image.swapaxes(0, 1)
    rows, columns = (-1 if orientation in flipped else 1 for flipped in ({3, 4, 7, 8}, {2, 3, 6, 7}))
    return np.ascontiguousarray(image[::rows, ::columns])
