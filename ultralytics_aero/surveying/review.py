"""The page for accepting and rejecting objects, with its pictures inside it."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from . import features
from .sources import Picture, Source

TEMPLATE = Path(__file__).with_name("review.html")
THUMBNAIL, AROUND, LEAST = 160, 2.0, 48  # its most pixels. It shows twice the box, and at least 48 of the picture's
ALL_PIXELS, SIDES = 200e6, (320, 1280)  # the whole pictures share these pixels, so that a long flight's page opens


class Review:
    """Collects pictures, and then writes the page."""

    def __init__(self, objects: int, pictures: int) -> None:
        self.side = float(np.clip(math.sqrt(ALL_PIXELS / max(pictures, 1)), *SIDES))
        self.jpegs: list[str] = []
        self.looks: list[list[Any] | None] = [None] * objects  # a thumbnail and a picture, and the box in each

    def add(self, picture: Picture, boxes: dict[int, np.ndarray]) -> None:
        """Take a picture, and the xyxy boxes of the records that it shows, by their place in the list."""
        whole, size = self._keep(features.shrunk(picture.pixels, self.side), 60), np.array(picture.pixels.shape[1::-1])
        for index, box in boxes.items():
            corners = (box[:4].reshape(2, 2) - picture.corner).clip(0, size)
            side = np.minimum(int(max(AROUND * np.ptp(corners, axis=0).max(), LEAST)), size)
            left, top = low = (corners.mean(0) - side / 2).clip(0, size - side).astype(int)
            crop = self._keep(
                features.shrunk(picture.pixels[top : top + side[1], left : left + side[0]], THUMBNAIL), 85
            )
            shares = [part.round(4).ravel().tolist() for part in ((corners - low) / side, corners / size)]
            self.looks[index] = [crop, shares[0], whole, shares[1]]

    def _keep(self, pixels: np.ndarray, quality: int) -> int:
        pixels = pixels if pixels.ndim == 2 or pixels.shape[2] == 3 else np.atleast_3d(pixels)[..., :3]
        _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
        self.jpegs.append(base64.b64encode(data.tobytes()).decode())
        return len(self.jpegs) - 1

    def write(
        self,
        path: Path,
        columns: Sequence[str],
        records: list[dict[str, Any]],
        counted: int,
        sources: list[Source],
        covered: list[shapely.Polygon],
    ) -> None:
        """Write the page. The browser keeps decisions under a digest of the records, so they never meet others."""
        rings = [ring for piece in covered for ring in shapely.get_rings(piece.simplify(2e-6))]
        survey = {
            "key": hashlib.sha256(json.dumps(records).encode()).hexdigest()[:16],
            "columns": columns,
            "records": records,
            "counted": counted,  # the records after these are doubtful
            "looks": self.looks,
            "covered": [shapely.get_coordinates(ring)[:, ::-1].round(7).tolist() for ring in rings],
            "route": np.round([position for source in sources for position in source.route], 7).tolist(),
        }
        before, after = TEMPLATE.read_text("utf-8").split("<!-- survey -->")
        with path.open("w", encoding="utf-8", newline="\n") as file:
            text = json.dumps(survey, separators=(",", ":")).replace("<", "\\u003c")
            file.write(f'{before}<script type="application/json" id="survey">{text}</script>\n')
            file.writelines(
                f'<script type="text/plain" id="j{i}">{jpeg}</script>\n' for i, jpeg in enumerate(self.jpegs)
            )
            file.write(after)
