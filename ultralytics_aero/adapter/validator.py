"""Validation that keeps a frame's aspect ratio, and scores by the published protocols too."""

import json
import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from ultralytics.models.rtdetr import RTDETRValidator
from ultralytics.utils import LOGGER, NUM_THREADS, RANK, ops
from ultralytics.utils.torch_utils import smart_inference_mode, unwrap_model

from .. import arguments
from ..images import files as images
from ..infer import tiles
from ..infer.output import apply_queries, detections, in_pixels, pairs
from ..labels.detections import from_corners, write_submission
from ..labels.frames import Frame, Labels
from ..metrics.saved import PROTOCOLS, protocols_of
from ..metrics.score import FEWEST_LABELS
from ..runtime import backends, hardware
from .dataset import AeroDataset


class AeroValidator(RTDETRValidator):
    """The host's RT-DETR validator, with frames scaled and padded as in training."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)
        self.dtype = backends.precision(self.args)  # the host forgets `quantize=32` when it loads the model

    def __call__(self, trainer: Any = None, model: Any = None, **kwargs: Any) -> Any:
        before = torch.get_num_threads()
        self.threads = hardware.cpu_threads() if before in {1, NUM_THREADS} else before
        self.source = model or self.args.model
        with hardware.threads(before):
            return super().__call__(trainer, model, **kwargs)

    @smart_inference_mode(False)
    def get_model(self, model: Any, trainer: Any = None) -> Any:
        """Between epochs on a CPU, validate a fused copy of the averaged weights, as `predict` would run it."""
        network = super().get_model(model, trainer)
        if trainer and trainer.device.type == "cpu":
            network = deepcopy(network).float().fuse(verbose=False)
            backends.accelerate(network, torch.bfloat16 if unwrap_model(trainer.model).bf16 else torch.float32)
        return network

    def build_dataset(self, img_path: Any, mode: str = "val", batch: int | None = None) -> AeroDataset:
        return AeroDataset.build(self.args, self.data, img_path, batch, self.args.split or "val", self.args.rect)

    def init_metrics(self, model: Any) -> None:
        cap = self.args.max_det
        super().init_metrics(model)  # lifts `max_det` to the most crowded image
        self.network, self.tiler = model, tiles.Tiler.of(model, self.args)
        if self.tiler:
            self.args.max_det = sys.maxsize if self.training else cap
        self.found: dict[str, np.ndarray] = {}  # in each image's own pixels
        if not self.training:  # the host has loaded a model, and lowered the thread count
            torch.set_num_threads(self.threads if backends.in_pytorch(model) else 1)
            backends.prepare(model, self.source, self.dtype)
            apply_queries(model.model if model.format == "pt" else None, self.args, tiled=bool(self.tiler))

    def preprocess(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Return the host's batch, with its images in one pass where the host takes two and the network a third."""
        self.batch = super().preprocess(batch | {"img": batch["img"][:0]})
        layout = torch.channels_last if backends.in_pytorch(self.network) else torch.contiguous_format
        pixels = batch["img"].contiguous(memory_format=layout).to(self.device)
        self.batch["img"] = pixels.to(self.batch["img"].dtype).div_(255)
        return self.batch

    def postprocess(self, preds: Any) -> list[dict[str, Tensor]]:
        """Return boxes in the input's pixels, as the host's metrics expect."""
        output = []
        facts = (self.batch[key] for key in ("im_file", "ori_shape", "ratio_pad"))
        for rows, file, shape, (gains, _) in zip(detections(preds, not self.args.single_cls), *facts, strict=True):
            scaled = shape[0] * gains[0], shape[1] * gains[1]
            boxes = in_pixels(rows, self.batch["img"].shape[2:], scaled, self.args.conf)
            if self.tiler:  # the batch was the whole-frame pass
                scale = boxes.new_tensor([*gains[::-1], *gains[::-1], *[1] * (boxes.shape[1] - 4)])
                self.tiler.every_class = not self.args.single_cls
                frame = images.read(file, self.data["channels"])
                boxes = self.tiler(frame, boxes / scale, self._run_tiles).to(self.device) * scale
            boxes = pairs(boxes, self.args.conf, self.args.classes, None, 4 if self.tiler else 1)
            output.append({"bboxes": boxes[:, :4], "conf": boxes[:, 4], "cls": boxes[:, 5]})
        return output

    def _run_tiles(self, crops: list[np.ndarray], _: Any) -> Any:
        return self.network(backends.batch(self.network, crops))

    def update_metrics(self, preds: list[dict[str, Tensor]], batch: dict[str, Any]) -> None:
        super().update_metrics(preds, batch)
        if self.training:  # between epochs the host's figures are enough
            return
        for pred, file, shape, gains in zip(
            preds, batch["im_file"], batch["ori_shape"], batch["ratio_pad"], strict=True
        ):
            boxes = ops.scale_boxes(batch["img"].shape[2:], pred["bboxes"].clone(), shape, gains)
            self.found[file] = np.column_stack([boxes.cpu(), pred["conf"].cpu(), pred["cls"].cpu()])
            if getattr(self.args, "submission", False):
                write_submission(self.save_dir, Path(file), self.found[file])

    def gather_stats(self) -> None:
        super().gather_stats()
        if RANK != -1:
            shares: list[Any] = [None] * distributed.get_world_size()
            distributed.all_gather_object(shares, self.found)
            self.found = {file: rows for share in shares for file, rows in share.items()}

    def get_stats(self) -> dict[str, Any]:
        """Return the host's figures, with a fitness in which a class of a few labels cannot pick the best epoch."""
        stats, box = super().get_stats(), self.metrics.box
        if len(box.ap):
            trust = np.minimum(self.metrics.nt_per_class[box.ap_class_index] / FEWEST_LABELS, 1) ** 2
            stats["fitness"] = np.average(box.ap, weights=trust)
        return stats

    def print_results(self) -> None:
        """Print the host's table, then each protocol's. Those are also in `metrics.protocols` and `scores.json`."""
        super().print_results()
        if self.training:
            return
        data, split = Path(str(self.args.data)).name, self.args.split or "val"
        LOGGER.info(f"Above: Ultralytics protocol; {data}, {split} split")
        files = sorted(self.found)
        names = ["item"] if self.args.single_cls else list(self.data["names"].values())
        labels = Labels("YOLO", names, [self._as_scored(self.dataloader.dataset.frames[file]) for file in files])
        found = [from_corners(self.found[file]) for file in files]
        scores = {name: PROTOCOLS[name](labels, found, data, split) for name in protocols_of(labels)}
        for score in scores.values():
            LOGGER.info(f"\n{score}")
        self.metrics.protocols = scores
        (self.save_dir / "scores.json").write_text(json.dumps({k: s.as_dict() for k, s in scores.items()}, indent=2))

    def _as_scored(self, frame: Frame) -> Frame:
        """Apply `classes` and `single_cls` to the labels. VisDrone's protocol is not defined for either."""
        if self.args.classes is None and not self.args.single_cls:
            return frame
        kept = []
        for rows in frame.boxes, frame.ignored:
            rows = rows.copy() if self.args.classes is None else rows[np.isin(rows[:, 0], self.args.classes)]
            if self.args.single_cls:
                rows[:, 0] = rows[:, 0].clip(max=0)
            kept.append(rows)
        return replace(frame, boxes=kept[0], ignored=kept[1], visdrone_rows=None)
