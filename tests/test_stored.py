"""Files that earlier releases wrote. `stored/make.py` makes those of a release."""

import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch
from support import STORED, run
from ultralytics import YOLO

OLD = ["0.1.0.pt", "0.1.0-fused.pt", "0.2.0-pruned.pt", "0.2.0-fused.pt"]
FILES = ["0.3.1.pt", "0.3.1-unfinished.pt", "0.3.1.onnx"]
QUERIES = 10  # as in their YAML. The count was fixed then


def assert_its_boxes(found, name):
    expected = np.loadtxt(STORED / f"{name}.txt")
    assert len(expected) >= 3
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.loads
@pytest.mark.parametrize("name", OLD)
@torch.no_grad()
def test_checkpoints_of_early_releases_give_their_boxes(name):
    model, x = YOLO(STORED / name).model, torch.linspace(0, 200, 3 * 64 * 96).sin().abs().view(1, 3, 64, 96)
    for network in model, deepcopy(model).fuse(verbose=False):
        np.testing.assert_allclose(network(x)[0][0], np.loadtxt(STORED / f"{name[:5]}.txt"), atol=5e-4)


@pytest.mark.loads
@pytest.mark.parametrize("name", FILES)
def test_files_of_0_3_predict_what_they_did(name):
    given = {"queries": QUERIES} if name.endswith(".pt") else {}
    (result,) = YOLO(STORED / name).predict(STORED / "0.3.1.jpg", quantize=32, **given)
    assert_its_boxes(result.boxes.data, name)
    assert result.names == {0: "person", 1: "car"}


@pytest.mark.slow
@pytest.mark.parametrize(  # Ultralytics 8.4.145 refuses every fused checkpoint in this mode, its own too
    "fused", [pytest.param(False, marks=pytest.mark.loads), True]
)
def test_they_open_under_restricted_loading(fused):
    script = f"""
import sys, numpy, ultralytics.nn.tasks
assert ultralytics.nn.tasks.SAFE_LOAD
for name in sys.argv[2:]:
    model = ultralytics.YOLO(f"{{sys.argv[1]}}/{{name}}")
    numpy.save(name, model.predict(f"{{sys.argv[1]}}/0.3.1.jpg", quantize=32, queries={QUERIES})[0].boxes.data)
"""
    run(
        "python",
        "-c",
        script,
        STORED,
        *FILES[:2],
        *(name for name in OLD if ("fused" in name) == fused),
        ULTRALYTICS_SAFE_LOAD="1",
    )
    for name in FILES[:2]:
        assert_its_boxes(np.load(f"{name}.npy"), name)


@pytest.mark.slow
@pytest.mark.trains
def test_a_run_that_0_3_left_unfinished_is_resumed_where_it_is_now(scenes, tmp_path):
    (tmp_path / "run/weights").mkdir(parents=True)
    model = YOLO(shutil.copy(STORED / "0.3.1-unfinished.pt", tmp_path / "run/weights/last.pt"))
    live, started = model.ckpt["optimizer"]["live_weights"], []
    before = model.ckpt["train_metrics"]["metrics/mAP50(B)"]
    model.add_callback("on_train_start", lambda trainer: started.append(deepcopy(trainer.model.state_dict())))
    metrics = model.train(resume=True, data=scenes)
    torch.testing.assert_close(started[0], live, check_dtype=False, check_stride=False, rtol=0, atol=0)
    assert model.trainer.save_dir == tmp_path / "run"
    assert model.trainer.read_results_csv()["epoch"] == list(range(1, 17))
    assert metrics.box.map50 > 0.7 * before > 0.2
