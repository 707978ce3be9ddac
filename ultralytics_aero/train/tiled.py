"""Training samples for `tile=`: windows of frames at their own resolution, cut as they are needed."""

import random
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..images import files as images
from .crops import CropDataset

WHOLE_VIEW = 0.1  # the share of windows that teach the whole-frame pass its background
POOL_BYTES = 512 << 20  # for each loading process
DECODED_SHARE = 4  # pixels decoded, at most and on average, for each pixel of a window


class FramePool:
    """The frames decoded last. While a dataset does not fit, most windows come from these."""

    def __init__(self, fits: bool) -> None:
        self.frames: OrderedDict[int, np.ndarray] = OrderedDict()
        self.fits = fits

    def reset(self) -> None:
        """Forget whatever could change which windows are drawn."""
        if not self.fits:
            self.frames.clear()

    def get(self, index: int, decode: Callable[[int], np.ndarray]) -> np.ndarray:
        """Return a frame, which the caller must not change."""
        if index not in self.frames:
            self.frames[index] = decode(index)
            while len(self.frames) > 1 and sum(frame.nbytes for frame in self.frames.values()) > POOL_BYTES:
                self.frames.popitem(last=False)
        return self.frames[index]

    def substitute(self, index: int, windows: float) -> int:
        """Return `index`, or a frame at hand in place of one that has the area of this many `windows`."""
        if self.fits or not self.frames or index in self.frames or random.random() < DECODED_SHARE / windows:
            return index
        return random.choice(list(self.frames))


class TileDataset(CropDataset):
    """Windows as tiles will show them. Objects too large for a tile are taught as the whole-frame pass shows them."""

    at_full_size = False

    def view(self, hyp: Any) -> tuple[int, np.ndarray]:
        self.tile, self.shapes = hyp.tile, np.array([self.frames[file].size[::-1] for file in self.im_files])
        return self.tile, self.shapes

    def build_transforms(self, hyp: Any) -> Any:
        transforms = super().build_transforms(hyp)
        self.pool = FramePool(fits=self.shapes.prod(1).sum() * self.channels <= POOL_BYTES)
        self.extents = (self.boxes[:, 2:] * self.shapes[self.owners, ::-1]).max(1) / self.tile
        self.any_large = (self.extents > 0.5).any()
        return transforms

    def most_objects(self) -> int:
        """Return the most objects in a tile that is centred on one."""
        centres = (label["bboxes"][:, :2] * shape[::-1] for label, shape in zip(self.labels, self.shapes, strict=True))
        counts = (KDTree(c).query_ball_point(c, self.tile / 2, p=np.inf, return_length=True) for c in centres if len(c))
        return max((int(count.max()) for count in counts), default=0)

    def window(self, frame: int, drawn: int | None) -> dict[str, Any]:
        if drawn is None:
            whole = self.any_large and random.random() < WHOLE_VIEW
        else:  # from half a tile up both passes answer, and from a whole tile up only one can
            whole = self.extents[drawn] > random.choice((0.5, 1))
        if not whole and (other := self.pool.substitute(frame, self.shapes[frame].prod() / self.window_area)) != frame:
            frame, drawn = other, None if drawn is None else self._object_in(other)
        self.at_full_size = not whole
        return super().window(frame, drawn)

    def _object_in(self, frame: int) -> int | None:
        first, last = self.owners.searchsorted([frame, frame + 1])
        if first == last:
            return None
        return int(self.odds.searchsorted(random.uniform(self.odds[first - 1] if first else 0, self.odds[last - 1])))

    def load_image(self, i: int, *args: Any, **kwargs: Any) -> tuple[np.ndarray, Any, Any]:
        if not self.at_full_size:
            return super().load_image(i, *args, **kwargs)
        image = self.pool.get(i, lambda i: self.without_ignored(images.read(self.im_files[i], self.channels), i))
        return image, image.shape[:2], image.shape[:2]
