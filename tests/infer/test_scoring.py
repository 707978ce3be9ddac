import json
import shutil

import cv2
import numpy as np
import pytest
from support import put
from ultralytics import YOLO

from ultralytics_aero import evaluate
from ultralytics_aero.adapter.validator import AeroValidator


def test_val_reports_coco_figures_that_its_saved_detections_reproduce(trained, tmp_path):
    metrics = YOLO(trained[0]).val(save_json=True, plots=False, project=tmp_path)
    (score,) = metrics.protocols.values()
    assert (score.protocol, score.split, score.images) == ("coco", "val", 40)
    assert score["AP50"] == pytest.approx(100 * metrics.box.map50, abs=1.5)
    assert json.loads((tmp_path / "val/scores.json").read_text())["coco"]["AP"] == score["AP"]
    assert evaluate(tmp_path / "val/predictions.json", trained[1])["AP"] == pytest.approx(score["AP"], abs=0.05)


@pytest.mark.parametrize("given", [{"classes": [1]}, {"single_cls": True}])
def test_class_filters_apply_to_the_labels_too(given, trained):
    metrics = YOLO(trained[0]).val(plots=False, **given)
    assert metrics.protocols["coco"]["AP50"] == pytest.approx(100 * metrics.box.map50, abs=1.5)


def test_a_rare_class_barely_counts_towards_the_best_epoch(trained, tmp_path):
    data = shutil.copytree(trained[1].parent, tmp_path / "scenes")
    put(data / "data.yaml", "train: images/train\nval: images/val\nnames: [person, car, rare]\n")
    with (data / "labels/val/0000.txt").open("a") as labels:
        labels.write("2 0.5 0.5 0.9 0.9\n")
    validator = AeroValidator(args={"data": str(data / "data.yaml"), "imgsz": 256, "plots": False})
    (model := YOLO(trained[0]).model).names[2] = "rare"
    stats, (person, car, rare) = validator(model=model), validator.metrics.box.ap
    assert rare == 0
    assert stats["fitness"] == pytest.approx((person + car) / 2, abs=1e-3)
    assert stats["metrics/mAP50-95(B)"] == pytest.approx((person + car) / 3)


def test_visdrone_gets_its_protocol_and_a_submission(trained, datasets, tmp_path):
    raw = datasets / "VisDrone/VisDrone2019-DET-val"
    for image in sorted((trained[1].parent / "images/val").iterdir())[:8]:
        larger = cv2.resize(cv2.imread(str(image)), (768, 576))
        put(raw / "images" / image.name, cv2.imencode(".jpg", larger)[1].tobytes())
        rows = np.loadtxt(trained[1].parent / f"labels/val/{image.stem}.txt") * (1, 768, 576, 768, 576)
        text = [f"{x - w / 2:.0f},{y - h / 2:.0f},{w:.0f},{h:.0f},1,{c + 1:.0f},0,0\n" for c, x, y, w, h in rows]
        put(raw / f"annotations/{image.stem}.txt", "".join([*text, "0,0,200,200,0,0,0,0"]))
    model = YOLO(trained[0])
    score = model.val(data="visdrone.yaml", submission=True, plots=False, project=tmp_path).protocols["visdrone"]
    assert score["AP50"] > 50
    model.predict(raw / "images", conf=0.001, submission=True, project=tmp_path)
    for mode in "val", "predict":
        assert evaluate(tmp_path / mode / "submission", raw).figures == pytest.approx(score.figures, abs=0.05)
