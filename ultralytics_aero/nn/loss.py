"""The training loss of our head."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from .head.geometry import overlaps
from .head.outputs import Dense, Predictions
from .head.targets import Targets, send

FOCUS = 1.5  # background counts by its score to this power
DENSE_CELLS = 5  # cells that learn each object in the dense loss

Matches = tuple[Tensor, Tensor, Tensor]  # for each match: the stage, the query and the label


def box_errors(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Return the GIoU loss and the distance of broadcastable boxes, both relative to the object's size.

    RT-DETR's L1 is relative to the frame, where a tiny object's errors all but vanish. The logarithm keeps a
    far-away match from dominating.
    """
    giou = 1 - overlaps(boxes, truth)[1]
    side = truth[..., 2:].prod(-1, keepdim=True).sqrt().clamp(min=4)
    return 2 * giou, ((boxes - truth).abs() / side).log1p().sum(-1)


@torch.no_grad()
def match(boxes: Tensor, logits: Tensor, targets: Targets) -> Matches:
    """Pair labels and (stages, B, Q) queries one to one at the least cost, with one transfer from the device."""
    images = targets.images
    score = logits[:, images, :, targets.classes]  # (labels, stages, Q)
    p = score.sigmoid()
    focal = 0.25 * (1 - p).square() * F.softplus(-score) - 0.75 * p.square() * F.softplus(score)
    giou, distance = box_errors(boxes.transpose(0, 1)[images], targets.boxes[:, None, None])
    cost = (2 * focal + giou + distance).nan_to_num(1e6, 1e6, 1e6).cpu().numpy()

    found, start = [], 0
    for count in targets.counts:
        for stage in range(len(boxes)):
            label, query = linear_sum_assignment(cost[start : start + count, stage])
            found.append(np.stack([np.full_like(query, stage), query, label + start]))
        start += count
    stages, queries, matched = send(np.concatenate(found, 1), boxes.device)
    return stages, queries, matched


class AeroLoss:
    """Set losses on the proposals, every decoder layer and the denoising queries, plus a dense loss."""

    def __init__(self, box: float = 1.0, cls: float = 1.0, class_weights: Tensor | None = None) -> None:
        self.gains = {"giou_loss": box, "cls_loss": cls, "l1_loss": box}
        self.class_weights = 1.0 if class_weights is None else class_weights
        self.shown: dict[str, Tensor] = {}

    def __call__(self, out: Predictions | Dense, targets: Targets) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the total and, for the progress bar, the last layer's three terms when the decoder last ran."""
        if isinstance(out, Dense):
            total = self._dense_loss(out, targets)
        else:
            decoded = out.decoded or targets
            # By their share of the batch, or the noise of a few images would drown the dense loss of all.
            total = self._decoder_loss(out, decoded) * (len(decoded.counts) / len(targets.counts))
            if out.dense:
                total += self._dense_loss(out.dense, targets)
        return torch.stack([gain * total[i] for i, gain in enumerate(self.gains.values())]).sum(), self.shown

    def _decoder_loss(self, out: Predictions, targets: Targets) -> Tensor:
        noised = out.boxes.shape[2] - out.proposal_boxes.shape[1]
        boxes = torch.cat([out.proposal_boxes[None], out.boxes[:, :, noised:]])
        logits = torch.cat([out.proposal_logits[None], out.logits[:, :, noised:]])
        terms = self._set_loss(boxes, logits, targets, match(boxes, logits, targets))
        self.shown = {name: gain * terms[i, -1].detach() for i, (name, gain) in enumerate(self.gains.items())}
        if not out.denoising:
            return terms.sum(1)
        slots, labels, layers = out.denoising.slots, out.denoising.labels, len(out.boxes)
        stages = torch.arange(layers, device=slots.device).repeat_interleave(len(slots))
        known = stages, slots.repeat(layers), labels.repeat(layers)
        return terms.sum(1) + self._set_loss(out.boxes[:, :, :noised], out.logits[:, :, :noised], targets, known).sum(1)

    def _set_loss(self, boxes: Tensor, logits: Tensor, targets: Targets, pairs: Matches) -> Tensor:
        """Return the GIoU, class and distance terms of each stage, per match: (3, stages)."""
        stage, query, label = pairs
        where = (stage, targets.images[label], query)
        found, wanted = boxes[where], targets.boxes[label]
        # DEIM's matchability loss, but a match aims at its IoU and not a power of it: tiny boxes have low IoUs.
        target, weight = torch.zeros_like(logits), logits.detach().sigmoid().pow(FOCUS)
        positive = (*where, targets.classes[label])
        target[positive] = overlaps(found.detach(), wanted)[0]
        weight[positive] = 1.0
        classes = F.binary_cross_entropy_with_logits(logits, target, weight * self.class_weights, reduction="none")
        giou, distance = (logits.new_zeros(len(logits)).index_add(0, stage, e) for e in box_errors(found, wanted))
        return torch.stack([giou, classes.sum((1, 2, 3)), distance]) / max(len(label) / len(logits), 1)

    def _dense_loss(self, dense: Dense, targets: Targets) -> Tensor:
        """Teach several cells per object, as YOLO does, so that an object with no proposal yet is still learnt.

        The cells are chosen by YOLO's task-aligned rule, from a fixed number of candidates, so no size is read back.
        """
        truth, (_, cells, classes) = targets.boxes[:, None], dense.logits.shape
        cell = targets.images[:, None] * cells + dense.cells
        entry = cell * classes + targets.classes[:, None]
        logits = dense.logits.flatten()
        with torch.no_grad():
            inside = ((dense.anchors[dense.cells, :2] - truth[..., :2]).abs() < truth[..., 2:].clamp(min=16) / 2).all(
                -1
            )
            iou = overlaps(dense.boxes, truth)[0].clamp(min=1e-3) * inside
            best = iou.new_zeros(len(logits) // classes).scatter_reduce(0, cell.flatten(), iou.flatten(), "amax")
            iou = iou * (iou == best[cell])  # a cell between two objects learns the one that it fits better
            fit = logits[entry].sigmoid().sqrt() * iou**6
            top = fit.topk(min(DENSE_CELLS, fit.shape[1])).values
            weight = fit * (fit >= top[:, -1:]) / top[:, :1].clamp(min=1e-30) * iou.amax(1, keepdim=True)
            target = torch.zeros_like(logits).scatter_reduce(0, entry.flatten(), weight.flatten(), "amax")
        wrong = F.binary_cross_entropy_with_logits(dense.logits, target.view_as(dense.logits), reduction="none")
        giou, distance = ((error * weight).sum() for error in box_errors(dense.boxes, truth))
        return torch.stack([giou, (wrong * self.class_weights).sum(), distance]) / weight.sum().clamp(min=1)
