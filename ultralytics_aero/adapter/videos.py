"""Read a video to its end, and tell a damaged one from one whose header only overstates its length."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ultralytics.utils import LOGGER

from ..errors import AeroError

COUNTED = {".avi", ".m4v", ".mov", ".mp4"}  # these list their frames. The others give a duration, perhaps the sound's
SLACK = 2  # frames
LONGEST_GAP = 10_000


class Video:
    """A video file, open within a `with` block."""

    def __init__(self, path: str) -> None:
        self.path, self.capture = path, cv2.VideoCapture(path)
        if not self.capture.isOpened():
            raise AeroError(f"{path}: cannot read this video")
        self.fps, self.count = self.capture.get(cv2.CAP_PROP_FPS), int(self.capture.get(cv2.CAP_PROP_FRAME_COUNT))
        self.read = self.lost = 0
        self.reached = 0.0  # the time of the last frame, in frames

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: Any) -> None:
        self.capture.release()

    def frames(self, stride: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield every `stride`th frame with its number from 1, going on after those that cannot be decoded."""
        gap = 0
        while gap <= min(max(self.count - self.read - self.lost, 0), LONGEST_GAP):
            if not self.capture.grab():
                gap += 1
                continue
            self.read, self.lost, gap = self.read + 1, self.lost + gap, 0
            self.reached = self.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 * self.fps + 1
            number = self.read + self.lost
            if number % stride == 0 and (frame := self.capture.retrieve()[1]) is not None:
                yield number, frame

    def check(self) -> None:
        """After `frames`, raise `AeroError` if some were lost.

        A video with a variable rate has fewer frames than its header implies but reaches its end, and one that was
        trimmed without encoding it again holds frames that are not to be shown.
        """
        if not self.read:
            raise AeroError(f"{self.path}: cannot read this video")
        if not self.lost and (max(self.read, self.reached) >= self.count - SLACK or packets(self.path) >= self.count):
            return
        shortfall = f"only {self.read} of its {self.count} frames could be read"
        if self.lost or Path(self.path).suffix.lower() in COUNTED:
            raise AeroError(f"{self.path}: this video is damaged or cut short, and {shortfall}")
        LOGGER.warning(f"{self.path}: this video may be cut short, as {shortfall}")


def packets(path: str | Path) -> int:
    """Return how many frames a file holds, without decoding them."""
    capture = cv2.VideoCapture(str(path))
    capture.set(cv2.CAP_PROP_FORMAT, -1)
    count = sum(iter(capture.grab, False))
    capture.release()
    return count
