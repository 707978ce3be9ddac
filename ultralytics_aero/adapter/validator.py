"""Validation that sees frames as `predict` does, and scores them as published figures are scored."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from ultralytics.models.rtdetr import RTDETRValidator
from ultralytics.utils import LOGGER
from ultralytics.utils.torch_utils import smart_inference_mode, unwrap_model

from .. import arguments
from ..images import files as images
from ..infer import output
from ..infer.detector import Detector, Found
from ..infer.network import Network
from ..metrics.score import FEWEST_LABELS
from ..runtime import backends, precision, threads
from .dataset import AeroDataset
from .patches import replaced
from .reporting import ReportingValidator


class AeroValidator(ReportingValidator, RTDETRValidator):
    """Ultralytics' RT-DETR validator, with frames scaled and padded as in training."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)
        if self.dataloader is None:  # a training run is not to fail at its very end
            arguments.refuse_augment(self.args)
        self.dtype = precision.on_cpu(self.args.quantize != 32)  # Ultralytics forgets `quantize=32` when it loads

    def __call__(self, trainer: Any = None, model: Any = None, **kwargs: Any) -> Any:
        self.source = model or self.args.model
        with threads.using():
            return super().__call__(trainer, model, **kwargs)

    @smart_inference_mode(False)
    def get_model(self, model: Any, trainer: Any = None) -> Any:
        """Between epochs on a CPU, validate a fused copy of the averaged weights, as `predict` would run it."""
        network = super().get_model(model, trainer)
        if trainer and trainer.device.type == "cpu":
            network = deepcopy(network).float().fuse(verbose=False)
            backends.accelerate(network, precision.on_cpu(unwrap_model(trainer.model).bf16))
        return network

    def build_dataset(self, img_path: Any, mode: str = "val", batch: int | None = None) -> AeroDataset:
        return AeroDataset.build(self.args, self.data, img_path, batch, self.args.split or "val", self.args.rect)

    def init_metrics(self, model: Any) -> None:
        # Ultralytics would lift the default `max_det` to the most crowded image, and warn of a cap that we lack.
        with replaced(self.args, max_det=arguments.cap(self.args) or np.iinfo(np.int32).max):
            super().init_metrics(model)
        size = np.broadcast_to(self.args.imgsz, 2).tolist()
        self.detector = Detector(Network(model), self.args, size, not (self.args.single_cls or self.args.agnostic_nms))
        self.tiles: list[int] = []  # of each image that took several
        if not self.training:  # between epochs the count stays fixed, since the loss reads every query
            threads.switch(backends.torch_threads(model))
            backends.prepare(model, self.source, self.dtype)
            self.detector.set_queries()

    def preprocess(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Return Ultralytics' batch, with its images in one pass where that takes two and the network a third."""
        self.batch = super().preprocess(batch | {"img": batch["img"][:0]})
        layout = torch.channels_last if backends.in_pytorch(self.detector.network.model) else torch.contiguous_format
        self.batch["img"] = batch["img"].to(self.device).to(self.batch["img"].dtype, memory_format=layout).div_(255)
        return self.batch

    def postprocess(self, preds: Any) -> list[dict[str, Tensor]]:
        """Return xyxy boxes in the input's pixels, as Ultralytics' metrics expect."""
        detector, results = self.detector, []
        facts = (self.batch[key] for key in ("im_file", "ori_shape", "ratio_pad"))
        for detections, file, shape, (gains, _) in zip(detector.detections(preds), *facts, strict=True):
            scaled = shape[0] * gains[0], shape[1] * gains[1]
            found = Found(detector.whole(detections, self.batch["img"].shape[2:], scaled, shape))
            if detector.may_tile(shape):
                found = detector.refine(images.read(file, self.data["channels"]), found.boxes)
                self.tiles += [found.tiles] * (found.tiles > 1)
            boxes = output.scaled(detector.pairs(found), shape, scaled).to(self.device)
            results.append({"bboxes": boxes[:, :4], "conf": boxes[:, 4], "cls": boxes[:, 5]})
        return results

    def get_stats(self) -> dict[str, Any]:
        """Return Ultralytics' figures, with a fitness in which a class of a few labels cannot pick the best epoch."""
        stats, box = super().get_stats(), self.metrics.box
        if len(box.ap):
            trust = np.minimum(self.metrics.nt_per_class[box.ap_class_index] / FEWEST_LABELS, 1) ** 2
            stats["fitness"] = np.average(box.ap, weights=trust)
        return stats

    def print_results(self) -> None:
        super().print_results()
        if self.tiles and not self.training:
            LOGGER.info(f"Tiled {len(self.tiles)} of {self.seen} images, in {sum(self.tiles)} tiles")
