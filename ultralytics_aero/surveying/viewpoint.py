"""From a camera's pixels to places on the ground, each with its error."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..images.camera import COMPASS, Camera
from . import geodesy
from .terrain import Patch, Terrain

HORIZON = math.sin(math.radians(6))  # a flatter ray is not located: a degree would move it by a sixth of its range
# Standard errors. Ground of unknown height may lie above or below take-off by a share of the flying height.
GPS, RTK, TILT = 2.0, 0.25, math.radians(1)
UNKNOWN_GROUND, MEASURED_GROUND, BAROMETER = 0.15, 0.05, 1.0
STATED = 2  # standard errors in `error_m`
OBLIQUE = math.sin(math.radians(10)), math.sin(math.radians(30))  # between these tilts a box's point moves to its foot
NEAR_HORIZON, OFF_TERRAIN = "too near the horizon", "outside the elevation model"


@dataclass(frozen=True)
class Given:
    """What the user says of the ground, and of what a camera left out."""

    terrain: Terrain | None = None
    height: float | None = None
    pitch: float | None = None
    yaw_offset: float | None = None


class Places(NamedTuple):
    """Where some pixels lie. One that cannot be located has NaN and a reason."""

    positions: np.ndarray  # (n, 2) latitude, longitude
    errors: np.ndarray  # metres
    pixel: np.ndarray  # the length of a pixel there, in metres
    reasons: np.ndarray

    @classmethod
    def nowhere(cls, count: int, reason: str) -> "Places":
        unknown = np.full((count, 4), np.nan)
        return cls(unknown[:, :2], unknown[:, 2], unknown[:, 3], np.full(count, reason, object))


class Viewpoint:
    """A camera above the ground. If `lacks` names something, nothing can be located."""

    def __init__(self, camera: Camera, given: Given, flight: str) -> None:
        self.camera, self.terrain = camera, given.terrain
        self.turn, self.shift = 1 + 0j, 0j  # what overlapping photos correct: an offset becomes turn * offset + shift
        self.gps_doubt = RTK if camera.rtk else GPS
        self.yaw_doubt = math.radians(COMPASS if camera.yaw is None and given.yaw_offset else camera.yaw_doubt)
        pitch = given.pitch if camera.pitch is None else camera.pitch
        yaw = given.yaw_offset if camera.yaw is None else camera.yaw + (given.yaw_offset or 0)
        self.patch: Patch | None = None
        self.height = self._height(given, flight)  # above flat ground, or the altitude in the elevation model
        needs = {
            "no GPS position": camera.position is None,
            "no focal length": camera.lens is None,
            "no height above the ground (give height=)": math.isnan(self.height)
            and bool(self.patch or not self.terrain),
            "no camera pitch (give pitch=)": pitch is None,
            "no heading (give yaw_offset=)": yaw is None,
            OFF_TERRAIN: bool(self.terrain) and not self.patch,
        }
        missing = [need for need, lacking in needs.items() if lacking]
        self.lacks = "; ".join(missing[:1] if camera.position is None else missing)
        # From the camera's right, down and forward to north, east and down.
        angles = [yaw or 0, pitch or 0, camera.roll]
        self.axes = Rotation.from_euler("ZYX", angles, degrees=True).as_matrix()[:, [1, 2, 0]]

    def _height(self, given: Given, flight: str) -> float:
        camera = self.camera
        if given.terrain and camera.position:
            self.patch = given.terrain.patch(camera.position)
            self.relief = 0.0
            height, self.height_doubt = (
                given.terrain.altitude(camera, self.patch, flight, given.height) if self.patch else (math.nan, 0.0)
            )
            return height
        self.height_doubt, self.relief = BAROMETER, MEASURED_GROUND if camera.laser else UNKNOWN_GROUND
        if camera.laser:
            return camera.laser[2]
        return camera.height if camera.height and camera.height > 0 else given.height or math.nan

    def straightened(self, xy: np.ndarray) -> np.ndarray:
        """Return (n, 2) upright pixels as the sensor would have them without distortion."""
        stored = self.camera.stored(xy)
        return self.camera.lens.straightened(stored) if self.camera.lens else stored

    def feet(self, xyxy: np.ndarray) -> np.ndarray:
        """Return where boxes touch the ground: their middle from above, and their lower edge from the side."""
        middle, tilt = (xyxy[:, :2] + xyxy[:, 2:4]) / 2, math.hypot(*self.axes[2, :2])
        if self.lacks or tilt < OBLIQUE[0]:
            return middle
        corner, *ends = self.camera.stored(np.array([[0.0, 0], [1, 0], [0, 1]]))
        down = (np.array(ends) - corner) @ self.axes[2, :2]  # where things fall in the upright picture
        return middle + (xyxy[:, 2:4] - middle) * down / np.abs(down).max() * np.interp(tilt, OBLIQUE, (0, 1))

    def rays(self, straight: np.ndarray) -> np.ndarray:
        """Return the (n, 3) unit vectors north, east and down through `straightened` pixels."""
        lens: Any = self.camera.lens
        rays = np.column_stack([(straight - lens.centre) / lens.focal, np.ones(len(straight))]) @ self.axes.T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def offsets(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where rays meet the ground, from the camera and uncorrected, and how far below it. Both may be NaN."""
        runs = (rays[:, 1] + 1j * rays[:, 0]) / rays[:, 2].clip(min=HORIZON)
        drops = self.patch.drops(self.height, runs) if self.patch else self.height
        drops = np.where(rays[:, 2] >= HORIZON, drops, np.nan)
        return runs * drops, drops

    def positions(self, offsets: np.ndarray) -> np.ndarray:
        """Return the latitudes and longitudes of `offsets`, with the correction."""
        return geodesy.moved(self.camera.position, self.turn * offsets + self.shift)

    def places(self, xy: np.ndarray) -> Places:
        """Locate (n, 2) pixels of the upright picture."""
        if self.lacks or not len(xy):
            return Places.nowhere(len(xy), self.lacks)
        lens: Any = self.camera.lens
        rays = self.rays(self.straightened(xy))
        (offsets, drops), sine = self.offsets(rays), rays[:, 2].clip(min=HORIZON)
        along = (rays @ self.axes[:, 2]).clip(max=1)
        angle = np.hypot(TILT, lens.doubt * along * np.sqrt(1 - along**2))
        height = np.hypot(self.height_doubt / drops, self.relief)
        spread = np.hypot(angle * drops / sine**2, np.abs(offsets) * np.hypot(height, self.yaw_doubt))
        errors = STATED * np.hypot(self.gps_doubt, spread * abs(self.turn))
        reasons = np.where(rays[:, 2] < HORIZON, NEAR_HORIZON, np.where(np.isnan(drops), OFF_TERRAIN, ""))
        return Places(self.positions(offsets), errors, drops / sine * along / lens.focal[0], reasons.astype(object))

    def outline(self) -> np.ndarray:
        """Return the `offsets` of the edge of the ground in view, as far as it can be located."""
        if self.lacks:
            return np.zeros(0, complex)
        side = np.linspace(0, 1, 4, endpoint=False)
        ring = np.concatenate([side, 1 + 1j * side, 1 + 1j - side, 1j - 1j * side])
        edge = self.straightened(np.column_stack([ring.real, ring.imag]) * self.camera.upright_size)
        offsets = self.offsets(rays := self.rays(edge))[0]
        if np.isfinite(offsets).all():
            return offsets
        # Come in from the edge, towards the pixel that looks down most steeply or else the middle.
        inner = edge[rays[:, 2].argmax()] if rays[:, 2].min() < HORIZON else edge.mean(0)
        lines = np.linspace(edge, inner, 24, axis=1)
        offsets = self.offsets(self.rays(lines.reshape(-1, 2)))[0].reshape(len(edge), -1)
        offsets = offsets[np.arange(len(edge)), np.isfinite(offsets).argmax(1)]
        return offsets[np.isfinite(offsets)]
