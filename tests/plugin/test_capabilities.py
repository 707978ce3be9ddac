"""What still works, and what we say, when Ultralytics has moved a name or is newer than our tests."""

import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest
from infer import ground
from support import QUICK, declared, run
from ultralytics import YOLO

from ultralytics_aero import AeroError, shipped
from ultralytics_aero.plugin import DISABLE, capabilities, names
from ultralytics_aero.plugin.patching import WRAPPERS

WEIGHTS = "aero-n-hituav.pt"
FRAME, TRUTH = ground.frame()
ASK = {
    "validate": lambda model: model.val(data="unused.yaml"),
    "train": lambda model: model.train(data="unused.yaml", **QUICK),
    "export": lambda model: model.export(format="torchscript"),
    "build a model from its YAML": lambda _: YOLO("aero-n.yaml"),
    "find its files by name": lambda _: YOLO(WEIGHTS),
    "draw heatmaps": lambda model: model.predict(FRAME, visualize=True),
    "tune": lambda model: model.tune(data="unused.yaml"),
    "export to onnx": lambda model: model.export(format="onnx"),
    "export to openvino": lambda model: model.export(format="openvino"),
    "calibrate INT8": lambda model: model.export(format="openvino", quantize=8),
}


@pytest.fixture(autouse=True)
def nothing_remembered():
    capabilities.require.cache_clear()
    capabilities.mention_untested_release.cache_clear()


def owner_of(name):
    module, attribute = name.split(":")
    parent, _, last = attribute.rpartition(".")
    module = import_module(f"ultralytics.{module}")
    return attrgetter(parent)(module) if parent else module, last


def predicts():
    return ground.hits(YOLO(shipped.find(WEIGHTS)).predict(FRAME, imgsz=256)[0], TRUTH) == 5


@pytest.mark.trains
@pytest.mark.parametrize("name", names.PARAMETERS)
def test_a_name_is_intact_and_wrapped_once_if_at_all(name):
    assert capabilities.intact(name)
    found, layers = getattr(*owner_of(name)), []
    while found:
        layers.append(Path(found.__code__.co_filename).name)
        found = getattr(found, "__wrapped__", None)
    assert layers.count("patching.py") == (name in WRAPPERS)


def test_the_lists_agree_with_each_other_and_with_what_pip_installs():
    assert WRAPPERS.keys() <= names.PARAMETERS.keys()
    assert {name.split(":")[0] for name in WRAPPERS} == set(names.WRAPPED_MODULES)
    accepted = next(needed.specifier for needed in declared() if needed.name == "ultralytics")
    assert accepted == f">={names.OLDEST_TESTED},<8.5"
    assert names.NEWEST_TESTED in accepted


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("engine.trainer:BaseTrainer.save_model", "train"),
        ("engine.trainer:BaseTrainer._handle_nan_recovery", "train"),
        ("models.yolo.detect.val:DetectionValidator._prepare_batch", "validate"),
        ("engine.exporter:Exporter.__call__", "export"),
        ("engine.exporter:Exporter.get_int8_calibration_dataloader", "calibrate INT8"),
        ("engine.tuner:Tuner.__init__", "tune"),
        ("nn.tasks:parse_model", "build a model from its YAML"),
        ("utils.checks:check_file", "find its files by name"),
        ("utils.export.engine:torch2onnx", "export to onnx"),
        ("utils.export.openvino:torch2openvino", "export to openvino"),
        ("utils.plotting:class_activation_map", "draw heatmaps"),
    ],
)
def test_a_moved_name_costs_only_what_needs_it(name, task, monkeypatch):
    if name.endswith("check_file"):  # Ultralytics calls this one itself
        real = getattr(*owner_of(name))
        monkeypatch.setattr(*owner_of(name), lambda renamed, *args, **kwargs: real(renamed, *args, **kwargs))
    elif name.endswith("__"):
        monkeypatch.setattr(*owner_of(name), lambda self, renamed: None)
    else:
        monkeypatch.delattr(*owner_of(name))
    assert predicts()
    with pytest.raises(AeroError, match=f"cannot {task} under .*{name.replace(':', '.')}.*pip install") as error:
        ASK[task](YOLO(shipped.find(WEIGHTS)))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("theirs", "task"), [("models.rtdetr.train", "train"), ("engine.trainer", "train"), ("engine.exporter", "export")]
)
def test_a_module_that_cannot_be_imported_costs_only_what_needs_it(theirs, task, monkeypatch):
    model = YOLO(WEIGHTS)
    for ours in "durable", "trainer", "exporter":
        monkeypatch.delitem(sys.modules, f"ultralytics_aero.adapter.{ours}", raising=False)
    with monkeypatch.context() as moved:
        moved.setitem(sys.modules, f"ultralytics.{theirs}", None)
        capabilities.require("predict")
        with pytest.raises(AeroError, match=f"cannot {task} under .*{theirs}"):
            ASK[task](model)
        assert task == "export" or predicts()  # Ultralytics' own predictor imports its exporter


@pytest.mark.parametrize(("release", "count"), [(names.NEWEST_TESTED, 0), ("8.4.1000", 1), ("8.4.99", 1)])
def test_an_untested_release_is_mentioned_once_and_only_for_our_models(release, count, monkeypatch, log):
    monkeypatch.setattr("ultralytics.__version__", release)
    YOLO("yolo11n.yaml")
    assert "aero check" not in log.text
    for name in WEIGHTS, "aero-n.yaml":
        YOLO(name)
        assert [release in line for line in log.messages if "`aero check`" in line] == [True] * count


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "real = Model._smart_load; Model._smart_load = lambda self, name: real(self, name)",
        "del transformer.MSDeformAttn",
    ],
)
def test_without_what_loading_needs_stock_models_run_and_ours_say_why_not(change):
    script = f"""
import numpy, ultralytics_aero
from ultralytics import YOLO
from ultralytics.engine.model import Model
from ultralytics.nn.modules import transformer
{change}
ultralytics_aero.register()
YOLO("yolo11n.yaml").predict(numpy.zeros((64, 64, 3), "uint8"), imgsz=64)
for name in "la-detr.yaml", {str(shipped.find(WEIGHTS))!r}:
    try:
        YOLO(name)
    except ultralytics_aero.AeroError as error:
        print(error)
"""
    assert run("python", "-c", script, **{DISABLE: "1"}).stdout.count("cannot load under") == 2
