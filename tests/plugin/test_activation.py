"""What happens in a new process, with and without the plugin."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from support import put, run

from ultralytics_aero.plugin import DISABLE

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
WEIGHTS = "aero-n-hituav.pt"
BUILD = "from ultralytics import YOLO; print(type(YOLO('aero-n.yaml').model).__name__)"


def test_starting_python_imports_three_small_modules():
    with_us, without = (
        set(run("python", "-c", "import sys; print(*sys.modules)", **{DISABLE: v}).stdout.split()) for v in "01"
    )
    assert with_us == without
    assert {name for name in with_us if "ultralytics" in name} == {
        f"ultralytics_aero{m}" for m in ("", ".plugin", ".plugin.names")
    }
    assert not with_us & {"torch", "numpy", "typing", "inspect"}


def test_the_variable_turns_it_off_and_register_turns_it_on_late():
    script = f"""
import ultralytics_aero
try:
    {BUILD}
except FileNotFoundError:
    print("off")
from ultralytics_aero import prune  # which needs the plugin
ultralytics_aero.register()
{BUILD}
"""
    assert run("python", "-c", script, **{DISABLE: "1"}).stdout.split()[-2:] == ["off", "AeroModel"]


def test_stock_models_train_to_the_same_weights(scenes, tmp_path):
    put(
        tmp_path / "rtdetr-tiny.yaml",
        "nc: 2\nbackbone:\n" + "  - [-1, 1, Conv, [16, 3, 2]]\n" * 5 + "head:\n"
        "  - [[2, 3, 4], 1, RTDETRDecoder, [nc, 32, 20, 4, 4, 1, 32]]\n",
    )
    script = f"""
import sys, torch
from ultralytics import RTDETR, YOLO
weights = []
for model in YOLO("yolo11n.yaml"), RTDETR("rtdetr-tiny.yaml"):
    model.train(data={str(scenes)!r}, imgsz=64, epochs=2, batch=8, nbs=8, plots=False)
    weights.append(model.trainer.model.state_dict())
torch.save(weights, sys.argv[1])
assert "ultralytics_aero.nn" not in sys.modules
"""
    for value in "01":
        run("python", "-c", script, f"{value}.pt", **{DISABLE: value})
    torch.testing.assert_close(torch.load("0.pt"), torch.load("1.pt"), rtol=0, atol=0)


@pytest.mark.loads
def test_checkpoints_open_under_restricted_loading():
    from ultralytics import YOLO

    for name in "la-detr", "aerortd", "rtdetr-r18":
        YOLO(f"{name}.yaml").save(f"{name}.pt")
    script = "import sys, ultralytics.nn.tasks as t; assert t.SAFE_LOAD; [*map(t.load_checkpoint, sys.argv[1:])]"
    run("python", "-c", script, WEIGHTS, "la-detr.pt", "aerortd.pt", "rtdetr-r18.pt", ULTRALYTICS_SAFE_LOAD="1")


@pytest.mark.loads
def test_prediction_imports_nothing_that_trains_or_exports():
    script = f"""
import sys, numpy
from ultralytics import YOLO
YOLO({WEIGHTS!r}).predict(numpy.zeros((64, 64, 3), "uint8"))
print(*sys.modules)
"""
    loaded = {name.removeprefix("ultralytics_aero.") for name in run("python", "-c", script).stdout.split()}
    assert "adapter.predictor" in loaded
    assert not loaded & {"adapter.trainer", "adapter.validator", "adapter.exporter", "train", "export"}
    assert not loaded & {"ultralytics.engine.tuner", "ultralytics.solutions", "ultralytics.utils.export.openvino"}


def test_the_wheel_works_on_its_own(tmp_path):
    run("python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", "-w", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    shutil.rmtree(tmp_path / "site" / next(tmp_path.glob("site/*.dist-info")))
    others = [path for path in sys.path if path.endswith("site-packages")]
    script = f"import site, sys; site.addsitedir('site'); sys.path += {others}\n{BUILD}"
    script += "\nprint(sys.modules['ultralytics_aero'])"
    output = run("python", "-S", "-c", script).stdout
    assert "AeroModel" in output
    assert str(tmp_path / "site") in output
