"""The training loss of our head."""

import os
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.ops import xywh2xyxy
from ultralytics.utils.tal import TaskAlignedAssigner

from .geometry import frame_size
from .head import Predictions

X = os.environ.get("X", "").split(",")
GAMMA = 1.5  # exponent of the matchability loss
DENSE_CELLS = 5  # cells that learn each object in the dense loss

Matches = tuple[Tensor, Tensor, Tensor]  # for each match: the stage, the query and the label


def box_errors(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Return the GIoU loss and the distance of broadcastable boxes, both relative to the object's size.

    The host's L1 is relative to the frame, where a tiny object's errors all but vanish. The logarithm keeps a
    far-away match from dominating.
    """
    giou = 1 - bbox_iou(boxes, truth, GIoU=True).squeeze(-1)
    side = truth[..., 2:].prod(-1, keepdim=True).sqrt().clamp(min=4)
    return 2 * giou, ((boxes - truth).abs() / side).log1p().sum(-1)


@torch.no_grad()
def match(boxes: Tensor, logits: Tensor, truth: Tensor, labels: dict[str, Any]) -> Matches:
    """Pair labels and (stages, B, Q) queries one to one at the least cost, with one transfer from the device."""
    images = labels["batch_idx"]
    score = logits[:, images, :, labels["cls"]]  # (labels, stages, Q)
    p = score.sigmoid()
    focal = 0.25 * (1 - p).square() * F.softplus(-score) - 0.75 * p.square() * F.softplus(score)
    giou, distance = box_errors(boxes.transpose(0, 1)[images], truth[:, None, None])
    cost = (2 * focal + giou + distance).nan_to_num(1e6, 1e6, 1e6).cpu().numpy()

    found, start = [], 0
    for count in labels["gt_groups"]:
        for stage in range(len(boxes)):
            label, query = linear_sum_assignment(cost[start : start + count, stage])
            found.append(np.stack([np.full_like(query, stage), query, label + start]))
        start += count
    stages, queries, matched = torch.from_numpy(np.concatenate(found, 1)).to(boxes.device)
    return stages, queries, matched


class AeroLoss:
    """Set losses on the proposals, every decoder layer and the denoising queries, plus a dense loss on all cells."""

    def __init__(self, nc: int, box: float = 1.0, cls: float = 1.0, class_weights: Tensor | None = None) -> None:
        self.gains = {"giou_loss": box, "cls_loss": cls, "l1_loss": box}
        self.class_weights = 1.0 if class_weights is None else class_weights
        self.assigner = TaskAlignedAssigner(DENSE_CELLS, nc, alpha=0.5, beta=6.0)

    def __call__(self, out: Predictions, labels: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the total, and the last layer's three terms for the progress bar."""
        truth = labels["bboxes"] * frame_size(out.anchors)
        noised = out.boxes.shape[2] - out.proposal_boxes.shape[1]
        boxes = torch.cat([out.proposal_boxes[None], out.boxes[:, :, noised:]])
        logits = torch.cat([out.proposal_logits[None], out.logits[:, :, noised:]])
        terms = self._set_loss(boxes, logits, truth, labels, match(boxes, logits, truth, labels))
        total = terms.sum(1)
        if out.denoising:
            known = _denoising_matches(out.denoising, len(out.boxes), boxes.device)
            total += self._set_loss(out.boxes[:, :, :noised], out.logits[:, :, :noised], truth, labels, known).sum(1)
        if out.dense:
            total += self._dense_loss(*out.dense, out.anchors, truth, labels)
        gains = total.new_tensor(list(self.gains.values()))
        return (total * gains).sum(), dict(zip(self.gains, terms[:, -1].detach() * gains, strict=True))

    def _set_loss(self, boxes: Tensor, logits: Tensor, truth: Tensor, labels: dict[str, Any], pairs: Matches) -> Tensor:
        """Return the GIoU, class and distance terms of each stage, per match: (3, stages)."""
        stage, query, label = pairs
        where = (stage, labels["batch_idx"][label], query)
        found, wanted = boxes[where], truth[label]
        # Matchability loss (DEIM): a match aims at its IoU, and easy background hardly counts.
        target, weight = torch.zeros_like(logits), logits.detach().sigmoid().pow(GAMMA)
        positive = (*where, labels["cls"][label])
        target[positive] = bbox_iou(found.detach(), wanted)[:, 0].clamp(min=0).pow(1.0 if "g1" in X else GAMMA)
        weight[positive] = 1.0
        classes = F.binary_cross_entropy_with_logits(logits, target, weight * self.class_weights, reduction="none")
        giou, distance = (logits.new_zeros(len(logits)).index_add(0, stage, e) for e in box_errors(found, wanted))
        return torch.stack([giou, classes.sum((1, 2, 3)), distance]) / max(len(label) / len(logits), 1)

    def _dense_loss(
        self, boxes: Tensor, logits: Tensor, anchors: Tensor, truth: Tensor, labels: dict[str, Any]
    ) -> Tensor:
        """Teach several cells per object, as YOLO does, so that an object with no proposal yet is still learnt."""
        rows = torch.cat([labels["cls"][:, None], xywh2xyxy(truth), torch.ones_like(truth[:, :1])], 1)
        padded = (t.contiguous() for t in pad_sequence(list(rows.split(labels["gt_groups"])), True).split([1, 4, 1], 2))
        _, wanted, target, chosen, _ = self.assigner(
            logits.detach().sigmoid(), xywh2xyxy(boxes.detach()), anchors[:, :2], *padded
        )
        classes = F.binary_cross_entropy_with_logits(logits, target, reduction="none") * self.class_weights
        low, high = wanted[chosen].chunk(2, -1)
        giou, distance = box_errors(boxes[chosen], torch.cat([(low + high) / 2, high - low], -1))
        weight = target[chosen].sum(-1)
        return torch.stack([giou @ weight, classes.sum(), distance @ weight]) / weight.sum().clamp(min=1)


def _denoising_matches(record: dict[str, Any], stages: int, device: torch.device) -> Matches:
    """Every layer rebuilds the label that a denoising query was made from."""
    query = torch.cat(record["dn_pos_idx"])
    label = torch.cat([index.repeat(record["dn_num_group"]) for index in record["dn_gt_idx"]])
    stage = torch.arange(stages).repeat_interleave(len(query))
    stage, query, label = torch.stack([stage, query.repeat(stages), label.repeat(stages)]).to(device)
    return stage, query, label
