"""One call's way from frames to boxes. Prediction and validation both go through it."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import arguments
from ..images import resize
from ..runtime import backends
from . import output, tiles
from .merging import View
from .network import Network
from .scale import FAINT, Scale

BATCH_PIXELS = 6 * 640 * 640  # of tiles at a time
LARGE = 1.5  # a frame up to this many times as long as those of training takes one pass
MOST_ZOOM = 2

Run = Callable[[Tensor, np.ndarray], Any]  # from a batch of tiles and their windows to the network's output


class Found(NamedTuple):
    """A frame's boxes above `conf`: xyxy in its own pixels, score, class, and each class's score if that is wanted."""

    boxes: Tensor
    tiles: int = 1
    zoom: float = 1.0  # of the tiles


class Detector:
    """Runs a network as one call's arguments ask."""

    def __init__(self, network: Network, args: Any, imgsz: Sequence[int], every_class: bool) -> None:
        self.network, self.args, self.imgsz, self.every_class = network, args, imgsz, every_class
        self.cap, self.tile = arguments.cap(args), tiles.side(args, network.tile)
        self.chooses_scale = not (self.tile or arguments.sets_scale(args))
        largest = network.size or ([self.tile] * 2 if self.tile else imgsz)
        self.limits = [min(side, self.tile or side) for side in largest]  # a tile's height and width
        trained = network.imgsz or max(imgsz)
        self.frame_side = network.frame_side or trained
        self.most_zoom = min(max(trained / self.frame_side, 1), MOST_ZOOM)  # small frames were enlarged in training
        self.scales: dict[Hashable, Scale] = {}

    def set_queries(self) -> None:
        """Prepare the head for this call. A `max_det` above its count lifts that, where one query gives one box."""
        least = 0 if self.tile or self.every_class else self.cap or 0
        self.network.set_queries(getattr(self.args, "queries", None), self.args.conf, least)

    def may_tile(self, shape: Sequence[int]) -> bool:
        """Say whether `refine` has anything to do for a frame of this shape."""
        large = max(shape[:2]) > LARGE * max(self.frame_side, max(self.imgsz) / self.most_zoom)
        return bool(self.tile) or (self.chooses_scale and large)

    def needs_whole(self, shape: Sequence[int]) -> bool:
        """Say whether a frame needs the whole-frame pass. One that fits a single tile does not."""
        return not self.tile or shape[0] > self.limits[0] or shape[1] > self.limits[1]

    def detections(self, result: Any) -> Tensor:
        """Return the (B, Q, 6 or more) detections in what the network gave."""
        found = output.detections(result, self.every_class)
        self.network.watch(found, self.cap)
        return found

    def whole(self, found: Tensor, padded: Sequence[int], scaled: Sequence[float], shape: Sequence[int]) -> Tensor:
        """Return one frame's `detections` in its own pixels. The network saw it `scaled`, in a `padded` input."""
        conf = min(self.args.conf, FAINT) if self.may_tile(shape) else self.args.conf
        return output.scaled(output.in_pixels(found, padded, scaled, conf), scaled, shape)

    def refine(self, frame: np.ndarray, whole: Tensor | None, video: Hashable = None, run: Run | None = None) -> Found:
        """Add tiles to the `whole` pass where the frame needs them. Frames of one `video` share their scale."""
        coarse = None if whole is None else whole.cpu().numpy()
        zoom = 1.0 if self.tile or coarse is None else self._zoom(frame, coarse, video)
        coarse = None if coarse is None else coarse[coarse[:, 4] > self.args.conf]
        if zoom is None:
            return Found(torch.from_numpy(coarse))
        picture = resize.zoomed(frame, zoom)
        if coarse is not None:
            coarse[:, :4] *= zoom
        look = partial(self._look, conf=self.args.conf, run=run)
        boxes, count = tiles.detect(picture, coarse, self.limits, not self.network.size, look)
        return Found(output.scaled(torch.from_numpy(boxes), picture.shape, frame.shape), count, zoom)

    def objects(self, found: Found) -> Tensor:
        """Return one box for each object."""
        return output.objects(found.boxes, self.args.classes, self.cap)

    def pairs(self, found: Found) -> Tensor:
        """Return the boxes that are scored, where one may come under several classes."""
        return output.pairs(found.boxes, self.args.conf, self.args.classes, self.cap, found.tiles)

    def _zoom(self, frame: np.ndarray, whole: np.ndarray, video: Hashable) -> float | None:
        shape = resize.scaled_shape(frame.shape, self.limits)
        window = [max(side, limit // 2) for side, limit in zip(shape, self.limits, strict=True)]
        scale = Scale(max(shape) / max(frame.shape[:2]), self.most_zoom, window, self.network.object_side)
        if video is not None:
            scale = self.scales.setdefault((video, frame.shape, *self.limits), scale)
        return scale.choose(View(np.array([0, 0, *frame.shape[1::-1]]), whole), partial(self._probe, frame))

    def _probe(self, frame: np.ndarray, windows: np.ndarray, zoom: float) -> list[View]:
        crops = [resize.zoomed(frame[top:bottom, left:right], zoom) for left, top, right, bottom in windows]
        return self._views(crops, windows, FAINT, None)

    def _look(self, picture: np.ndarray, windows: np.ndarray, conf: float, run: Run | None) -> list[View]:
        return self._views(
            [picture[top:bottom, left:right] for left, top, right, bottom in windows], windows, conf, run
        )

    def _views(self, crops: list[np.ndarray], windows: np.ndarray, conf: float, run: Run | None) -> list[View]:
        """Run the network on equally large pictures of `windows`, in batches."""
        shape, model = crops[0].shape[:2], self.network.model
        padded = tuple(self.network.size or map(resize.round_up, shape))
        count = math.ceil(len(crops) / math.ceil(len(crops) / max(1, BATCH_PIXELS // math.prod(padded))))
        views = []
        for start in range(0, len(crops), count):
            part = windows[start : start + count]
            batch = backends.batch(model, [resize.pad(crop, padded) for crop in crops[start : start + count]])
            for window, found in zip(
                part, self.detections(run(batch, part) if run else model(batch)).cpu(), strict=True
            ):
                boxes = output.in_pixels(found, padded, shape, conf)
                xyxy = output.scaled(boxes, shape, (window[2:] - window[:2])[::-1].tolist()).numpy()
                xyxy[:, :4] += np.tile(window[:2], 2)
                views.append(View(window, xyxy))
        return views
