"""Prediction that keeps a frame's aspect ratio."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from ultralytics.engine.results import Results
from ultralytics.models.rtdetr import RTDETRPredictor
from ultralytics.utils import ops

from .. import arguments, hardware
from ..data import resize
from ..data.detections import write_submission
from . import runtime
from .output import apply_queries, select


class AeroPredictor(RTDETRPredictor):
    """The host's RT-DETR predictor, with frames scaled and padded as in training."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)
        self.trained_queries: int | None = None

    def setup_model(self, model: Any, verbose: bool = True) -> None:
        """Load a private copy of the model, so nothing done to it for speed reaches the user's."""
        before = torch.get_num_threads()
        super().setup_model(model, verbose)
        if before > 1:  # the host has replaced the user's count with its own. One is what importing it leaves
            torch.set_num_threads(before)
        runtime.prepare(self.model, model or self.args.model, runtime.precision(self.args))

    def setup_source(self, *args: Any, **kwargs: Any) -> None:
        """Start a call. The predictor outlives it, so each call's `queries` starts from the checkpoint's count."""
        network = self.model.model if self.model.format == "pt" else None
        if network is not None:
            self.trained_queries = self.trained_queries or network.model[-1].num_queries
        apply_queries(network, self.args, self.trained_queries)
        super().setup_source(*args, **kwargs)

    def pre_transform(self, im: list[np.ndarray]) -> list[np.ndarray]:
        """Scale frames to `imgsz`, and pad them no more than the model and the batch need."""
        return resize.fit(im, self.imgsz, self.args.rect and (self.model.format == "pt" or self.model.dynamic))

    def preprocess(self, im: Tensor | list[np.ndarray]) -> Tensor:
        """Return the host's batch in fewer passes, and channels-last for PyTorch."""
        if isinstance(im, Tensor):
            return super().preprocess(im)
        with hardware.threads(runtime.threads(self.model)):
            batch = resize.to_input(self.pre_transform(im), self.model.format == "pt").to(self.device)
            return batch.to(torch.half if self.model.fp16 else torch.float).div_(255)

    def inference(self, im: Tensor, *args: Any, **kwargs: Any) -> Any:
        with hardware.threads(runtime.threads(self.model)):
            return super().inference(im, *args, **kwargs)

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
