from math import log

import numpy as np
import pytest
import torch

from ultralytics_aero.nn.head.outputs import Dense, Predictions
from ultralytics_aero.nn.head.targets import Targets
from ultralytics_aero.nn.loss import AeroLoss, match


def labels(boxes, classes, counts):
    images = torch.tensor(np.repeat(range(len(counts)), counts))
    return Targets(images, torch.tensor(classes), torch.tensor(boxes).float(), np.array(counts))


def test_matching_is_one_to_one_within_an_image_and_not_greedy():
    # The first label is nearest to query 0, but the second has no other query near it.
    truth = labels([[10, 10, 10, 10], [15, 10, 10, 10], [90, 90, 10, 10]], [0, 0, 0], [2, 1])
    queries = torch.tensor([[12.0, 10, 10, 10], [7, 10, 10, 10], [90, 90, 10, 10]]).expand(1, 2, 3, 4)
    _, query, label = match(queries, torch.zeros(1, 2, 3, 1), truth)
    assert dict(zip(label.tolist(), query.tolist(), strict=True)) == {0: 1, 1: 0, 2: 2}


def test_of_two_equal_boxes_the_one_with_the_labels_class_is_matched():
    logits = torch.tensor([[[[3.0, -3], [-3, 1]]]])
    _, query, _ = match(torch.full((1, 1, 2, 4), 10.0), logits, labels([[10, 10, 10, 10]], [1], [1]))
    assert query.tolist() == [1]


def predictions(dense=None):
    """One query half beside a label at (10, 10), and one far from it. Both score 0.5."""
    boxes, logits = torch.tensor([[[15.0, 10, 10, 10], [90, 90, 10, 10]]]), torch.zeros(1, 2, 1)
    return Predictions(boxes[None], logits[None], boxes, logits, dense=dense)


def test_the_set_loss_worked_by_hand():
    total, shown = AeroLoss(box=1, cls=3)(predictions(), labels([[10, 10, 10, 10]], [0], [1]))
    expected = {"giou_loss": 2 * (1 - 1 / 3), "cls_loss": 3 * log(2) * (1 + 0.5**1.5), "l1_loss": log(1.5)}
    assert {name: float(value) for name, value in shown.items()} == pytest.approx(expected)
    assert float(total) == pytest.approx(2 * sum(expected.values()))  # the proposals and one layer


def test_the_dense_loss_teaches_the_cell_inside_the_object_its_iou():
    truth, logits = labels([[10, 10, 10, 10]], [0], [1]), torch.zeros(1, 2, 1, requires_grad=True)
    anchors = torch.tensor([[12.0, 12, 16, 16], [44, 12, 16, 16]])
    dense = Dense(logits, anchors, torch.tensor([[0, 1]]), torch.tensor([[[15.0, 10, 10, 10], [10, 10, 10, 10]]]))
    extra = AeroLoss()(predictions(dense), truth)[0] - AeroLoss()(predictions(), truth)[0]
    assert extra.item() == pytest.approx(2 * log(2) + (4 / 3 + log(1.5)) / 3)
    extra.backward()
    assert logits.grad.flatten().tolist() == pytest.approx([0.5 - 1 / 3, 0.5])
