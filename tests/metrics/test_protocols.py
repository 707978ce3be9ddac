import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import picture, put

from ultralytics_aero import convert, evaluate
from ultralytics_aero.labels.frames import Frame, Labels, table
from ultralytics_aero.metrics import visdrone
from ultralytics_aero.metrics.matching import match


def random_coco(random, folder):
    """Whole-pixel boxes and rounded scores, so that there are ties in IoU, in score and at the size limits."""
    images, labels, results = [], [], []
    for image in range(5):
        picture(folder / f"val/{image}.png", (400, 300))
        images.append({"id": 10 + image, "file_name": f"{image}.png", "width": 400, "height": 300})
        for _ in range(random.choice([0, 5, 40]) if image else 150):
            box = np.array([*random.integers(0, 170, 2), *random.choice([4, 9, 32, 50, 96, 120], 2)])
            entry = {"image_id": 10 + image, "category_id": int(random.choice([0, 4], p=[0.8, 0.2]))}
            label = {"bbox": box.tolist(), "area": int(box[2] * box[3]), "iscrowd": int(random.random() < 0.05)}
            labels.append(entry | label | {"id": len(labels) + 1})
            for _ in range(random.integers(0, 10)):
                wrong = {"category_id": 9} if random.random() < 0.05 else {}
                moved = box + random.integers(-2, 3, 4)
                results.append(entry | wrong | {"bbox": moved.tolist(), "score": round(random.random(), 2)})
    categories = [{"id": i, "name": f"class {i}"} for i in (0, 4, 9)]
    document = {"info": {}, "images": images, "annotations": labels, "categories": categories}
    return put(folder / "val.json", json.dumps(document)), put(folder.parent / "results.json", json.dumps(results))


@pytest.mark.parametrize("seed", range(6))
def test_coco_figures_equal_pycocotools(seed, tmp_path):
    labels, results = random_coco(np.random.default_rng(seed), tmp_path / "raw")
    truth = COCO(labels)
    reference = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    reference.params.maxDets = [1, 100, 500]
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    precision = reference.eval["precision"][..., 0, 2]
    expected = [precision[precision > -1].mean(), *reference.stats[[1, 2, 3, 4, 5, 8]]]
    for data in tmp_path / "raw", convert(tmp_path / "raw", "converted"):
        np.testing.assert_allclose(list(evaluate(results, data).figures.values()), 100 * np.array(expected), 0, 1e-6)


def test_visdrone_figures_equal_the_official_toolkits(real_data, tmp_path):
    results = real_data.parent / "visdrone-protocol/results"
    if not results.is_dir():
        pytest.skip("the detections that the toolkit scored are not beside AERO_TEST_DATA")
    for file in results.iterdir():
        for name in f"images/{file.stem}.jpg", f"annotations/{file.name}":
            put(tmp_path / "val" / name, (real_data / "VisDrone/VisDrone2019-DET-val" / name).read_bytes())
    toolkit = [33.159315, 58.260284, 34.173513, 1.202654, 9.217146, 43.390300, 52.513676]
    for data in tmp_path / "val", convert(tmp_path / "val", "converted"):
        np.testing.assert_allclose(list(evaluate(results, data).figures.values()), toolkit, 0, 1e-4)


def test_hidden_boxes_equal_a_count_of_pixels():
    random = np.random.default_rng(0)
    for _ in range(50):
        regions, boxes = random.integers(-3, 45, (3, 4)), random.integers(-6, 110, (200, 4)) / 2
        mask = np.zeros((41, 51), bool)  # 1-based
        for x, y, w, h in regions.clip(1):
            mask[y : y + h + 1, x : x + w + 1] = True
        expected = [
            mask[min(y, 40) + 1 : min(y, 40) + h + 1, min(x, 50) + 1 : min(x, 50) + w + 1].sum() / (w * h) >= 0.5
            for x, y, w, h in (np.sign(boxes) * np.floor(abs(boxes) + 0.5)).astype(int).clip(1)
        ]
        assert visdrone._hidden(boxes, regions.astype(float), (50, 40)).tolist() == expected


def test_a_tie_goes_to_the_later_label_and_the_better_score_chooses_first():
    truth = table([[0, 0, 10, 10, 1, 0], [2, 0, 10, 10, 1, 0]], 6)
    hit, taken = match(table([[1, 0, 10, 10, 0.5, 0]], 6), truth)
    assert (hit.sum(), taken[:, 0].tolist()) == (7, [False, True])  # IoU 0.82
    hit, _ = match(table([[0, 0, 10, 10, 0.4, 0], [0, 0, 10, 6, 0.9, 0]], 6), truth[:1])
    assert hit.sum(1).tolist() == [7, 3]  # IoU 0.6 takes the label at three thresholds, and leaves it at seven


def test_visdrone_weights_classes_by_images_and_caps_in_file_order():
    def frame(*rows):
        return Frame(Path(), (100, 100), table([]), visdrone_rows=table(rows, 6))

    first, second, others = [0, 0, 10, 10, 1, 1], [20, 20, 10, 10, 1, 2], [50, 50, 10, 10, 0, 11]
    labels = Labels("VisDrone", ["a", "b"], [frame(first, second, others), frame(first)])
    on_others, on_first = [50, 50, 10, 10, 0.9, 0], [0, 0, 10, 10, 0.95, 0]
    score = visdrone.score(labels, [table([on_others, on_first], 6), table([[0, 0, 10, 10, 0.5, 0]], 6)], "", "")
    assert score["AP"] == pytest.approx(100 * (1 + 2 / 3) / 2 * 2 / 3)
    assert score["AR1"] == pytest.approx(50 * 2 / 3)
