from pathlib import Path

import numpy as np
import pytest

from ultralytics_aero.labels.frames import Frame
from ultralytics_aero.train import clock, scale


def frames(length, side):
    return [Frame(Path("a.jpg"), (length, length // 2), np.array([[0, 0, 0, side, side]], float))]


@pytest.mark.parametrize(
    ("length", "side", "expected"),
    [
        (640, 12, (640, 0)),  # frames are not enlarged
        (320, 12, (640, 0)),
        (1920, 34.5, (1280, 0)),
        (3840, 400, (640, 0)),
        (1920, 10, (1920, 0)),
        (5472, 50, (2496, 0)),
        (5472, 20, (1024, 1024)),
    ],
)
def test_the_scale_follows_the_objects(length, side, expected):
    assert scale.choose(frames(length, side), 640, None, may_tile=True) == expected


def test_fine_tuning_shows_objects_at_the_size_that_the_checkpoint_knows():
    assert scale.choose(frames(640, 20), 1280, 41.0, may_tile=True) == (1280, 0)
    assert scale.choose(frames(1920, 60), 1344, 25.0, may_tile=True) == (768, 0)
    assert scale.choose(frames(3840, 400), 1024, None, may_tile=True) == (1024, 0)


def test_the_length_of_a_run_is_told_once_from_its_settled_pace(monkeypatch):
    now = [0]
    monkeypatch.setattr(clock.time, "monotonic", lambda: now[0])
    forecast, told = clock.Forecast(), []
    for step in range(100):
        now[0] += 60 if step < clock.SETTLED else 2
        told.append(forecast.step(left=5400))
    assert [sentence[:34] for sentence in told if sentence] == ["Training will take about 3.0 hours"]
