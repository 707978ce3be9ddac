"""A call's result depends on its own arguments alone."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from infer import ground
from ultralytics import YOLO

pytestmark = pytest.mark.loads

IMAGE, _ = ground.frame()
CALLS = [{}, {"queries": 20}, {"queries": 500}, {"max_det": 400}, {"max_det": 5}, {"queries": 20, "max_det": 400}, {}]


def test_queries_and_max_det_hold_for_one_call(model):
    assert [len(model.predict(IMAGE, conf=0.0, **given)[0]) for given in CALLS] == [300, 20, 500, 400, 5, 20, 300]


def test_threads_get_what_they_would_get_alone(model):
    calls = [*({"conf": 0.0} | given for given in CALLS), {"imgsz": 128}, {"tile": 160}, {"classes": [1]}]

    def call(given):
        return model.predict(IMAGE, verbose=False, **given)[0].boxes.data

    alone = list(map(call, calls))
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(call, calls * 3), alone * 3))


def test_open_streams_keep_their_own_source_and_arguments(model, tmp_path):
    for name in "a/1", "a/2", "b/3", "b/4":
        ground.save(tmp_path / f"{name}.png", IMAGE)
    first, second = model.predict("a", stream=True, max_det=2), model.predict("b", stream=True, conf=0.0)
    turns = [next(first), next(second), model.predict(IMAGE)[0], next(first), next(second)]
    assert [(result.path[-5], len(result)) for result in turns] == [
        ("1", 2),
        ("3", 300),
        ("0", 5),
        ("2", 2),
        ("4", 300),
    ]


def test_two_videos_are_tracked_side_by_side(weights, tmp_path):
    model, files = YOLO(weights), []
    for count in 2, 5:
        files.append(ground.video(tmp_path / f"{count}.avi", [ground.frame(spots=ground.SPOTS[:count])[0]] * 5))
    *_, last = zip(*(model.track(file, stream=True) for file in files), strict=True)
    assert [len(set(result.boxes.id.tolist())) for result in last] == [2, 5]


def test_the_predictor_can_be_called_again(model):
    expected = model.predict(IMAGE, conf=0.0)[0].boxes.data
    waiting = model.predictor(IMAGE, stream=True)
    assert torch.equal(model.predictor(IMAGE)[0].boxes.data, expected)
    assert torch.equal(next(waiting).boxes.data, expected)
    assert model.predictor.args.max_det == 300


def test_overrides_count_as_the_users(weights):
    model = YOLO(weights)
    model.overrides |= {"imgsz": 320, "max_det": 300}
    assert len(model.predict(ground.sheet()[0], conf=0.0, queries=400)[0]) == 300
    assert model.predictor.views == [1]


def test_solutions_get_our_tracker_and_the_checkpoints_scale(weights):
    pytest.importorskip("shapely")
    from ultralytics.solutions import ObjectCounter

    counter = ObjectCounter(model=str(weights), region=[(100, 0), (100, 400)], verbose=False)
    for _ in range(3):
        counted = counter(ground.sheet(2, 2)[0])
    assert counted.total_tracks == 20
    predictor = counter.model.predictor
    assert (predictor.args.tracker, predictor.imgsz) == ("aero-tracker.yaml", [256, 256])
    assert predictor.views == [6]
    own = ObjectCounter(model=str(weights), imgsz=640, tracker="bytetrack.yaml").track_add_args
    assert (own["imgsz"], own["tracker"]) == (640, "bytetrack.yaml")
    assert ObjectCounter(model="yolo11n.yaml").track_add_args["imgsz"] == 640
