"""Follow objects through a video. The camera's own motion is measured first, so a still object needs no prediction."""

from collections.abc import Sequence

import cv2
import numpy as np

from . import features
from .matching import assign, unlike
from .sources import at_edge

FLOW_SIDE, CORNERS = 480, 150
REACH, SLIP, WIDEST = 0.7, 0.004, 2.0  # shares of a box and of the frame, and what both grow to for a lost object
PATIENCE, FORGOTTEN = 0.5, 10.0  # seconds: for which a lost object keeps moving, and after which it is given up
STEADY = 0.25  # the weight of a new sighting in an object's speed and size
STALE = 0.2  # the cost of an object that has been lost for PATIENCE, so that one still in sight comes first
FEWEST, SHARE, SURE = 3, 0.5, 2.0  # an object is seen in so many frames, and in this share of its time or these seconds


class Motion:
    """The homography from each frame to the next, by optical flow."""

    def __init__(self) -> None:
        self.frame = np.zeros((0, 0), np.uint8)

    def step(self, picture: np.ndarray) -> np.ndarray:
        """Take the next frame."""
        before, frame = self.frame, features.grey(features.shrunk(picture, FLOW_SIDE))
        self.frame, homography = frame, None
        if before.shape == frame.shape:
            homography = _flow(before, frame)
            if homography is None:  # the jump was too long for flow
                found = features.register(features.find(before), features.find(frame), FLOW_SIDE)
                homography = found.homography if found else None
        scale = np.diag([*np.divide(picture.shape[1::-1], frame.shape[::-1]), 1])
        return np.eye(3) if homography is None else scale @ homography @ np.linalg.inv(scale)


def _flow(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    corners = cv2.goodFeaturesToTrack(before, CORNERS, 0.005, max(before.shape) / 24)
    if corners is None or len(corners) < features.FEWEST:
        return None
    moved, status, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=(15, 15), maxLevel=3)
    if (found := status.ravel() > 0).sum() < features.FEWEST:
        return None
    homography, agree = cv2.findHomography(corners[found], moved[found], cv2.RANSAC, 1.0, maxIters=200)
    return homography if homography is not None and agree.sum() >= max(features.FEWEST, found.sum() / 3) else None


class Tracks:
    """The objects that are being followed, in the pixels of the last frame."""

    def __init__(self, size: Sequence[int], fps: float) -> None:
        self.size, self.fps = np.array(size), fps
        self.numbers, self.lost = np.zeros(0, int), np.zeros(0)  # lost for so many frames
        self.middles, self.speeds, self.traits = np.zeros((0, 2)), np.zeros((0, 2)), np.zeros((0, 4))
        self.seen, self.in_view = np.zeros(0, int), np.zeros(0, int)  # frames, for every number so far

    def step(self, boxes: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """Return the number of each box's track."""
        self.speeds[self.lost > PATIENCE * self.fps] = 0
        self.middles = features.warp(motion, self.middles + self.speeds)
        middles, sides = (boxes[:, :2] + boxes[:, 2:4]) / 2, boxes[:, 2:4] - boxes[:, :2]
        traits = np.column_stack([sides.max(1).clip(min=1), at_edge(boxes, self.size), boxes[:, 4:6]])
        i, j = self._pair(middles, traits)

        whole = (traits[j, 1:2] + self.traits[i, 1:2]) == 0  # the middle of a cut box moves as it comes into view
        self.speeds[i] += STEADY * whole * (middles[j] - self.middles[i]) / (self.lost[i, None] + 1)
        traits[j, 0] += (1 - STEADY) * whole[:, 0] * (self.traits[i, 0] - traits[j, 0])
        self.middles[i], self.traits[i], self.lost = middles[j], traits[j], self.lost + 1
        self.lost[i] = 0
        numbers = np.full(len(boxes), -1)
        numbers[j] = self.numbers[i]
        new = numbers < 0
        numbers[new] = len(self.seen) + np.arange(new.sum())

        kept = self.lost < FORGOTTEN * self.fps
        fresh = {"numbers": numbers, "lost": 0 * numbers, "middles": middles, "speeds": 0 * middles, "traits": traits}
        for name, values in fresh.items():
            setattr(self, name, np.concatenate([getattr(self, name)[kept], values[new]]))
        self.seen, self.in_view = (np.append(counts, 0 * numbers[new]) for counts in (self.seen, self.in_view))
        self.seen[numbers] += 1
        inside = ((self.middles > self.traits[:, :1] / 2) & (self.middles < self.size - self.traits[:, :1] / 2)).all(1)
        self.in_view[self.numbers[inside | (self.lost == 0)]] += 1
        return numbers

    def _pair(self, middles: np.ndarray, traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        waited = (self.lost[:, None] / (PATIENCE * self.fps)).clip(max=1)
        unknown = self.seen[self.numbers, None] < FEWEST  # its speed
        reach = REACH * np.maximum(self.traits[:, :1], traits[:, 0]) + SLIP * self.size.max()
        reach *= 1 + (WIDEST - 1) * np.maximum(waited / 2, unknown)
        costs = (np.abs((self.middles @ [1, 1j])[:, None] - middles @ [1, 1j]) / reach) ** 2
        i, j = np.nonzero(costs < 1)
        costs[i, j] += (unlike(self.traits[i], traits[j]) + STALE * np.maximum(waited, unknown)[i, 0]) * 0.7
        return assign(costs)[:2]

    def objects(self, frames: int) -> np.ndarray:
        """Say which tracks of a video of this length are objects. The others are the detector's flicker."""
        steady = (self.seen >= SHARE * self.in_view) | (self.seen >= SURE * self.fps)
        return steady & (self.seen >= min(FEWEST, frames))
