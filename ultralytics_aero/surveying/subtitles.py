"""A video's camera over time, from the subtitles that DJI's drones write beside it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import srt

from ..errors import AeroError
from ..images import lens
from ..images.camera import Camera, on_earth
from ..labels.text import read_text
from . import geodesy

NUMBER = r"([-+]?\d+(?:\.\d+)?)(?![\d.]|,\d+\s*[\]m])"  # and not the start of one with a decimal comma
TRIPLE = r"\s*\(\s*([-+]?\d+(?:\.\d+)?)°?\s*,\s*([-+]?\d+(?:\.\d+)?)°?\s*(?:,\s*([-+]?\d+(?:\.\d+)?)(°|m)?\s*)?\)"
POSITION, GIMBAL = (re.compile(name + TRIPLE, re.IGNORECASE) for name in (r"\b(?:GPS|RTK)", r"\bG\.PRY"))
FIELD = re.compile(rf"(?<![\w.])([a-z_]+)\s*[:\s]\s*{NUMBER}", re.IGNORECASE)
COLUMNS = "latitude", "longitude", "height", "altitude", "yaw", "pitch", "roll", "focal"
TURNING = [COLUMNS.index(name) for name in ("longitude", "yaw", "roll")]
USUAL_FOCAL, UNSTATED = 24, 0.2  # most drones' 35 mm focal length, and its doubt
STALE = 2.0  # seconds from a cue, after which it no longer tells where the camera is


def beside(video: Path) -> Path | None:
    """Return the subtitles with a video's name."""
    wanted = f"{video.stem}.srt".lower()
    return min((file for file in video.parent.iterdir() if file.name.lower() == wanted), default=None)


class Subtitles:
    """The cues that have a position."""

    def __init__(self, path: Path) -> None:
        text = "\n".join(line.strip() for line in read_text(path).replace("\u2212", "-").splitlines())
        cues = sorted(srt.parse(text, ignore_errors=True), key=lambda cue: cue.start) if "-->" in text else []
        found = [(cue.start.total_seconds(), values) for cue in cues if (values := _values(cue.content))]
        if not found:
            raise AeroError(f"{path}: no timed cue holds a GPS position")
        self.seconds, self.values = (np.array(column, float) for column in zip(*found, strict=True))
        # Few decimals put the camera anywhere in a cell of that size.
        places = next((n for n in range(4, 7) if (self.values[:, :2].round(n) == self.values[:, :2]).all()), 7)
        self.rounding = abs(geodesy.between((0, 0), (10.0**-places, 0))[0]) * 0.4 * (len(found) > 1)

    def camera(self, second: float, size: tuple[int, int]) -> Camera:
        """Return the camera at a time, between the cues on either side."""
        after = min(int(np.searchsorted(self.seconds, second)), len(self.seconds) - 1)
        before = max(after - 1, 0)
        gaps = np.abs(self.seconds[[before, after]] - second)
        if gaps.min() > STALE:
            return Camera(size)
        change = self.values[after] - self.values[before]
        change[TURNING] = (change[TURNING] + 180) % 360 - 180
        between = self.values[before] + change * np.interp(second, self.seconds[[before, after]], (0, 1))
        flipped = abs(change[COLUMNS.index("roll")]) > 90  # yaw jumps with it, and the picture does not turn
        nearest = self.values[(before, after)[gaps.argmin()]]
        values = np.where(np.isnan(between) | flipped, nearest, between).tolist()
        height, altitude, yaw, pitch, roll, focal = (v if v == v else None for v in values[2:])
        optics = lens.equivalent(focal, size) if focal else lens.equivalent(USUAL_FOCAL, size, doubt=UNSTATED)
        camera = Camera(size, lens=optics, position=(values[0], (values[1] + 180) % 360 - 180))
        return replace(camera, height=height, altitude=altitude, yaw=yaw, pitch=pitch, roll=roll or 0.0)


def _values(cue: str) -> list[float | None] | None:
    """Return a cue's `COLUMNS`, or None if it has no position."""
    texts = {name.lower(): value for name, value in FIELD.findall(cue)}

    def field(*names: str) -> float | None:
        return next((float(texts[name]) for name in names if name in texts), None)

    position = on_earth(field("latitude"), field("longitude", "longtitude"))
    if not position and (found := POSITION.search(cue)):
        first, second = float(found[1]), float(found[2])
        usual = (first, second) if found[4] else (second, first)  # a Matrice writes a unit, and latitude first
        position = on_earth(*usual) or on_earth(usual[1], usual[0])
    if not position:
        return None
    pitch, roll, yaw = field("gb_pitch"), field("gb_roll"), field("gb_yaw")
    if (found := GIMBAL.search(cue)) and found[3]:
        pitch, roll, yaw = map(float, found.groups()[:3])
    if focal := field("focal_len"):
        zoom = field("dzoom_ratio") or 1
        focal *= (0.1 if focal >= 100 and "." not in texts["focal_len"] else 1) * (zoom / 1e4 if zoom > 1e3 else zoom)
    # A bare `altitude` is above the sea on some cameras and above take-off on others, so it is not used.
    return [*position, field("rel_alt", "barometer", "h", "hb"), field("abs_alt"), yaw, pitch, roll, focal]
