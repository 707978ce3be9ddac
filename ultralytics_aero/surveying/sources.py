"""What photos, orthomosaics and videos have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..infer.merging import EDGE
from .detecting import Detector
from .journal import Journal
from .viewpoint import Given, Places, Viewpoint


def at_edge(xyxy: np.ndarray, size: Any) -> np.ndarray:
    """Say which boxes the edge of a picture of this width and height cuts."""
    return np.any(np.minimum(xyxy[:, :2], np.subtract(size, xyxy[:, 2:4])) < EDGE, axis=1)


class Picture(NamedTuple):
    """A photo, a frame of a video, or a window of an orthomosaic."""

    part: int
    pixels: np.ndarray
    corner: Sequence[int] = (0, 0)  # in the file's pixels


class Source(ABC):
    """One file and its sightings. Each array has a line for each of them."""

    size: Sequence[int]  # width, height
    places: Places

    def __init__(self, path: Path, name: str, given: Given) -> None:
        self.path, self.name, self.given = path, name, given
        self.boxes = np.zeros((0, 6), np.float32)  # xyxy, score, class
        self.parts = np.zeros(0, int)  # a video's frame from 1, an orthomosaic's window, or 1 in a photo
        self.objects = np.zeros(0, int)  # the same number for sightings of one object
        self.doubtful = np.zeros(0, bool)  # its object was missed too often to count
        self.seconds: np.ndarray | None = None
        self.covered: list[shapely.Geometry] = []  # in longitude, latitude
        self.route: list[Sequence[float]] = []  # the camera's latitudes and longitudes
        self.unused: set[str] = set()  # the arguments for which the file has values of its own

    @abstractmethod
    def detect(self, detector: Detector, journal: Journal) -> None:
        """Find the sightings. Raise `AeroError` if the file cannot be read."""

    @abstractmethod
    def pictures(self, parts: Sequence[int], channels: int) -> Iterator[Picture]:
        """Read these parts again, in rising order."""

    @property
    def cut(self) -> np.ndarray:
        return at_edge(self.boxes, self.size)

    @property
    def lengths(self) -> np.ndarray:
        """The longer side of each box, in pixels."""
        return (self.boxes[:, 2:4] - self.boxes[:, :2]).max(1)

    def cover(self, view: Viewpoint, outline: np.ndarray) -> None:
        """Note where a camera was, and the `outline` of the ground that it saw."""
        if view.camera.position:
            self.route.append(view.camera.position)
        if len(outline) > 2:
            latitude, longitude = view.positions(outline).T
            polygon = shapely.polygons(np.column_stack([np.unwrap(longitude, period=360), latitude]))
            self.covered.append(polygon if polygon.is_valid else polygon.convex_hull)
        own = {"height": (view.camera.height or 0) > 0, "pitch": view.camera.pitch is not None}
        self.unused |= {name for name, has in own.items() if has and getattr(self.given, name) is not None}
