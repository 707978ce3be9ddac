import json

import numpy as np
import pytest
import torch
from infer import ground
from support import put
from ultralytics import YOLO

from ultralytics_aero import evaluate
from ultralytics_aero.adapter.confusion import best_confidence
from ultralytics_aero.adapter.validator import AeroValidator
from ultralytics_aero.infer import output


@pytest.fixture
def data(tmp_path):
    """Sixty people, and the labels miss the first frame's."""
    frames = {f"{i}": ground.frame(spots=[(x + i, y) for x, y in ground.SPOTS]) for i in range(13)}
    return ground.dataset(tmp_path / "data", frames | {"0": (frames["0"][0], np.zeros((0, 4)))})


def test_a_box_counts_under_several_classes():
    boxes = torch.tensor([[0, 0, 9, 9, 0.6, 1, 0.5, 0.6, 0.0], [20, 0, 29, 9, 0.55, 2, 0.1, 0.0, 0.55]])
    expected = torch.tensor([[0, 0, 9, 9, 0.6, 1], [20, 0, 29, 9, 0.55, 2], [0, 0, 9, 9, 0.5, 0]])
    assert torch.equal(output.pairs(boxes, 0.2, None, None), expected)
    assert torch.equal(output.pairs(boxes, 0.2, None, 2), expected[:2])
    assert torch.equal(output.pairs(boxes, 0.2, [0], None), expected[2:])
    assert torch.equal(output.pairs(boxes[:, :6], 0.2, None, None), expected[:2])  # an export with one output
    assert torch.equal(output.objects(boxes, None, None), expected[:2])
    assert len(output.pairs(boxes.repeat(200, 1), 0.0, None, None)) == 800  # a crowd


@pytest.mark.parametrize("given", [{}, {"tile": 160}])
def test_val_scores_the_pairs_that_multi_label_predicts(given, model, tmp_path):
    data = ground.dataset(tmp_path / "data", {"a": ground.frame(zoom=1.3)})
    settings = {"conf": 0.0, "quantize": 32, "project": tmp_path, **given}
    model.val(data=data, save_txt=True, plots=False, **settings)
    validated, file = np.loadtxt(tmp_path / "val/labels/a.txt"), tmp_path / "data/images/a.png"
    pairs = model.predict(file, multi_label=True, **settings)[0].boxes
    assert len(validated) == len(pairs) == 500 * model.predictor.views[0] > len(pairs.xyxy.unique(dim=0))
    np.testing.assert_allclose(np.column_stack([pairs.cls, pairs.xywhn])[:8], validated[:8], atol=1e-4)
    objects = model.predict(file, submission=True, **settings)[0].boxes
    assert len(objects) == len(objects.xyxy.unique(dim=0))
    submitted = np.loadtxt(next(tmp_path.glob("predict*/submission/a.txt")), delimiter=",")
    np.testing.assert_array_equal(submitted[:, 5] - 1, pairs.cls[:500])


@pytest.mark.slow
def test_an_export_gives_the_pairs_too(weights):
    exported = YOLO(YOLO(weights).export(format="onnx", simplify=False))
    pairs = exported.predict(ground.frame()[0], conf=0.0, multi_label=True)[0].boxes
    assert len(pairs) == 500 > len(pairs.xyxy.unique(dim=0))


def test_val_reports_coco_figures_that_its_saved_detections_reproduce(model, data, tmp_path):
    metrics = model.val(data=data, save_json=True, plots=False, project=tmp_path)
    (score,) = metrics.protocols.values()
    assert (score.protocol, score.split, score.images) == ("coco", "val", 13)
    assert score["AP50"] == pytest.approx(100 * metrics.box.map50, abs=1.5)
    assert json.loads((tmp_path / "val/scores.json").read_text())["coco"]["AP"] == score["AP"]
    assert evaluate(tmp_path / "val/predictions.json", data)["AP"] == pytest.approx(score["AP"], abs=0.05)


@pytest.mark.parametrize("given", [{"classes": [0]}, {"single_cls": True}])
def test_class_filters_apply_to_the_labels_too(given, model, data):
    put(data.parent / "labels/0.txt", "1 0.5 0.5 0.9 0.9\n")
    metrics = model.val(data=data, plots=False, **given)
    assert metrics.protocols["coco"]["AP50"] == pytest.approx(100 * metrics.box.map50, abs=1.5)
    assert metrics.box.map50 > 0.85


def test_a_rare_class_barely_counts_towards_the_best_epoch(model, data):
    put(data.parent / "labels/0.txt", "1 0.5 0.5 0.9 0.9\n")
    validator = AeroValidator(args={"data": str(data), "imgsz": 256, "plots": False})
    stats, (person, rare) = validator(model=model.model), validator.metrics.box.ap
    assert rare == 0
    assert stats["fitness"] == pytest.approx(person, abs=1e-3)
    assert stats["metrics/mAP50-95(B)"] == pytest.approx(person / 2)


def test_the_recommended_confidence_has_the_best_f1():
    scores, right = np.array([0.9, 0.8, 0.705, 0.595, 0.5, 0.4, 0.1]), np.array([1, 1, 1, 0, 0, 0, 1], bool)
    assert best_confidence(scores, right, 4) == 0.65  # F1 is 6/7 from 0.60 to 0.70, and 8/11 with every box


def test_val_recommends_a_confidence_and_draws_its_matrix_there(model, data, tmp_path, log):
    metrics = model.val(data=data, project=tmp_path)
    assert list(metrics.class_conf) == ["Person"]
    assert f"predict with conf={metrics.conf:.2f}. By class: Person {metrics.class_conf['Person']:.2f}" in log.text
    matrix = metrics.confusion_matrix.matrix
    assert (matrix[0, 0], matrix[0, -1], matrix.sum()) == (60, 5, 65)
    assert (tmp_path / "val/confusion_matrix.png").is_file()


def test_val_keeps_a_submission_for_each_of_two_images_of_one_name(model, tmp_path):
    data = ground.dataset(tmp_path / "data", {"a/1": ground.frame(), "b/1": ground.frame()})
    model.val(data=data, submission=True, plots=False, project=tmp_path)
    assert sorted(file.parent.name for file in tmp_path.glob("val/submission/*/1.txt")) == ["a", "b"]


def test_visdrone_gets_its_protocol_and_a_submission(model, datasets, tmp_path):
    raw, (picture, xyxy) = datasets / "VisDrone/VisDrone2019-DET-val", ground.frame()
    ground.save(raw / "images/a.jpg", picture)
    text = [f"{left},{top},{right - left},{bottom - top},1,1,0,0\n" for left, top, right, bottom in xyxy]
    put(raw / "annotations/a.txt", "".join([*text, "0,100,50,50,0,0,0,0"]))
    score = model.val(data="visdrone.yaml", submission=True, plots=False, project=tmp_path).protocols["visdrone"]
    assert score["AP50"] > 90
    model.predict(raw / "images", conf=0.001, submission=True, project=tmp_path)
    for mode in "val", "predict":
        assert evaluate(tmp_path / mode / "submission", raw).figures == pytest.approx(score.figures, abs=0.05)
