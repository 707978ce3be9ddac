"""Register one picture on another by what both show, whichever way they are turned."""

import math
from typing import NamedTuple

import cv2
import numpy as np

SIDES = 400, 1024  # a picture is searched at half its size, within these longer sides
DENSITY, MOST = 1 / 400, 1500  # features for each pixel searched, and in all
CELLS, SURPLUS = 6, 3  # each cell of a grid keeps its share of the features, so that trees do not take them all
RATIO, FEWEST = 0.85, 12
TOLERANCE, PARALLAX = 0.006, 0.04  # how far from the main plane a match lies on it or stands on it, in picture sides
NEAREST = 5


class Features(NamedTuple):
    points: np.ndarray  # (n, 2) pixels
    descriptors: np.ndarray


class Registration(NamedTuple):
    """The way from one picture's pixels to another's."""

    homography: np.ndarray
    first: np.ndarray  # (n, 2) matched points
    second: np.ndarray
    on_plane: np.ndarray

    def carry(self, xy: np.ndarray) -> np.ndarray:
        """Return where pixels lie in the second picture. The nearest matches tell how far they are off the plane."""
        left = self.second - warp(self.homography, self.first)
        distances = np.abs((xy @ [1, 1j])[:, None] - self.first @ [1, 1j])
        nearest = distances.argpartition(NEAREST, 1)[:, :NEAREST]
        return warp(self.homography, xy) + np.sort(left[nearest], 1)[:, NEAREST // 2]


def warp(homography: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Apply a homography to (n, 2) points."""
    moved = xy @ homography[:, :2].T + homography[:, 2]
    return moved[:, :2] / moved[:, 2:]


def shrunk(picture: np.ndarray, side: float) -> np.ndarray:
    """Return a picture with at most this longer side."""
    scale = min(side / max(picture.shape[:2]), 1)
    size = [max(round(length * scale), 1) for length in picture.shape[1::-1]]
    while min(picture.shape[1] / size[0], picture.shape[0] / size[1]) >= 2:  # OpenCV is quick at halving
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, size)


def grey(picture: np.ndarray) -> np.ndarray:
    """Return (H, W) brightness."""
    picture = np.atleast_3d(picture)
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) if picture.shape[2] == 3 else picture[..., 0].copy()


def find(picture: np.ndarray) -> Features:
    """Return a picture's ORB features, spread over it."""
    small = grey(shrunk(picture, float(np.clip(max(picture.shape) / 2, *SIDES))))
    count = min(max(round(small.size * DENSITY), 300), MOST)
    orb = cv2.ORB.create(SURPLUS * count, 1.25, 2, edgeThreshold=16, fastThreshold=7)
    if min(small.shape) < 48 or not (found := orb.detect(small)):
        return Features(np.zeros((0, 2), np.float32), np.zeros((0, 32), np.uint8))
    cells = (np.asarray(cv2.KeyPoint.convert(found)) * CELLS // small.shape[::-1]) @ [1, CELLS]
    order = np.lexsort(([-point.response for point in found], cells))
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    found, descriptors = orb.compute(small, [found[i] for i in order[rank.argsort(kind="stable")[:count]]])
    points = (np.asarray(cv2.KeyPoint.convert(found)) + 0.5) * np.divide(picture.shape[1::-1], small.shape[::-1])
    return Features(points.astype(np.float32), descriptors)


def register(a: Features, b: Features, side: float) -> Registration | None:
    """Return how `a` lies on `b`, whose picture has this longer side, or None if they do not show the same ground."""
    if min(len(a.points), len(b.points)) < FEWEST:
        return None
    distances, nearest = cv2.batchDistance(a.descriptors, b.descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2)
    clear = np.flatnonzero(distances[:, 0] < RATIO * distances[:, 1])
    clear = clear[distances[clear, 0].argsort(kind="stable")]
    clear = clear[np.sort(np.unique(nearest[clear, 0], return_index=True)[1])]
    if len(clear) < FEWEST:
        return None
    first, second = a.points[clear], b.points[nearest[clear, 0]]
    # A similarity needs two good matches and cannot fold, so it finds the overlap, and a homography then fits that.
    rough, near = cv2.estimateAffinePartial2D(first, second, ransacReprojThreshold=PARALLAX * side, maxIters=500)
    if rough is None or near.sum() < FEWEST or not 0.25 < math.hypot(*rough[0, :2]) < 4:
        return None
    near = near[:, 0] > 0
    homography, _ = cv2.findHomography(first[near], second[near], cv2.USAC_FAST, TOLERANCE * side, maxIters=200)
    if homography is None:
        return None
    apart = np.hypot(*(warp(homography, first) - second).T) / side
    kept, on_plane = apart < PARALLAX, apart < TOLERANCE
    return Registration(homography, first[kept], second[kept], on_plane[kept]) if on_plane.sum() >= FEWEST else None
