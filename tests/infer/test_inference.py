import numpy as np
import pytest
import torch
from infer import ground
from ultralytics import YOLO
from ultralytics.engine.results import Results

from ultralytics_aero import AeroError

pytestmark = pytest.mark.loads

IMAGE, TRUTH = ground.frame()


@pytest.mark.parametrize("zoom", [0.8, 1, 1.4])
def test_boxes_land_on_the_objects_at_any_frame_size(model, zoom):
    picture, truth = ground.frame(zoom=zoom)
    (result,) = model.predict(picture)
    assert ground.hits(result, truth) == len(result) == 5


def test_frames_are_padded_not_stretched_and_boxes_stay_inside(model):
    frame = IMAGE[:70]
    boxes = model.predict(frame, conf=0.0)[0].boxes.xyxy
    assert model.predictor.preprocess([frame]).shape[2:] == (96, 256)
    assert boxes.min() >= 0
    assert (boxes[:, 2:] <= torch.tensor([256, 70])).all()
    assert (boxes[:, 2:] > boxes[:, :2]).all()


def test_classes_tensors_and_mixed_batches(model):
    alone = model.predict(IMAGE, conf=0.001)[0].boxes
    assert torch.equal(model.predict(IMAGE, conf=0.001, classes=[2])[0].boxes.data, alone.data[alone.cls == 2])
    tensor = torch.from_numpy(IMAGE[..., ::-1].copy()).permute(2, 0, 1)[None] / 255
    torch.testing.assert_close(model.predict(tensor)[0].boxes.data, model.predict(IMAGE)[0].boxes.data)
    assert ground.hits(model.predict([IMAGE, IMAGE.transpose(1, 0, 2).copy()])[0], TRUTH) == 5


def test_a_crowd_gets_its_queries_unless_the_user_set_a_cap(model):
    picture, truth = ground.crowd()
    assert ground.hits(model.predict(picture, imgsz=640)[0], truth) > 420
    assert len(model.predict(picture, imgsz=640, max_det=300)[0]) == 300


def test_a_sparse_frame_takes_fewer_queries_for_the_same_boxes(model):
    fixed = model.predict(IMAGE, queries=300)[0].boxes.data
    counts = []
    hook = model.predictor.network.head.register_forward_hook(lambda _, __, out: counts.append(out[0].shape[1]))
    found = model.predict(IMAGE)[0].boxes.data
    hook.remove()
    assert counts == [100]
    torch.testing.assert_close(*(boxes[boxes[:, 0].argsort()] for boxes in (found, fixed)), atol=0.2, rtol=0)


@pytest.mark.slow
def test_an_export_that_runs_out_of_queries_says_so_once(weights, log):
    exported = YOLO(YOLO(weights).export(format="onnx", imgsz=(512, 640), simplify=False))
    exported.predict(ground.frame((512, 640))[0])
    assert "at most 300" not in log.text
    for _ in range(2):
        exported.predict(ground.crowd()[0])
    assert log.text.count("at most 300 objects") == 1


@pytest.mark.parametrize("mode", ["predict", "val"])
def test_augment_is_refused(mode, model):
    with pytest.raises(AeroError, match="augment=True needs a YOLO head"):
        getattr(model, mode)(source=IMAGE, data="unused.yaml", augment=True)


def test_pictures_leave_tiny_objects_visible(model):
    (result,) = model.predict(IMAGE)
    xyxy = np.vstack([ground.crowd()[1][:199], [900, 900, 911, 919]])
    boxes = torch.tensor(np.column_stack([xyxy, np.linspace(0.9, 0.5, 200), np.zeros(200)]))
    result = result.new()
    result.orig_img, result.orig_shape = np.zeros((2160, 3840, 3), np.uint8), (2160, 3840)
    result.update(boxes=boxes)

    def covered(picture):
        return np.mean([picture[top + 3 : bottom - 2, left + 3 : right - 2].any() for left, top, right, bottom in xyxy])

    ours = result.plot()
    assert covered(ours) == 0
    assert all(ours[top, left + 5].any() for left, top, *_ in xyxy)
    assert ours[890:898, 900:950].any(2).all()  # the lone box has room for its label
    assert covered(Results.plot(result)) > 0.9
    assert np.array_equal(result.plot(line_width=3), Results.plot(result, line_width=3))
    assert not result.orig_img.any()
