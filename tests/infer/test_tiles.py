import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from support import QUICK, put
from ultralytics import YOLO
from ultralytics.utils.metrics import box_iou

from ultralytics_aero import AeroError
from ultralytics_aero.images import scenes
from ultralytics_aero.infer import tiles

ARGS = SimpleNamespace(conf=0.25, classes=None, max_det=10**6)


def oracle(objects, shape, whole=(), jitter=0.0):
    """Tile a frame with a detector that reports exactly the part of each object that it is shown."""
    rng = np.random.default_rng(0)

    def run(crops, windows):
        output = np.zeros((len(crops), len(objects), 6))
        for rows, window, crop in zip(output, windows, crops, strict=True):
            boxes = np.add(objects, rng.uniform(-jitter, jitter, (len(objects), 4)))
            seen = boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2)) - np.tile(window[:2], 2)
            low, high = seen[:, :2] / crop.shape[1::-1], seen[:, 2:] / crop.shape[1::-1]
            rows[:, :5] = np.column_stack([(low + high) / 2, high - low, rng.uniform(0.5, 0.9, len(low))])
        return torch.tensor(output)

    coarse = torch.tensor([[*box, 0.6, 0] for box in whole]).view(-1, 6)
    return tiles.Tiler(320, None, ARGS)(np.zeros((*shape, 3), np.uint8), coarse, run)[:, :4]


@pytest.mark.parametrize("length", [50, 320, 321, 608, 609, 5000])
@pytest.mark.parametrize("shrink", [False, True])
def test_tiles_cover_the_frame_and_overlap(length, shrink):
    windows = tiles.spans(length, 320, shrink)
    assert (windows[0, 0], windows[-1, 1]) == (0, length)
    assert (windows[:-1, 1] - windows[1:, 0] >= tiles.overlap(320)).all()
    assert np.ptp(windows, axis=1).max() <= 320


@pytest.mark.parametrize("side", [6, 20, 50, 140])
def test_an_object_appears_once_wherever_it_lies(side):
    for corner in range(150, 420, 3):
        box = [corner, 700 - corner - side, corner + side, 700 - corner]
        found = oracle([box], (700, 700), jitter=side / 20)
        assert len(found) == 1, box
        assert box_iou(found, torch.tensor([box])) > 0.7


def test_close_neighbours_on_a_seam_both_survive():
    for x in range(280, 330):
        pair = [[x, 100, x + 8, 116], [x + 3, 101, x + 11, 117]]  # IoU 0.41
        found = oracle(pair, (300, 608))
        assert sorted(found.round().tolist()) == pair


def test_the_whole_frame_pass_gives_only_what_is_too_large_for_tiles():
    large, small, imagined = [100, 120, 850, 700], [400, 400, 410, 410], [900, 900, 960, 960]
    found = oracle([large, small], (1000, 1000), whole=[large, imagined])
    assert sorted(found.round().tolist()) == [large, small]


