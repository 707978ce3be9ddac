"""Prediction that keeps a frame's aspect ratio, and its resolution too where tiles are asked for."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import nms
from ultralytics.engine.results import Results
from ultralytics.models.rtdetr import RTDETRPredictor
from ultralytics.utils import ops
from ultralytics.utils.plotting import class_activation_map

from .. import arguments
from ..images import resize
from ..infer import tiles
from ..infer.output import apply_queries, detections, in_pixels, objects
from ..labels.detections import write_submission
from ..runtime import backends, hardware
from . import sources


class AeroPredictor(RTDETRPredictor):
    """The host's RT-DETR predictor, with frames read, scaled and padded as in training."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)
        self.trained_queries: int | None = None
        self.tiler: tiles.Tiler | None = None

    def setup_model(self, model: Any, verbose: bool = True) -> None:
        """Load a private copy of the model, so nothing done to it for speed reaches the user's."""
        before = torch.get_num_threads()
        super().setup_model(model, verbose)
        if before > 1:  # the host has replaced the user's count with its own. One is what importing it leaves
            torch.set_num_threads(before)
        backends.prepare(self.model, model or self.args.model, backends.precision(self.args))

    def setup_source(self, source: Any, *args: Any, **kwargs: Any) -> None:
        """Start a call. The predictor outlives it, so each call's `queries` starts from the checkpoint's count."""
        super().setup_source(sources.load(source, self.args, self.model.channels), *args, **kwargs)
        self.tiler = None if self.source_type.tensor else tiles.Tiler.of(self.model, self.args)
        network = self.model.model if self.model.format == "pt" else None
        if network is not None:
            self.trained_queries = self.trained_queries or network.model[-1].num_queries
        apply_queries(network, self.args, self.trained_queries, tiled=bool(self.tiler))

    def pre_transform(self, im: list[np.ndarray]) -> list[np.ndarray]:
        """Scale frames to `imgsz`, and pad them no more than the model and the batch need."""
        return resize.fit(im, self.imgsz, self.args.rect and backends.takes_any_size(self.model))

    def preprocess(self, im: Tensor | list[np.ndarray]) -> Tensor:
        """Return the host's batch in fewer passes."""
        return super().preprocess(im) if isinstance(im, Tensor) else backends.batch(self.model, self.pre_transform(im))

    def inference(self, im: Tensor, *args: Any, **kwargs: Any) -> Any:
        """Return each frame's `left, top, right, bottom, score, class` rows, in its own pixels."""
        with hardware.threads(backends.threads(self.model)):
            if self.args.embed:
                return super().inference(im, *args, **kwargs)
            paths, frames, _ = self.batch
            found: list[Any] = [None] * len(im)
            if not self.tiler or any(map(self.tiler.splits, frames)):
                output = detections(super().inference(im, *args, **kwargs))
                found = [self._on_frame(rows, im, frame) for rows, frame in zip(output, frames, strict=True)]
            if self.tiler:
                found = [
                    self.tiler(frame, whole, partial(self._run_tiles, Path(path))).to(self.device)
                    for path, frame, whole in zip(paths, frames, found, strict=True)
                ]
            return [objects(boxes, self.args.classes, self.args.max_det) for boxes in found]

    def _on_frame(self, rows: Tensor, im: Tensor, frame: Any) -> Tensor:
        if isinstance(frame, Tensor):  # a tensor goes to the network unchanged
            return in_pixels(rows, im.shape[2:], im.shape[2:], self.args.conf)
        height, width = resize.scaled_shape(frame.shape, self.imgsz)
        boxes = in_pixels(rows, im.shape[2:], (height, width), self.args.conf)
        gains = height / frame.shape[0], width / frame.shape[1]
        boxes[:, :4] = ops.scale_boxes(im.shape[2:], boxes[:, :4], frame.shape, (gains, (0, 0)))
        return boxes

    def _run_tiles(self, path: Path, crops: list[np.ndarray], windows: np.ndarray) -> Any:
        batch = backends.batch(self.model, crops)
        if not self.args.visualize:
            return self.model(batch)
        names = [f"{path.stem}_{left}_{top}.jpg" for left, top, *_ in windows]
        return class_activation_map(
            self.model, batch, names, self.save_dir, conf=self.args.conf, classes=self.args.classes
        )

    def postprocess(self, preds: list[Tensor], img: Tensor, orig_imgs: Any) -> list[Results]:
        """Wrap each frame's rows."""
        if isinstance(orig_imgs, Tensor):
            orig_imgs = ops.convert_torch2numpy_batch(orig_imgs)[..., ::-1]
        results = []
        for boxes, frame, path in zip(preds, orig_imgs, self.batch[0], strict=True):
            if self.args.mode == "track":  # a tracker would give a faint second box on an object an id of its own
                boxes = boxes[nms(boxes[:, :4], boxes[:, 4], self.args.iou)]
            results.append(Results(frame, path=path, names=self.model.names, boxes=boxes))
            if getattr(self.args, "submission", False):
                write_submission(self.save_dir, Path(path), boxes.cpu().numpy())
        return results
