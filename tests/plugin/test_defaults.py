"""Every way into one of our models gets our defaults and our errors."""

import sys

import pytest
from support import picture
from ultralytics import YOLO
from ultralytics.cfg import entrypoint
from ultralytics.engine.tuner import Tuner

from ultralytics_aero import AeroError
from ultralytics_aero.errors import one_line
from ultralytics_aero.train import recipe


@pytest.fixture
def first_trial(monkeypatch):
    """Make `tune` return the arguments of its first trial."""
    monkeypatch.setattr(Tuner, "__call__", lambda self, **_: vars(self.args) | self._mutate())


def test_tuning_starts_where_training_does(first_trial):
    model = YOLO("aero-n-hituav.pt")
    trial, start = model.tune(data="hit-uav.yaml", device="cpu"), recipe.defaults({"device": "cpu"})
    for name in "lr0", "lrf", "weight_decay", "momentum", "scale", "warmup_epochs":
        assert trial[name] == pytest.approx(start[name])
    assert (trial["optimizer"], model.tune(data="hit-uav.yaml", queries=50)["queries"]) == ("auto", 50)
    assert not trial.keys() & {"imgsz", "mosaic", "nbs", "tile", "warmup_bias_lr"}  # the trainer chooses these
    assert model.overrides["imgsz"] == 640


def test_tuning_keeps_the_users_choices_and_a_stock_models_defaults(first_trial):
    trial = YOLO("aero-n.yaml").tune(data="a.yaml", optimizer="AdamW", imgsz=320, space={"lr0": (1e-5, 1e-2)})
    assert (trial["lr0"], trial["imgsz"]) == (recipe.defaults({"optimizer": "AdamW"})["lr0"], 320)
    stock = YOLO("yolo11n.yaml").tune(data="a.yaml")
    assert (stock["optimizer"], stock["mosaic"], stock["imgsz"]) == ("AdamW", 1, 640)


@pytest.mark.slow
def test_a_trial_trains_with_our_recipe(scenes, tmp_path):
    from ultralytics.utils.patches import torch_load

    YOLO("aero-n.yaml").tune(data=str(scenes), iterations=1, epochs=1, imgsz=64, plots=False, project=str(tmp_path))
    used = torch_load(tmp_path / "tune/weights/best.pt")["train_args"]
    for name in "weight_decay", "mosaic", "warmup_bias_lr":
        assert used[name] == recipe.defaults({})[name]


@pytest.mark.parametrize(
    ("words", "message"), [("tile=3", "tile=3 is not auto"), ("source=cut.jpg", "cut.jpg: cannot read this image")]
)
def test_our_errors_are_one_line_under_yolo(words, message, monkeypatch, capsys, tmp_path):
    file = picture(tmp_path / "cut.jpg")
    file.write_bytes(file.read_bytes()[:20])
    command = f"yolo predict model=aero-n-hituav.pt {words}"
    monkeypatch.setattr("ultralytics.cfg.ARGV", command.split())
    with pytest.raises(SystemExit) as stop:
        entrypoint()
    error = capsys.readouterr().err
    assert (stop.value.code, error.count("\n")) == (1, 1)
    assert message in error
    with pytest.raises(AeroError, match=message):
        entrypoint(command)


def test_an_error_from_a_loading_process_loses_its_traceback():
    from torch._utils import ExceptionWrapper

    try:
        raise AeroError("a.jpg: cannot read this image")
    except AeroError:
        wrapped = ExceptionWrapper(sys.exc_info())
    with pytest.raises(AeroError, match="Traceback") as error:
        wrapped.reraise()
    assert one_line(error.value) == "a.jpg: cannot read this image"
