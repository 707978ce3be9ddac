"""What `val` adds to Ultralytics' table: the published protocols, submissions, and the confidence to predict with."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, distributed
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.utils import LOGGER, RANK, ops

from ..infer.output import LIKELY
from ..labels.detections import from_corners, submission_names, write_submission
from ..labels.frames import Frame, Labels
from ..metrics.saved import PROTOCOLS, protocols_of
from .confusion import CONFIDENCES, Outcomes
from .patches import replaced


class ReportingValidator(DetectionValidator):
    """Between epochs Ultralytics' figures are enough, so none of this costs training any time."""

    def init_metrics(self, model: Any) -> None:
        super().init_metrics(model)
        self.found: dict[str, np.ndarray] = {}  # xyxy, in each image's own pixels
        self.outcomes = Outcomes()
        if getattr(self.args, "submission", False):
            self.file_names = submission_names(self.dataloader.dataset.im_files)

    def update_metrics(self, preds: list[dict[str, Tensor]], batch: dict[str, Any]) -> None:
        with replaced(self.args, plots=False):  # the confusion matrix waits until its confidences are known
            super().update_metrics(preds, batch)
        if self.training:
            return
        for i, (pred, file) in enumerate(zip(preds, batch["im_file"], strict=True)):
            truth = self._prepare_batch(i, batch)
            objects = self.outcomes.add(pred, truth)
            if self.args.plots and self.args.visualize:
                self.confusion_matrix.process_batch(objects, self.outcomes.images[-1][1], max(self.args.conf, LIKELY))
                shown = self.args.show_labels, self.args.show_conf
                self.confusion_matrix.plot_matches(batch["img"][i], file, self.save_dir, *shown)
            xyxy = ops.scale_boxes(truth["imgsz"], pred["bboxes"].clone(), truth["ori_shape"], truth["ratio_pad"])
            self.found[file] = np.column_stack([xyxy.cpu(), pred["conf"].cpu(), pred["cls"].cpu()])
            if getattr(self.args, "submission", False):
                write_submission(self.save_dir, Path(file), self.found[file], self.file_names[file])

    def gather_stats(self) -> None:
        super().gather_stats()
        if RANK != -1:
            shares: list[Any] = [None] * distributed.get_world_size()
            distributed.all_gather_object(shares, (self.found, self.outcomes.images))
            self.found = {file: boxes for found, _ in shares for file, boxes in found.items()}
            self.outcomes.images = [image for _, images in shares for image in images]

    def finalize_metrics(self) -> None:
        """Put the recommended confidences in `metrics.conf` and `metrics.class_conf`, and draw the matrix at those."""
        if not self.training:
            self.metrics.conf, own = self.outcomes.confidences(self.match_predictions)
            self.metrics.class_conf = {self.names[kind]: conf for kind, conf in own.items()}
            asked = self.args.conf >= CONFIDENCES[0]
            least = [self.args.conf if asked else own.get(kind, self.metrics.conf) for kind in range(self.nc)]
            if self.args.plots:
                self.confusion_matrix = self.outcomes.matrix(self.names, least)
        with replaced(self.args, plots=self.args.plots and not self.training):
            super().finalize_metrics()

    def print_results(self) -> None:
        """Print Ultralytics' table, then each protocol's. Those are also in `metrics.protocols` and `scores.json`."""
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
        if self.metrics.box.map50:
            own = ", ".join(f"{name} {conf:.2f}" for name, conf in self.metrics.class_conf.items())
            LOGGER.info(
                f"\nFor the best F1, predict with conf={self.metrics.conf:.2f}" + f". By class: {own}" * bool(own)
            )

    def _as_scored(self, frame: Frame) -> Frame:
        """Apply `classes` and `single_cls` to the labels. VisDrone's protocol is not defined for either."""
        if self.args.classes is None and not self.args.single_cls:
            return frame
        kept = []
        for boxes in frame.boxes, frame.ignored:
            boxes = boxes.copy() if self.args.classes is None else boxes[np.isin(boxes[:, 0], self.args.classes)]
            if self.args.single_cls:
                boxes[:, 0] = boxes[:, 0].clip(max=0)
            kept.append(boxes)
        return replace(frame, boxes=kept[0], ignored=kept[1], visdrone_rows=None)
