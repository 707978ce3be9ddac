"""Where a camera was and where it looked, as drones write it into their photos."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import lens
from .files import header
from .tags import Tags

COMPASS, AIRCRAFT = 4.0, 10.0  # the standard error of a gimbal's heading, and of the aircraft's in its place
RTK_FIXED = 50


@dataclass(frozen=True)
class Camera:
    """What the file leaves out is None. Angles are degrees, north-east-down, and pitch -90 is straight down."""

    size: tuple[int, int]  # width and height as stored
    orientation: int = 1
    model: str = ""
    lens: "lens.Lens | None" = None
    position: tuple[float, float] | None = None  # latitude, longitude
    height: float | None = None  # above take-off
    altitude: float | None = None  # above the sea or the ellipsoid
    yaw: float | None = None
    pitch: float | None = None
    roll: float = 0.0
    yaw_doubt: float = COMPASS
    rtk: bool = False
    laser: tuple[float, float, float] | None = None  # the latitude and longitude it hit, and how far below

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.size[1], self.size[0]) if self.orientation in {5, 6, 7, 8} else self.size

    def stored(self, xy: np.ndarray) -> np.ndarray:
        """Return where (n, 2) pixels of the upright picture lie on the sensor."""
        flipped = [self.orientation in {2, 3, 6, 7}, self.orientation in {3, 4, 7, 8}]
        xy = np.where(flipped, self.upright_size - xy, xy)
        return xy[:, ::-1] if self.orientation in {5, 6, 7, 8} else xy


def on_earth(latitude: float | None, longitude: float | None) -> tuple[float, float] | None:
    """Return a position, unless it is impossible or the 0, 0 that drones write before their first fix."""
    if latitude is None or longitude is None or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    return (latitude, longitude) if latitude or longitude else None


def read(path: str | Path) -> Camera:
    """Return a photo's camera."""
    (size, orientation), tags = header(path), Tags(path)
    height = tags.number("xmp:RelativeAltitude", "xmp:AboveGroundAltitude")
    altitude = tags.number("xmp:AbsoluteAltitude")
    if altitude is None and (altitude := tags.number("GPSAltitude")) and tags.number("GPSAltitudeRef") == 1:
        altitude = -altitude
    position = on_earth(_degrees(tags, "xmp:GpsLatitude"), _degrees(tags, "xmp:GpsLongitude", "xmp:GpsLongtitude"))
    position = position or on_earth(_degrees(tags, "GPSLatitude"), _degrees(tags, "GPSLongitude"))
    return Camera(
        size,
        orientation,
        tags.text("Model", "xmp:Model"),
        lens.of_photo(tags, size),
        None if tags.text("xmp:GpsStatus") == "Invalid" else position,
        height,
        altitude,
        *_angles(tags),
        rtk=tags.number("xmp:RtkFlag") == RTK_FIXED,
        laser=_laser(tags, height),
    )


def _degrees(tags: Tags, *names: str) -> float | None:
    """Read signed degrees, or degrees, minutes and seconds with their side after them or in a tag of its own."""
    for name in names:
        if parts := tags.numbers(name)[:3]:
            value = sum(abs(part) / 60**i for i, part in enumerate(parts))
            side = (tags.text(f"{name}Ref")[:1] or tags.text(name)[-1:]).upper()
            return -value if side in {"S", "W"} else math.copysign(value, parts[0])
    return None


def _angles(tags: Tags) -> tuple[float | None, float | None, float, float]:
    """Return yaw, pitch, roll, and the standard error of yaw."""
    aircraft = tags.number("xmp:FlightYawDegree", "GPSImgDirection")
    for pattern, level in ("xmp:Gimbal{}Degree", 0), ("xmp:Camera{}Degree", 0), ("ned:{}", 0), ("xmp:{}", 90):
        yaw, pitch, roll = (tags.number(pattern.format(angle)) for angle in ("Yaw", "Pitch", "Roll"))
        if not (yaw or pitch or roll or (level and pitch == 0)):  # some write zeros for what they do not measure
            continue
        pitch, roll = None if pitch is None else pitch - level, roll or 0.0
        if yaw is None:
            return aircraft, pitch, roll, AIRCRAFT
        # Looking down, a gimbal usually faces ahead. Where the two headings differ, either may be wrong.
        apart = (yaw + roll - aircraft + 180) % 360 - 180 if aircraft is not None and (pitch or 0) < -80 else 0
        return yaw, pitch, roll, math.hypot(COMPASS, apart / 2)
    return aircraft, None, 0.0, AIRCRAFT


def _laser(tags: Tags, height: float | None) -> tuple[float, float, float] | None:
    target = on_earth(tags.number("xmp:LRFTargetLat"), tags.number("xmp:LRFTargetLon"))
    ground = tags.number("xmp:LRFTargetAlt")
    if tags.text("xmp:LRFStatus") != "Normal" or not target or height is None or ground is None or ground >= height:
        return None
    return *target, height - ground
