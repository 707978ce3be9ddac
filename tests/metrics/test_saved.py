import json
from pathlib import Path

import numpy as np
import pytest
from support import picture, put, run, write_coco, write_visdrone, write_yolo

from ultralytics_aero import AeroError, convert, evaluate
from ultralytics_aero.labels.detections import submission_names, write_submission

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


@pytest.mark.slow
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
        {"image_id": "a", "file_name": "a.jpg", "category_id": 2},  # Ultralytics'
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
        ([{"image_id": "a", "category_id": 2} | CAR | {"score": np.nan}], {}, "result 1: expected numbers"),
        ([{"image_id": 17, "category_id": 2} | CAR], {}, "none of its images, such as 17"),
        ([{"image_id": "a", "category_id": 1} | CAR], {}, "first_class=0 or first_class=1"),
        ([{"image_id": "a", "file_name": "a.jpg", "category_id": 1} | CAR], {}, "first_class=0 or first_class=1"),
        ([], {"first_class": 2}, "first_class=2"),
        ([], {"protocol": "voc"}, "protocol=voc"),
        ([], {"split": "test"}, "test"),
        ([], {"json": "results.json"}, "Choose another file"),
    ],
)
def test_mistakes_are_explained(results, extra, message, tmp_path):
    write_yolo(tmp_path / "raw")
    with pytest.raises(AeroError, match=message):
        evaluate(put(tmp_path / "results.json", json.dumps(results)), "raw/data.yaml", **extra)


@pytest.mark.parametrize(
    ("name", "results", "extra", "expected"),
    [
        ("r.json", [{"image_id": "a", "category_id": 1} | CAR], {"first_class": 0}, [0, 100]),
        ("r.json", [{"image_id": "a", "category_id": 1} | CAR], {"first_class": 1}, [0, 0]),
        ("r.json", [{"image_id": "a", "category_id": c} | CAR for c in (0, 1)], {}, [0, 100]),
        (
            "predictions.json",  # as `save_json=True` writes it
            [{"image_id": "a", "file_name": "a.jpg", "category_id": 1, "bbox": [10, 20, 30, 40], "score": 1}],
            {},
            [100, 0],
        ),
        (
            "r.json",
            {
                "images": [{"id": 5, "file_name": "a.jpg"}],
                "categories": [{"id": 1, "name": "Car"}],
                "annotations": [{"image_id": 5, "category_id": 1} | CAR],
            },
            {},
            [0, 100],
        ),
    ],
)
def test_the_first_class_is_known_and_not_guessed(name, results, extra, expected, tmp_path):
    score = evaluate(put(tmp_path / name, json.dumps(results)), write_yolo(tmp_path / "raw"), **extra)
    assert [c.AP for c in score.classes.values()] == pytest.approx(expected)


def test_text_results_that_count_from_0_are_not_scored_as_from_1(tmp_path):
    write_yolo(tmp_path / "raw")
    put(tmp_path / "results/a.txt", "10,20,30,40,0.9,0,-1,-1\n100,50,8,6,0.9,1,-1,-1\n")
    with pytest.raises(AeroError, match=r"a\.txt: has the category 0"):
        evaluate("results", "raw")
    assert evaluate("results", "raw", first_class=0)["AP"] == pytest.approx(100)


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("prefixed", [False, True])
def test_flights_with_equal_file_names_keep_their_own_results(converted, prefixed, tmp_path):
    boxes = {}
    for flight, left in ("east", 10), ("west", 90):
        boxes[picture(tmp_path / f"raw/val/{flight}/images/DJI_0001.JPG")] = [left, 20, left + 30, 60, 0.9, 3]
        put(tmp_path / f"raw/val/{flight}/annotations/DJI_0001.txt", f"{left},20,30,40,1,4,0,0")
    for image, name in submission_names(boxes).items():
        name = name.replace("/", "_") if prefixed else name
        write_submission(tmp_path, Path(image), np.array([boxes[Path(image)]]), name)
    score = evaluate("submission", convert("raw", "out") if converted else "raw")
    assert (score["AP"], score.images) == (pytest.approx(100), 2)


def test_one_result_for_two_images_of_its_name_is_refused(tmp_path):
    for flight in "east", "west":
        picture(tmp_path / f"raw/{flight}/images/a.jpg")
        put(tmp_path / f"raw/{flight}/annotations/a.txt", "1,2,30,40,1,4,0,0")
    with pytest.raises(AeroError, match=r"a could be .*east.* or .*west"):
        evaluate(put(tmp_path / "results/a.txt", "1,2,30,40,1,4,0,0"), "raw")


def test_the_frames_of_a_video_are_scored_against_its_sequence(tmp_path):
    for video, top in ("one", 20), ("two", 50):
        put(tmp_path / f"raw/annotations/{video}.txt", "".join(f"{n},7,{50 * n},{top},30,20,1,4,0,0\n" for n in (1, 2)))
        for n in 1, 2:
            picture(tmp_path / f"raw/sequences/{video}/{n:07d}.jpg")
            box = np.array([[50 * n, top, 50 * n + 30, top + 20, 0.9, 3]])
            write_submission(tmp_path, Path(f"{video}.mp4"), box, f"{video}/{n:07d}")
    assert evaluate("submission", "raw")["AP"] == pytest.approx(100)
