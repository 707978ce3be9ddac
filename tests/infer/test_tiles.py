import cv2
import numpy as np
import pytest
import torch
from infer import ground
from support import QUICK
from ultralytics import YOLO
from ultralytics.utils.metrics import box_iou

from ultralytics_aero import AeroError
from ultralytics_aero.infer import tiles
from ultralytics_aero.infer.merging import View, join

SHEET, TRUTH = ground.sheet(2, 3)


def oracle(objects, shape, whole=(), jitter=0.0):
    """Tile a frame with a detector that reports exactly the part of each object that it is shown."""
    rng = np.random.default_rng(0)

    def view(window):
        boxes = np.add(objects, rng.uniform(-jitter, jitter, (len(objects), 4)))
        seen = boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
        seen = seen[(seen[:, 2:] > seen[:, :2]).all(1)]
        return View(window, np.column_stack([seen, rng.uniform(0.5, 0.9, len(seen)), np.zeros(len(seen))]))

    coarse = np.reshape([[*box, 0.6, 0] for box in whole], (-1, 6))
    found, _ = tiles.detect(np.zeros(shape), coarse, (320, 320), True, lambda _, windows: list(map(view, windows)))
    return torch.tensor(found[:, :4])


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


@pytest.mark.parametrize(
    ("shift", "kind", "count"),
    [(0, 0, 1), (0, 1, 1), (1, 1, 1), (4, 0, 1), (4, 1, 2), (7, 0, 2)],  # IoU 1, 1, 0.82, 0.43, 0.43 and 0.18
)
def test_two_tiles_must_agree_closely_to_join_different_classes(shift, kind, count):
    """A rider stands on a bicycle, but one van is not also a car."""
    first = [285, 100, 295, 120, 0.6, 0, 0.6, 0.1]
    second = [285 + shift, 100, 295 + shift, 120, 0.8, kind, 0.8 - 0.6 * kind, 0.2 + 0.6 * kind]
    views = [View(np.array([left, 0, left + 320, 320]), np.array([box])) for left, box in ((0, first), (272, second))]
    found = join(views, View(np.array([0, 0, 592, 320]), np.zeros((0, 8))), 48)
    assert found.tolist() == [second, first][:count]


def test_only_a_cap_that_the_user_gave_cuts_a_tiled_result(model):
    caps = {}, {"max_det": 300}, {"max_det": 900}
    counts = [len(model.predict(SHEET, tile=256, conf=0.0, **cap)[0]) for cap in caps]
    assert counts[0] > 1000
    assert counts[1:] == [300, 900]


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [False, True])
def test_exports_tile_alike_and_remember_to(dynamic, weights):
    exported = YOLO(YOLO(weights).export(format="onnx", tile=200, dynamic=dynamic, simplify=False))
    (result,) = exported.predict(SHEET)
    assert ground.hits(result, TRUTH) == len(result) == 30
    assert exported.predictor.views == [15]
    exported.predict(SHEET, tile=0)
    assert exported.predictor.views == [1]


@pytest.mark.slow
def test_a_checkpoint_remembers_its_tiles(weights, tmp_path):
    model, data = YOLO(weights), ground.dataset(tmp_path / "data", {"a": (SHEET, TRUTH)})
    before = sorted(data.parent.rglob("*"))
    model.train(data=data, **QUICK | {"tile": 200, "imgsz": 256, "lr0": 1e-4})
    assert sorted(data.parent.rglob("*")) == before
    model = YOLO(model.trainer.best)
    assert torch.equal(model.predict(SHEET)[0].boxes.data, model.predict(SHEET, tile=200)[0].boxes.data)
    assert model.predictor.views == [15]
    model.train(data=data, **QUICK | {"imgsz": 256})
    assert model.model.tile == 200


@pytest.mark.parametrize("tile", ["big", 16, 1.5, True])
def test_a_tile_that_cannot_be_is_refused(tile, model):
    with pytest.raises(AeroError, match="tile="):
        model.predict(SHEET, tile=tile)


def test_objects_keep_their_ids_across_seams(weights, tmp_path):
    picture, _ = ground.frame((96, 560), [(265, 30), (280, 65)])
    file = ground.video(tmp_path / "flight.avi", [picture[:, shift : shift + 448] for shift in range(0, 100, 3)])
    results = YOLO(weights).track(file, tile=256)
    assert {frozenset(result.boxes.id.tolist()) for result in results[3:]} == {frozenset([1, 2])}
    assert results[-1].boxes.xyxy.max() < 192  # they have left the overlap on its other side


@pytest.mark.parametrize("tile", [0, 256])
def test_heatmaps_lie_on_the_objects_also_after_a_normal_predict(tile, model, tmp_path):
    picture, truth = ground.frame()
    model.predict(picture, tile=tile)
    assert ground.hits(model.predict(picture, tile=tile, visualize=True, project=tmp_path)[0], truth) == 5
    (file,) = tmp_path.rglob("*_cam.jpg")
    colours = 2.0 * cv2.imread(str(file)) - picture
    heat = colours[..., 2] + colours[..., 1] - colours[..., 0]
    on_objects = np.zeros(heat.shape, bool)
    for left, top, right, bottom in truth:
        on_objects[top:bottom, left:right] = True
    assert heat[on_objects].mean() > heat[~on_objects].mean() + 100
