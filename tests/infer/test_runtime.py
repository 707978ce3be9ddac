from copy import deepcopy

import cv2
import pytest
import torch
from support import run
from ultralytics import YOLO

from ultralytics_aero.runtime import backends, hardware

THREADS = """
import sys, numpy, torch, ultralytics
from ultralytics_aero.runtime import hardware
from ultralytics_aero.nn import AeroDecoder
ultralytics.utils.torch_utils.NUM_THREADS = sys.modules["ultralytics_aero.runtime.backends"].NUM_THREADS = 2
hardware.cpu_threads = lambda: hardware.chosen_threads() or 5
model, seen = ultralytics.YOLO("aero-n.yaml"), []
model.model.model[-1].register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
{}
model.predict(numpy.zeros((64, 64, 3), "uint8"), imgsz=64)
print("threads", seen[-1])
"""


def test_predicting_and_validating_leave_the_model_as_it_was(trained):
    model = YOLO(trained[0])
    before = deepcopy(model.model)
    model.predict(trained[1].parent / "images/val/0000.jpg", queries=7)
    model.val(plots=False, queries=7)
    assert (repr(model.model), model.model.model[-1].num_queries) == (repr(before), 300)
    torch.testing.assert_close(model.model.state_dict(), before.state_dict(), atol=0, rtol=0)
    model.save("again.pt")
    assert not YOLO("again.pt").model.is_fused()


def test_reduced_precision_is_the_default_where_it_is_native_and_keeps_the_score(trained, monkeypatch):
    model, image = YOLO(trained[0]), trained[1].parent / "images/val/0000.jpg"
    exact, default = (model.val(plots=False, quantize=bits).protocols["coco"]["AP"] for bits in (32, None))
    assert default == pytest.approx(exact, abs=1)  # a few small scenes; docs/benchmarks.md has the figure on real ones
    for native, bits, dtype in (False, None, torch.float32), (True, 32, torch.float32), (True, None, torch.bfloat16):
        if hardware.cpu_has_bf16() or dtype == torch.float32:
            with monkeypatch.context() as patch:
                patch.setattr(hardware, "cpu_has_bf16", lambda native=native: native)
                model.predict(image, quantize=bits)
            assert backends.computes_in(model.predictor.model.model) in {dtype, None}


def test_a_batch_in_parts_gives_the_same_boxes(trained, monkeypatch):
    model, images = YOLO(trained[0]), [cv2.imread(str(trained[1].parent / f"images/val/000{i}.jpg")) for i in range(3)]
    whole = model.predict(images, quantize=32)
    monkeypatch.setattr(hardware, "LARGEST_REUSED", 1)
    for first, second in zip(whole, model.predict(images, quantize=32), strict=True):
        torch.testing.assert_close(first.boxes.data, second.boxes.data, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("variable", "line", "count"), [("", "", 5), ("3", "", 3), ("", "torch.set_num_threads(4)", 4)]
)
def test_all_cores_unless_the_user_set_a_count(variable, line, count, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    program = "import ultralytics, ultralytics_aero.runtime.backends" + THREADS.format(line)
    printed = run("python", "-c", program, **{"OMP_NUM_THREADS": variable} if variable else {}).stdout
    assert f"threads {count}" in printed
