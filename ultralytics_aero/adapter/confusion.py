"""The confidence to predict with, and the confusion matrix at that confidence."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from ultralytics.utils.metrics import ConfusionMatrix, box_iou

from ..infer.output import LIKELY
from ..metrics.score import FEWEST_LABELS

CONFIDENCES = np.arange(5, 96) / 100
AS_GOOD = 0.003  # of F1

Boxes = dict[str, Tensor]  # Ultralytics' `bboxes` (xyxy), `cls` and, for detections, `conf`


class Outcomes:
    """Each image's labels, and its detections with one box for each object, as `predict` gives them."""

    def __init__(self) -> None:
        self.images: list[tuple[Boxes, Boxes]] = []

    def add(self, scored: Boxes, labels: Boxes) -> Boxes:
        """Keep and return the best class of each of the `scored` boxes, which come by falling score."""
        found = {key: scored[key][scored["conf"] > CONFIDENCES[0]].cpu() for key in ("bboxes", "cls", "conf")}
        first = np.sort(np.unique(found["bboxes"].numpy(), axis=0, return_index=True)[1])
        found = {key: values[first] for key, values in found.items()}
        self.images.append((found, {key: labels[key].cpu() for key in ("bboxes", "cls")}))
        return found

    def confidences(self, match: Callable[[Tensor, Tensor, Tensor], Tensor]) -> tuple[float, dict[int, float]]:
        """Return the confidence with the best F1 at IoU 0.5, over all classes and for each that has enough labels."""
        hits = [
            match(found["cls"], truth["cls"], box_iou(truth["bboxes"], found["bboxes"]))[:, 0]
            if len(found["cls"]) and len(truth["cls"])
            else torch.zeros(len(found["cls"]), dtype=torch.bool)
            for found, truth in self.images
        ]
        right = torch.cat(hits).numpy()
        scores, classes = (torch.cat([found[key] for found, _ in self.images]).numpy() for key in ("conf", "cls"))
        counts = torch.cat([truth["cls"] for _, truth in self.images]).int().bincount().tolist()
        own = {
            kind: best_confidence(scores[classes == kind], right[classes == kind], count)
            for kind, count in enumerate(counts)
            if count >= FEWEST_LABELS and right[classes == kind].any()
        }
        return best_confidence(scores, right, sum(counts)), own

    def matrix(self, names: dict[int, str], confidences: list[float]) -> Any:
        """Return the confusion matrix of the boxes above their class's confidence."""
        matrix, least = ConfusionMatrix(names=names), torch.tensor(confidences)
        for found, truth in self.images:
            kept = found["conf"] > least[found["cls"].long()]
            matrix.process_batch({key: values[kept] for key, values in found.items()}, truth, conf=0.01)
        return matrix


def best_confidence(scores: np.ndarray, right: np.ndarray, labels: int) -> float:
    """Return the middle of the confidences at which F1 is about its best."""
    if not right.any():
        return LIKELY
    kept = scores > CONFIDENCES[:, None]
    f1 = 2 * (kept & right).sum(1) / (kept.sum(1) + labels)
    best = CONFIDENCES[f1 >= f1.max() - AS_GOOD]
    return float(best[len(best) // 2])
