"""Large frames, with no arguments."""

import cv2
import numpy as np
import pytest
from infer import ground
from ultralytics import YOLO

from ultralytics_aero.infer.detector import Detector
from ultralytics_aero.infer.merging import View
from ultralytics_aero.infer.scale import Scale
from ultralytics_aero.labels import split

SHEET, ENLARGED = ground.sheet(), ground.frame(zoom=3)


@pytest.fixture
def probes(monkeypatch):
    """The zoom of every probe."""
    zooms, probe = [], Detector._probe
    monkeypatch.setattr(Detector, "_probe", lambda *args: zooms.append(args[-1]) or probe(*args))
    return zooms


@pytest.mark.loads
def test_more_ground_is_tiled_and_the_log_says_so(model, log):
    (result,) = model.predict(SHEET[0])
    assert ground.hits(result, SHEET[1]) == len(result) == 100
    assert "(24 tiles at 100% of full size)" in log.text


def test_more_pixels_of_the_same_ground_take_one_pass(model, log):
    (result,) = model.predict(ENLARGED[0])
    assert ground.hits(result, ENLARGED[1]) == len(result) == 5
    assert "tiles" not in log.text


def test_more_of_both_is_shrunk_and_tiled(model):
    picture, truth = ground.sheet(3, 3)
    (result,) = model.predict(cv2.resize(picture, None, fx=4, fy=4))
    assert ground.hits(result, truth * 4) == len(result) == 45
    assert 0.17 < model.predictor.found[0].zoom < 0.4


@pytest.mark.parametrize(
    ("scores", "count", "expected"),
    [
        ([0, 0, 0, 0, 0], 9, 1),
        ([0.9, 0, 0, 0, 0], 9, 1),  # imagined at one scale
        ([0.8, 0.8, 0, 0, 0], 9, None),
        ([0.8, 0.8, 0, 0, 0], 1, 1),  # a single look-alike on wide ground
        ([0.4, 0.75, 0.8, 0, 0], 9, 0.24),  # too large to be recognised from the fourth on
    ],
)
def test_the_zoom_stops_only_for_objects_that_two_scales_agree_on(scores, count, expected):
    """The `scores` of `count` objects at the zooms 0.11, 0.19, 0.33, 0.58 and 1."""

    def look(windows, zoom):
        score = scores[round(4 + 4 * np.log(zoom) / np.log(9))]
        boxes = np.array([[10 + 20 * i, 10, 25 + 20 * i, 40, score, 0] for i in range(count)], float)
        return [View(window, boxes[(boxes[:, :2] > window[:2]).all(1)]) for window in windows]

    (whole,) = look(np.array([[0, 0, 2304, 2304]]), 1 / 9)
    assert Scale(1 / 9, 1, (256, 256), 24).choose(whole, look) == pytest.approx(expected, abs=0.02)


def test_the_one_person_on_empty_ground_is_found(model):
    picture, truth = ground.frame((900, 1400), [(1210, 140)])
    (result,) = model.predict(picture)
    assert ground.hits(result, truth) == len(result) == 1


@pytest.mark.parametrize("given", [{"imgsz": 256}, {"tile": 0}])
def test_the_users_own_size_wins(given, model, probes):
    model.predict(SHEET[0], **given)
    assert (model.predictor.views, probes) == ([1], [])


def test_frames_of_about_the_trained_size_are_not_probed(model, probes, tmp_path):
    model.predict(ground.frame(zoom=1.5)[0])
    YOLO(ground.small_weights(tmp_path / "shrunk.pt", frame_side=700)).predict(ENLARGED[0])
    assert not probes


def test_the_choice_does_not_depend_on_conf_or_classes(model):
    model.predict(ENLARGED[0], conf=0.95, classes=[1])
    assert model.predictor.views == [1]


def test_val_chooses_as_predict_does(model, tmp_path, log):
    data = ground.dataset(tmp_path / "data", {"sheet": ground.sheet(3, 3), "enlarged": ENLARGED})
    assert model.val(data=data, plots=False).box.map50 > 0.98
    assert "Tiled 1 of 2 images, in 12 tiles" in log.text
    model.val(data=data, plots=False, imgsz=256)
    assert log.text.count("Tiled") == 1


@pytest.mark.parametrize("frame_by_frame", [False, True])
def test_a_video_keeps_its_scale_over_empty_ground(frame_by_frame, weights, probes, tmp_path):
    pictures = [ENLARGED[0]] * 2 + [ground.frame(spots=[], zoom=3)[0]] * 6
    model, views = YOLO(weights), []
    model.add_callback("on_predict_batch_end", lambda predictor: views.extend(predictor.views))
    for source in pictures if frame_by_frame else [ground.video(tmp_path / "flight.avi", pictures)]:
        model.track(source, persist=frame_by_frame)
    assert views == [1] * 8
    assert len(probes) <= 4  # two steps, for the first frame and the fifth
    model.predict(pictures[-1])  # a photo stands alone
    assert views[-1] > 1


def test_a_video_follows_a_climb(model, tmp_path):
    high = ground.sheet(3, 3)
    file = ground.video(tmp_path / "climb.avi", [ground.frame(spots=ground.SPOTS[:1], zoom=3)[0]] + [high[0]] * 9)
    views = [model.predictor.views[0] for _ in model.predict(file, stream=True)]
    assert views == [1] * 8 + [12] * 2  # at the second probe that asks for it


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [False, True])
def test_exports_choose_alike(dynamic, weights):
    exported = YOLO(YOLO(weights).export(format="onnx", dynamic=dynamic, simplify=False))
    for picture, truth in SHEET, ENLARGED:
        (result,) = exported.predict(picture)
        assert ground.hits(result, truth) == len(result) == len(truth)
    assert exported.predictor.views == [1]


@pytest.mark.slow
def test_real_sheets_and_enlargements_score_about_as_the_plain_frames(real_data, datasets, tmp_path):
    (datasets / "HIT-UAV").symlink_to(real_data / "HIT-UAV")
    frames = split.load("hit-uav.yaml")[0].frames[::6][:48]
    people = [(cv2.imread(str(frame.image)), frame.boxes[frame.boxes[:, 0] == 0, 1:]) for frame in frames]
    sheets = [
        (
            np.vstack([np.hstack([picture for picture, _ in part[i : i + 6]]) for i in range(0, 24, 6)]),
            np.vstack([xyxy + [i % 6 * 640, i // 6 * 512] * 2 for i, (_, xyxy) in enumerate(part)]),
        )
        for part in (people[::2], people[1::2])
    ]
    enlarged = [(cv2.resize(picture, None, fx=3, fy=3), xyxy * 3) for picture, xyxy in people]
    model, scores = YOLO("aero-n-hituav.pt"), []
    for i, case in enumerate((people, sheets, enlarged)):
        data = ground.dataset(tmp_path / str(i), dict(enumerate(case)))
        scores.append(model.val(data=data, classes=[0], plots=False).box.map50)
    assert min(scores) > scores[0] - 0.04 > 0.8
