"""Tell false alarms from objects by the photos that saw the same place and found nothing.

Every further look at the ground adds its own false alarms, so without this a count would grow with the overlap.
"""

import numpy as np
import shapely

from . import geodesy
from .photos import Photo

SHARE = 1 / 3  # of the photos of its place, in which an object is found unless it is doubtful
FARTHER = 1.5  # a photo from more than this many times as far away is not expected to show it


def doubt(photos: list[Photo], tied: np.ndarray, sure: float) -> None:
    """Set the photos' `doubtful`. Only photos that are `tied` to a sighting's count, and a `sure` score is believed."""
    counts = [len(photo.boxes) for photo in photos]
    witnesses = np.flatnonzero([bool(photo.covered) for photo in photos])
    if not sum(counts) or not len(witnesses):
        return
    labels, scores = np.concatenate([p.objects for p in photos]), np.concatenate([p.boxes[:, 4] for p in photos])
    positions = np.concatenate([photo.places.positions for photo in photos])
    ranges = np.concatenate([p.places.pixel * (lens.focal[0] if (lens := p.view.camera.lens) else 0) for p in photos])
    order = np.lexsort((-scores, labels))
    best = order[np.unique(labels[order], return_index=True)[1]]
    best = best[(scores[best] < sure) & np.isfinite(ranges[best])]

    i, j = shapely.STRtree([photos[w].covered[0] for w in witnesses]).query(
        shapely.points(positions[best, ::-1]), "within"
    )
    cameras = np.array([photos[w].view.camera.position for w in witnesses])
    near = np.abs(geodesy.between(cameras[j], positions[best[i]])) < FARTHER * ranges[best[i]]
    views = np.bincount(i, near & (tied[witnesses[j]] == np.repeat(tied, counts)[best[i]]), len(best))
    doubtful = np.isin(labels, labels[best][np.bincount(labels)[labels[best]] < SHARE * views])
    for photo, own in zip(photos, np.split(doubtful, np.cumsum(counts)[:-1]), strict=True):
        photo.doubtful = own
