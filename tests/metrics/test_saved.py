import json

import numpy as np
import pytest
from support import picture, put, run, write_coco, write_visdrone, write_yolo

from ultralytics_aero import AeroError, convert, evaluate

CAR = {"bbox": [100, 50, 8, 6], "score": 0.9}


@pytest.mark.parametrize("protocol", ["coco", "visdrone"])
def test_labels_as_detections_score_100(protocol, tmp_path):
    for name, size, count in ("wide", (1360, 765), 400), ("tall", (333, 1000), 7):
        picture(tmp_path / f"raw/images/{name}.jpg", size)
        rows = (f"{i % 20 * 31},{i // 20 * 37},{5 + i % 23},{3 + i % 29},1,{4 if i else 1},0,0\n" for i in range(count))
        put(tmp_path / f"raw/annotations/{name}.txt", "".join(rows))
    score = evaluate("raw/annotations", "raw", protocol)
    assert [score[name] for name in ("AP", "AP50", "AP75", "AR500")] == pytest.approx([100] * 4)
    assert (score.images, score.classes["car"].trusted, score.classes["pedestrian"].trusted) == (2, True, False)


def test_the_command_names_its_protocol_counts_missing_files_and_needs_no_pytorch(tmp_path):
    write_visdrone(tmp_path / "raw")
    put(tmp_path / "results/a.txt", "100,50,8,6,0.9,4,-1,-1\n")
    words = ["eval", "results=results", "data=raw/VisDrone2019-DET-val", "json=new/scores.json"]
    script = f"import sys; from ultralytics_aero import cli; cli.main({words}); assert 'torch' not in sys.modules"
    output = run("python", "-c", script).stdout
    for part in "VisDrone protocol", "val split", "images without results: 1", "too few labels to trust":
        assert part in output
    saved = json.loads((tmp_path / "new/scores.json").read_text())
    assert (saved["AP"], saved["AP50"], saved["AP75"], saved["protocol"]) == (50, 50, 50, "visdrone")


@pytest.mark.parametrize(
    "entry",
    [
        {"image_id": 0, "category_id": 7},  # the dataset's own ids
        {"image_id": 0.0, "category_id": 7.0},
        {"image_id": "a", "file_name": "a.jpg", "category_id": 2},  # the host's
        {"image_id": "a", "category_id": 2},
    ],
)
def test_coco_results_by_id_or_by_name(entry, tmp_path):
    data = convert(write_coco(tmp_path / "raw"), "out")
    score = evaluate(put(tmp_path / "results.json", json.dumps([entry | CAR])), data)
    assert [c.AP for c in score.classes.values()] == pytest.approx([0, 100])


def test_no_detections_score_zero(tmp_path):
    write_yolo(tmp_path / "raw")
    for protocol in "coco", "visdrone":
        assert evaluate(put(tmp_path / "results.json", "[]"), "raw/data.yaml", protocol)["AP"] == 0


@pytest.mark.parametrize(
    ("results", "extra", "message"),
    [
        ([{"image_id": "a", "category_id": 3} | CAR], {}, "result 1 has the category_id 3"),
        ([{"image_id": "a", "category_id": 1}], {}, "result 1 lacks"),
        ([{"image_id": "a", "category_id": 1} | CAR | {"score": np.nan}], {}, "result 1: expected numbers"),
        ([{"image_id": 17, "category_id": 1} | CAR], {}, "none of its images, such as 17"),
        ([], {"protocol": "voc"}, "protocol=voc"),
        ([], {"split": "test"}, "test"),
        ([], {"json": "results.json"}, "Choose another file"),
    ],
)
def test_mistakes_are_explained(results, extra, message, tmp_path):
    write_yolo(tmp_path / "raw")
    with pytest.raises(AeroError, match=message):
        evaluate(put(tmp_path / "results.json", json.dumps(results)), "raw/data.yaml", **extra)
