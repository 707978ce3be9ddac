"""Choose where the next training window lies, without decoding a whole frame for each."""

import random
from collections.abc import Callable

import numpy as np

ON_OBJECT = 0.75  # the share of windows that are placed around an object
BALANCE = 0.5  # an object is drawn by its class's number of labels to minus this power
DECODED_SHARE = 1.5  # pixels decoded, on average, for each pixel of a window


class FramePool:
    """The frames decoded last, up to a number of bytes. Windows are cut from these, and new frames flow through."""

    def __init__(self, classes: list[np.ndarray], decode: Callable[[int], np.ndarray], room: float, fits: bool) -> None:
        """Take each frame's classes, and whether all frames together fit in `room` bytes."""
        counts = np.bincount(np.concatenate(classes))
        self.odds = [(counts[own] ** -BALANCE).cumsum() for own in classes]
        self.totals = np.array([odds[-1] if len(odds) else 0.0 for odds in self.odds])
        self.decode, self.room, self.fits = decode, room, fits
        self.frames: dict[int, np.ndarray] = {}
        self.bytes, self.full = 0, False

    def reset(self) -> None:
        """Forget whatever could change which windows are drawn."""
        if not self.fits:
            self.frames, self.bytes, self.full = {}, 0, False

    def get(self, index: int) -> np.ndarray:
        """Return a frame, which the caller must not change."""
        if index not in self.frames:
            self.frames[index] = self.decode(index)
            self.bytes += self.frames[index].nbytes
            while not self.fits and self.bytes > self.room and len(self.frames) > 1:
                self.bytes -= self.frames.pop(next(iter(self.frames))).nbytes
                self.full = True
        return self.frames[index]

    def draw(self, index: int, windows: float) -> tuple[int, int | None]:
        """Return a frame and, more often than not, one of its objects, rare classes first.

        Args:
            index: the frame whose turn it is. It joins the pool as often as `DECODED_SHARE` allows.
            windows: that frame's area, in windows.
        """
        if self.fits:
            candidates = np.arange(len(self.totals))
        else:
            if not self.full or random.random() < DECODED_SHARE / windows:
                self.get(index)
            candidates = np.fromiter(self.frames, int)
        odds = self.totals[candidates].cumsum()
        if not odds[-1] or random.random() >= ON_OBJECT:
            return int(random.choice(candidates)), None
        frame = int(candidates[odds.searchsorted(random.random() * odds[-1], "right")])
        return frame, int(self.odds[frame].searchsorted(random.random() * self.totals[frame]))
