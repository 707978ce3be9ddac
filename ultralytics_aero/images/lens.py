"""A camera's focal length and distortion, in the pixels of the file at hand."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .tags import Tags

FILM_DIAGONAL = 43.27  # mm
WIDE = 1.55  # a picture with longer proportions is cut from the sensor's full height
THREE_BY_TWO = {"FC6310", "FC6310R", "FC6310S", "FC3411", "L1D-20c", "ZenmuseP1"}  # other sensors are 4:3
# Thermal cameras that may leave them out: the focal length and the sensor's width, in mm.
SENSORS = {"MAVIC2-ENTERPRISE-ADVANCED": (9.0, 7.68), "XT2": (19.0, 10.88), "XT S": (19.0, 10.88)}
THERMAL_WIDTH = 640
UNITS = {2: 25.4, 3: 10.0, 4: 1.0}  # of EXIF's focal plane resolution, in mm
LARGEST_CROP = 8  # a 35 mm value of more times the true focal length already includes the digital zoom
CALIBRATED, NOMINAL, ZOOMED = 0.005, 0.03, 0.25
UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.01)


class Lens(NamedTuple):
    """A pinhole with OpenCV's distortion. Pixel (0, 0) is the picture's top left corner."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    doubt: float = NOMINAL  # the standard error of an angle from the axis, as a share of it

    def straightened(self, xy: np.ndarray) -> np.ndarray:
        """Return where (n, 2) pixels would lie without distortion."""
        if not self.distortion or not len(xy):
            return xy
        matrix = np.array([[self.focal[0], 0, self.centre[0]], [0, self.focal[1], self.centre[1]], [0, 0, 1]])
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 has joined the two
        points = np.ascontiguousarray(xy, float)[:, None]
        return undistort(points, matrix, np.array(self.distortion), R=None, P=matrix, criteria=UNTIL_EXACT)[:, 0]


def equivalent(film: float, size: tuple[int, int], model: str = "", doubt: float = NOMINAL) -> Lens:
    """Return the lens of a 35 mm equivalent focal length, which goes by the diagonal of the whole sensor."""
    long, short = max(size), float(min(size))
    if long > WIDE * short:
        short = long * (2 / 3 if model in THREE_BY_TWO else 3 / 4)
    return _centred(film * math.hypot(long, short) / FILM_DIAGONAL, size, doubt)


def of_photo(tags: Tags, size: tuple[int, int]) -> Lens | None:
    """Return the lens of a photo with this stored width and height, which may be a smaller copy."""
    model, zoom = tags.text("Model", "xmp:Model"), max(tags.number("DigitalZoomRatio") or 1, 1)
    if zoom == 1 and (lens := _calibrated(tags, size)):
        return lens
    doubt = NOMINAL if zoom == 1 else ZOOMED
    focal, film = tags.number("FocalLength"), tags.number("FocalLengthIn35mmFilm")
    if film and film > 0:
        return equivalent(film if focal and film > LARGEST_CROP * focal else film * zoom, size, model, doubt)
    density, unit = tags.number("FocalPlaneXResolution"), UNITS.get(int(tags.number("FocalPlaneResolutionUnit") or 2))
    if model in SENSORS and size[0] <= THERMAL_WIDTH:
        usual, width = SENSORS[model]
        return _centred((focal or usual) * zoom * size[0] / width, size, doubt)
    if focal and density and unit:
        return _centred(focal * zoom * density / unit * size[0] / (_full_width(tags) or size[0]), size, doubt)
    return None


def _centred(focal: float, size: tuple[int, int], doubt: float) -> Lens:
    return Lens((focal, focal), (size[0] / 2, size[1] / 2), (), doubt)


def _full_width(tags: Tags) -> float | None:
    return tags.number("ExifImageWidth", "PixelXDimension")


def _calibrated(tags: Tags, size: tuple[int, int]) -> Lens | None:
    """Read DJI's calibration, which is in the pixels of the full picture."""
    middle = tags.number("xmp:CalibratedOpticalCenterX")
    full = _full_width(tags) or size[0]
    if middle and abs(2 * middle / full - 1) > 0.05:  # a program that shrank the picture has updated EXIF
        full = 2 * middle
    scale, dewarp = size[0] / full, tags.numbers("xmp:DewarpData")[-9:]
    if len(dewarp) == 9 and min(dewarp[:2]) > 0 and not tags.number("xmp:DewarpFlag"):
        fx, fy, right, down = (value * scale for value in dewarp[:4])
        return Lens((fx, fy), (size[0] / 2 + right, size[1] / 2 + down), tuple(dewarp[4:]), CALIBRATED)
    focal = tags.number("xmp:CalibratedFocalLength")
    return _centred(focal * scale, size, NOMINAL) if focal and focal * scale > size[0] / 5 else None  # some are in mm
