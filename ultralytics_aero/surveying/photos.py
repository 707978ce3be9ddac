"""A photo's sightings, features and camera."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..images import camera, files
from . import features
from .detecting import Detector
from .journal import Journal
from .sources import Picture, Source
from .viewpoint import Viewpoint


class Photo(Source):
    """Its sightings are placed only once `adjusting` has corrected its `view`."""

    def detect(self, detector: Detector, journal: Journal) -> None:
        self.view = Viewpoint(camera.read(self.path), self.given, str(self.path.parent))
        self.size, key = self.view.camera.upright_size, journal.key(self.path, self.name)
        if not (kept := journal.get(key)):
            pixels = files.read(self.path, detector.channels)
            kept = journal.put(key, detector(pixels), *features.find(pixels))
        self.boxes, points, descriptors = kept
        self.parts, self.doubtful = np.ones(len(self.boxes), int), np.zeros(len(self.boxes), bool)
        self.features = features.Features(self.view.straightened(points).astype(np.float32), descriptors)
        self.outline = self.view.outline()

    def place(self) -> None:
        """Locate the sightings."""
        self.places = self.view.places(self.view.feet(self.boxes))
        self.cover(self.view, self.outline)

    def pictures(self, parts: Sequence[int], channels: int) -> Iterator[Picture]:
        yield Picture(1, files.read(self.path, channels))
