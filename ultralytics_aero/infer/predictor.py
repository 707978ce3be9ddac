"""Prediction that keeps a frame's aspect ratio."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor
from ultralytics.engine.results import Results
from ultralytics.models.rtdetr import RTDETRPredictor
from ultralytics.utils import ops

from .. import arguments
from ..data import resize
from ..data.detections import write_submission
from .output import apply_queries, select


class AeroPredictor(RTDETRPredictor):
    """The host's RT-DETR predictor, with frames scaled and padded as in training."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)
        self.trained_queries: int | None = None

    def setup_source(self, *args: Any, **kwargs: Any) -> None:
        """Start a call. The predictor outlives it, so each call's `queries` starts from the checkpoint's count."""
        network = self.model.model if self.model.format == "pt" else None
        if network is not None:
            self.trained_queries = self.trained_queries or network.model[-1].num_queries
        apply_queries(network, self.args, self.trained_queries)
        super().setup_source(*args, **kwargs)

    def pre_transform(self, im: list[np.ndarray]) -> list[np.ndarray]:
        """Scale frames to `imgsz`, and pad them no more than the model and the batch need."""
        shapes = [resize.scaled_shape(image.shape, self.imgsz) for image in im]
        flexible = self.args.rect and (self.model.format == "pt" or self.model.dynamic)
        pad = resize.padding(tuple(map(resize.round_up, np.max(shapes, 0))) if flexible else self.imgsz)
        return [
            pad(image=image if image.shape[:2] == shape else cv2.resize(image, shape[::-1]))
            for image, shape in zip(im, shapes, strict=True)
        ]

    def postprocess(self, preds: Any, img: Tensor, orig_imgs: Any) -> list[Results]:
        """Return boxes in each frame's own pixels."""
        as_given = isinstance(orig_imgs, Tensor)  # a tensor goes to the network unchanged
        if as_given:
            orig_imgs = ops.convert_torch2numpy_batch(orig_imgs)[..., ::-1]
        results = []
        batch = preds[0] if isinstance(preds, list | tuple) else preds
        for rows, frame, path in zip(batch, orig_imgs, self.batch[0], strict=False):
            height, width = frame.shape[:2] if as_given else resize.scaled_shape(frame.shape, self.imgsz)
            boxes = select(rows, img.shape[2:], (height, width), self.args)
            gains = height / frame.shape[0], width / frame.shape[1]
            boxes[:, :4] = ops.scale_boxes(img.shape[2:], boxes[:, :4], frame.shape, (gains, (0, 0)))
            results.append(Results(frame, path=path, names=self.model.names, boxes=boxes))
            if getattr(self.args, "submission", False):
                write_submission(self.save_dir, Path(path), boxes.cpu().numpy())
        return results
