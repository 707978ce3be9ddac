"""Prediction that keeps a frame's aspect ratio, and as much of its resolution as the objects need."""

from collections.abc import Hashable, Iterator
from contextlib import closing
from copy import copy
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from torch import Tensor
from torchvision.ops import nms
from ultralytics.engine.results import Results
from ultralytics.models.rtdetr import RTDETRPredictor
from ultralytics.utils import ops

from .. import arguments
from ..images import resize
from ..infer import output
from ..infer.detector import Detector, Found
from ..infer.network import Network
from ..runtime import backends, precision, threads
from . import sources
from .results import AeroResults
from .saving import SavingPredictor


class AeroPredictor(SavingPredictor, RTDETRPredictor):
    """Ultralytics' RT-DETR predictor, with frames read, scaled and padded as in training.

    A predictor holds the state of one call. A call that finds it busy runs on a `fork`, which shares the loaded model.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)
        self.busy = Lock()
        self.found: list[Found] = []  # of the last batch
        self.tracked_scales: dict[Hashable, Any] = {}

    @property
    def views(self) -> list[int]:
        """The number of tiles that each frame of the last batch took, which is 1 for a single pass."""
        return [found.tiles for found in self.found]

    def fork(self) -> "AeroPredictor":
        """Return a predictor for another call at the same time."""
        twin = copy(self)
        twin.args, twin.busy, twin._lock = copy(self.args), Lock(), Lock()
        for name in "postprocess", "_orig_postprocess":  # a tracker's hook, which leads back to this predictor
            twin.__dict__.pop(name, None)
        return twin

    def stream_inference(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        """Claim the predictor now, although the call starts only when its first result is asked for."""
        if not self.busy.acquire(blocking=False):
            return self.fork().stream_inference(*args, **kwargs)
        return self._then_release(super().stream_inference(*args, **kwargs))

    def _then_release(self, results: Any) -> Iterator[Any]:
        try:
            arguments.refuse_augment(self.args)
            with closing(results):
                yield from results
        finally:
            self.busy.release()

    def setup_model(self, model: Any, verbose: bool = True) -> None:
        """Load a private copy of the model, so nothing done to it for speed reaches the user's."""
        with threads.using():
            super().setup_model(model, verbose)
            backends.prepare(self.model, model or self.args.model, precision.on_cpu(self.args.quantize != 32))
        self.network = Network(self.model)

    def setup_source(self, source: Any, *args: Any, **kwargs: Any) -> None:
        """Start a call."""
        super().setup_source(sources.load(source, self.args, self.model.channels), *args, **kwargs)
        self.imgsz: list[int] = self.network.size or self.imgsz
        scored = any(getattr(self.args, name, False) for name in ("multi_label", "submission"))
        self.detector = Detector(self.network, self.args, self.imgsz, scored and not self.args.agnostic_nms)

    def run_callbacks(self, event: str) -> None:
        """Keep a video's scale for as long as its trackers, which `persist=True` carries from call to call."""
        trackers = getattr(self, "trackers", None)
        super().run_callbacks(event)
        if event == "on_predict_start" and self.args.mode == "track":
            if getattr(self, "trackers", None) is not trackers:
                self.tracked_scales = {}
            self.detector.scales = self.tracked_scales

    def pre_transform(self, im: list[np.ndarray]) -> list[np.ndarray]:
        """Scale frames to `imgsz`, and pad them no more than the model and the batch need."""
        return resize.fit(im, self.imgsz, self.args.rect and not self.network.size)

    def preprocess(self, im: Tensor | list[np.ndarray]) -> Tensor:
        """Return Ultralytics' batch in fewer passes."""
        return super().preprocess(im) if isinstance(im, Tensor) else backends.batch(self.model, self.pre_transform(im))

    def inference(self, im: Tensor, *args: Any, **kwargs: Any) -> Any:
        """Return what was `Found` in each frame."""
        detector, frames = self.detector, self.batch[1]
        with self.network.lock, backends.running(self.model):
            detector.set_queries()
            if self.args.embed:
                return super().inference(im, *args, **kwargs)
            whole: Any = [None] * len(im)
            if isinstance(frames, Tensor) or any(detector.needs_whole(frame.shape) for frame in frames):
                whole = detector.detections(super().inference(im, *args, **kwargs))
            return [self._find(i, found, im.shape[2:]) for i, found in enumerate(whole)]

    def _find(self, i: int, found: Tensor | None, padded: tuple[int, ...]) -> Found:
        path, frame = self.batch[0][i], self.batch[1][i]
        if found is not None:
            if isinstance(frame, Tensor):  # a tensor goes to the network unchanged
                return Found(output.in_pixels(found, padded, padded, self.args.conf))
            found = self.detector.whole(found, padded, resize.scaled_shape(frame.shape, self.imgsz), frame.shape)
            if not self.detector.may_tile(frame.shape):
                return Found(found)
        video = path if self.dataset.mode != "image" else "frames" if self.args.mode == "track" else None
        return self.detector.refine(frame, found, video, partial(self._explain, path) if self.args.visualize else None)

    def _explain(self, path: str, tiles: Tensor, windows: np.ndarray) -> Any:
        from ultralytics.utils.plotting import class_activation_map

        names = [f"{Path(path).stem}_{left}_{top}.jpg" for left, top, *_ in windows]
        return class_activation_map(
            self.model, tiles, names, self.save_dir, conf=self.args.conf, classes=self.args.classes
        )

    def postprocess(self, preds: list[Found], img: Tensor, orig_imgs: Any) -> list[Results]:
        """Wrap each frame's boxes."""
        if isinstance(orig_imgs, Tensor):
            orig_imgs = ops.convert_torch2numpy_batch(orig_imgs)[..., ::-1]
        self.found, results = preds, []
        select = self.detector.pairs if getattr(self.args, "multi_label", False) else self.detector.objects
        for i, (found, frame, path) in enumerate(zip(preds, orig_imgs, self.batch[0], strict=True)):
            boxes = select(found).to(self.device)
            if self.args.mode == "track":  # a tracker would give a faint second box on an object an id of its own
                boxes = boxes[nms(boxes[:, :4], boxes[:, 4], self.args.iou)]
            results.append(AeroResults(frame, path=path, names=self.model.names, boxes=boxes))
            if getattr(self.args, "submission", False):
                self.submit(i, self.detector.pairs(found))
        return results

    def write_results(self, i: int, *args: Any, **kwargs: Any) -> str:
        """Add the tiles to a frame's line in the log."""
        line, found = super().write_results(i, *args, **kwargs), self.found[i]
        return f"{line} ({found.tiles} tiles at {found.zoom:.0%} of full size)" if found.tiles > 1 else line