@pytest.fixture(scope="module")
def sheet(trained, tmp_path_factory):
    """A dataset of one 768×1024 frame, at the scale that `trained` learnt."""
    folder, rng = tmp_path_factory.mktemp("sheet"), np.random.default_rng(5)
    parts = [scenes.scene(rng, (192, 256)) for _ in range(16)]
    image = np.vstack([np.hstack([part[0] for part in parts[i : i + 4]]) for i in range(0, 16, 4)])
    rows = np.vstack([(part[1] + np.array([0, i % 4, i // 4, 0, 0])) / (1, 4, 4, 4, 4) for i, part in enumerate(parts)])
    cv2.imwrite(str(put(folder / "images/a.png", b"")), image)
    np.savetxt(put(folder / "labels/a.txt", ""), rows, "%.6g")
    return put(folder / "data.yaml", f"train: images\nval: images\nnames: [{', '.join(scenes.NAMES)}]\n")


def test_tiles_find_what_the_shrunken_frame_loses_and_val_agrees_with_predict(trained, sheet, tmp_path):
    model = YOLO(trained[0])
    alone = model.val(plots=False).box.map50
    shrunk, tiled = (model.val(data=sheet, tile=tile, plots=False).box.map50 for tile in (0, "auto"))
    assert shrunk + 0.3 < tiled > alone - 0.1
    model.val(data=sheet, tile=200, conf=0.25, save_txt=True, plots=False, project=tmp_path, quantize=32)
    predicted = model.predict(sheet.parent / "images/a.png", tile=200, quantize=32)[0].boxes.xywhn
    np.testing.assert_allclose(predicted, np.loadtxt(tmp_path / "val/labels/a.txt")[:, 1:], atol=1e-5)


def test_only_a_cap_that_the_user_gave_cuts_a_tiled_result(trained, sheet):
    model, frame = YOLO(trained[0]), sheet.parent / "images/a.png"
    counts = [
        len(model.predict(frame, tile=256, conf=0.0, **cap)[0]) for cap in ({}, {"max_det": 300}, {"max_det": 900})
    ]
    assert counts[0] > 2000
    assert counts[1:] == [300, 900]


def test_exports_tile_alike_and_remember_to(trained, sheet, tmp_path):
    model, frame = YOLO(shutil.copy(trained[0], tmp_path)), sheet.parent / "images/a.png"
    expected = model.predict(frame, tile=256, conf=0.5)[0].boxes.xyxy
    for dynamic in False, True:
        exported = YOLO(model.export(format="onnx", tile=256, dynamic=dynamic, simplify=False))
        assert (box_iou(expected, exported.predict(frame)[0].boxes.xyxy).amax(1) > 0.7).float().mean() > 0.9
        assert len(exported.predict(frame, tile=0)[0]) < len(expected) / 2


def test_a_checkpoint_remembers_its_tiles(trained, sheet):
    model = YOLO(trained[0])
    before = sorted(sheet.parent.rglob("*"))
    model.train(data=sheet, **QUICK | {"tile": "auto", "imgsz": 256, "lr0": 1e-4})
    assert sorted(sheet.parent.rglob("*")) == before
    assert model.metrics.box.map50 > 0.5
    model, frame = YOLO(model.trainer.best), sheet.parent / "images/a.png"
    assert torch.equal(model.predict(frame)[0].boxes.data, model.predict(frame, tile=256)[0].boxes.data)
    model.train(data=sheet, **QUICK | {"imgsz": 256})
    assert model.model.tile == 256


@pytest.mark.parametrize("tile", ["big", 16, 1.5, True])
def test_a_tile_that_cannot_be_is_refused(tile, trained):
    with pytest.raises(AeroError, match="tile="):
        YOLO(trained[0]).predict(np.zeros((64, 64, 3), np.uint8), tile=tile)


def test_objects_keep_their_ids_across_seams(trained, sheet, tmp_path):
    ground = cv2.imread(str(sheet.parent / "images/a.png"))
    video = cv2.VideoWriter(str(tmp_path / "flight.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 30, (448, 192))
    for step in range(40):
        video.write(ground[:192, 3 * step : 3 * step + 448])
    video.release()
    places = {}
    for step, result in enumerate(YOLO(trained[0]).track(tmp_path / "flight.avi", tile=256, stream=True)):
        for number, (x, y, *_) in zip(
            result.boxes.id.tolist() if result.boxes.is_track else [], result.boxes.xywh.tolist(), strict=False
        ):
            places.setdefault(number, []).append((x, x + 3 * step, y))
    crossing = [np.array(track) for track in places.values() if track[0][0] > 240 and track[-1][0] < 208]
    labels = np.loadtxt(sheet.parent / "labels/a.txt")[:, 1:3] * (1024, 768)
    due = labels[(labels[:, 1] < 192) & (labels[:, 0] > 250) & (labels[:, 0] < 315)]
    assert len(due) >= 2
    for spot in due:
        assert sum(np.abs(track[:, 1:] - spot).max() < 5 for track in crossing) == 1


@pytest.mark.parametrize("tile", [0, 256])
def test_heatmaps_lie_on_the_objects_also_after_a_normal_predict(tile, trained, tmp_path):
    model, frame = YOLO(trained[0]), trained[1].parent / "images/val/0000.jpg"
    boxes = model.predict(frame, tile=tile)[0].boxes.xyxy
    explained = model.predict(frame, tile=tile, visualize=True, project=tmp_path)[0].boxes.xyxy
    assert box_iou(boxes[:3], explained).amax(1).min() > 0.9
    (file,) = tmp_path.rglob("*_cam.jpg")
    colours = 2.0 * cv2.imread(str(file)) - cv2.imread(str(frame))
    heat = colours[..., 2] + colours[..., 1] - colours[..., 0]
    on_objects = np.zeros(heat.shape, bool)
    for left, top, right, bottom in boxes.round().int().tolist():
        on_objects[top:bottom, left:right] = True
    assert heat[on_objects].mean() > heat[~on_objects].mean() + 100
