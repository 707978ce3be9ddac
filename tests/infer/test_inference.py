import shutil

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO
from ultralytics.utils.metrics import box_iou
from ultralytics.utils.ops import xywh2xyxy


@pytest.fixture
def model(trained):
    return YOLO(trained[0])


@pytest.fixture
def image(trained):
    return cv2.imread(str(trained[1].parent / "images/val/0000.jpg"))


@pytest.mark.parametrize("zoom", [0.8, 1, 3.3])
def test_boxes_land_on_the_objects_at_any_frame_size(model, image, trained, zoom):
    frame = cv2.resize(image, None, fx=zoom, fy=zoom)
    rows = torch.tensor(np.loadtxt(trained[1].parent / "labels/val/0000.txt"))
    truth = xywh2xyxy(rows[:, 1:]) * torch.tensor(frame.shape[1::-1] * 2)
    assert box_iou(truth, model.predict(frame)[0].boxes.xyxy).amax(1).median() > 0.6


def test_frames_are_padded_not_stretched_and_boxes_stay_inside(model, image):
    frame = image[:70]
    boxes = model.predict(frame, conf=0.0)[0].boxes.xyxy
    assert model.predictor.preprocess([frame]).shape[2:] == (96, 256)
    assert boxes.min() >= 0
    assert (boxes[:, 2:] <= torch.tensor([256, 70])).all()
    assert (boxes[:, 2:] > boxes[:, :2]).all()


def test_val_and_predict_give_the_same_boxes(model, image, trained, tmp_path):
    folder = shutil.copytree(trained[1].parent, tmp_path / "data", ignore=shutil.ignore_patterns("train", "*.jpg"))
    file = folder / "images/val/0000.png"
    cv2.imwrite(str(file), cv2.resize(image, (701, 433)))
    model.val(data=folder / "data.yaml", conf=0.25, save_txt=True, plots=False, project=tmp_path)
    validated = np.loadtxt(tmp_path / "val/labels/0000.txt")[:, 1:]
    np.testing.assert_allclose(model.predict(file)[0].boxes.xywhn, validated, atol=1e-5)


def test_queries_and_max_det_hold_for_one_call(model, image):
    calls = [
        {},
        {"queries": 20},
        {"queries": 500},
        {"max_det": 400},
        {"max_det": 5},
        {"queries": 20, "max_det": 400},
        {},
    ]
    assert [len(model.predict(image, conf=0.0, **given)[0].boxes) for given in calls] == [300, 20, 500, 400, 5, 20, 300]


def test_classes_tensors_and_mixed_batches(model, image):
    alone = model.predict(image)[0].boxes
    assert torch.equal(model.predict(image, classes=[1])[0].boxes.data, alone.data[alone.cls == 1])
    tensor = torch.from_numpy(image[..., ::-1].copy()).permute(2, 0, 1)[None] / 255
    torch.testing.assert_close(model.predict(tensor)[0].boxes.data, alone.data, atol=1e-3, rtol=0)
    mixed = model.predict([image, image.transpose(1, 0, 2).copy()])[0].boxes
    assert box_iou(alone.xyxy[:2], mixed.xyxy).amax(1).min() > 0.85
