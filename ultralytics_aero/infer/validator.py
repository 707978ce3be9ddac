"""Validation that keeps a frame's aspect ratio."""

from typing import Any

from torch import Tensor
from ultralytics.models.rtdetr import RTDETRValidator

from .. import arguments
from ..data.dataset import AeroDataset
from .detections import apply_queries, select


class AeroValidator(RTDETRValidator):
    """The host's RT-DETR validator, with frames scaled and padded as in training."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)

    def build_dataset(self, img_path: Any, mode: str = "val", batch: int | None = None) -> AeroDataset:
        return AeroDataset.build(self.args, self.data, img_path, batch, self.args.split or "val", self.args.rect)

    def init_metrics(self, model: Any) -> None:
        super().init_metrics(model)  # lifts `max_det` to the most crowded image
        if not self.training:
            apply_queries(model.model if model.format == "pt" else None, self.args)

    def preprocess(self, batch: dict[str, Any]) -> dict[str, Any]:
        self.batch = super().preprocess(batch)
        return self.batch

    def postprocess(self, preds: Any) -> list[dict[str, Tensor]]:
        """Return boxes in the input's pixels, as the host's metrics expect."""
        output = []
        batch = preds[0] if isinstance(preds, list | tuple) else preds
        for rows, shape, (gains, _) in zip(batch, self.batch["ori_shape"], self.batch["ratio_pad"], strict=True):
            boxes = select(rows, self.batch["img"].shape[2:], (shape[0] * gains[0], shape[1] * gains[1]), self.args)
            output.append({"bboxes": boxes[:, :4], "conf": boxes[:, 4], "cls": boxes[:, 5]})
        return output
