import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
from support import OURS, run
from ultralytics import RTDETR, YOLO
from ultralytics.utils.metrics import box_iou

from ultralytics_aero import AeroError, extras
from ultralytics_aero.export import samples

# Those of the operators that TensorRT's ONNX parser lists as supported which we expect to need.
TENSORRT = """
Add And ArgMax AveragePool Cast Clip Concat Constant ConstantOfShape Conv Cos DepthToSpace Div Einsum Equal Erf Exp
Expand Flatten Gather GatherElements Gemm GlobalAveragePool Greater GridSample Identity LayerNormalization Less Log
MatMul Max MaxPool Min Mod Mul Neg Pad Pow Range Reciprocal ReduceMax ReduceMean ReduceSum Relu Reshape Resize Shape
Sigmoid Sin Slice Softmax Split Sqrt Squeeze Sub Tile TopK Transpose Unsqueeze Where
"""
SIZE = (192, 256)


@pytest.fixture
def model(trained, tmp_path):
    return YOLO(shutil.copy(trained[0], tmp_path))


@pytest.fixture
def image(trained):
    return trained[1].parent / "images/val/0000.jpg"


def scores(model, x):
    with torch.no_grad():
        output = model(x)
    return (output if isinstance(output, torch.Tensor) else output[0])[..., 4]


@pytest.mark.parametrize("name", [name for name in OURS if name != "aero-s.yaml"])  # it has aero-n's layers
@pytest.mark.parametrize(
    ("kind", "dynamic"), [("onnx", False), ("onnx", True), ("openvino", False), ("torchscript", False)]
)
def test_every_model_exports(name, kind, dynamic, briefly_trained, tmp_path):
    from ultralytics.nn.autobackend import AutoBackend

    model = YOLO(shutil.copy(briefly_trained(name), tmp_path))
    file = model.export(format=kind, imgsz=(96, 128), dynamic=dynamic)
    exported = AutoBackend(file)
    for shape in [(2, 3, 64, 96), (1, 3, 224, 160)] if dynamic else [(1, 3, 96, 128)]:
        x = torch.rand(shape)
        torch.testing.assert_close(
            scores(exported, x), scores(model.model, x), atol=0.03 if kind == "openvino" else 1e-3, rtol=0
        )
    if kind == "onnx":
        nodes = onnx.load(file).graph.node
        assert {node.domain for node in nodes} == {""}
        assert {node.op_type for node in nodes} <= set(TENSORRT.split())


@pytest.mark.parametrize("name", ["la-detr.yaml", "aerortd.yaml"])
def test_the_papers_models_quantize(name, briefly_trained, tmp_path):
    weights = Path(shutil.copy(briefly_trained(name), tmp_path))
    file = YOLO(weights).export(format="openvino", quantize=8, imgsz=64)
    assert next(Path(file).glob("*.bin")).stat().st_size < 0.7 * weights.stat().st_size  # which holds fp16


@pytest.mark.parametrize(
    ("kind", "settings", "name", "overlap"),
    [
        ("onnx", {}, "other.onnx", 0.999),
        ("torchscript", {}, "other.torchscript", 0.999),
        ("openvino", {"quantize": 16, "dynamic": True}, "other_openvino_model", 0.95),
        ("openvino", {"quantize": 8}, "other_openvino_model", 0.85),
    ],
)
def test_a_renamed_export_gives_the_same_boxes_however_it_is_opened(kind, settings, name, overlap, model, image):
    shutil.move(model.export(format=kind, imgsz=SIZE, **settings), name)
    expected = model.predict(image, quantize=32, conf=0.5)[0].boxes
    first, second = (opener(name).predict(image)[0].boxes for opener in (YOLO, RTDETR))
    assert torch.equal(first.data, second.data)
    assert len(expected)
    assert box_iou(expected.xyxy, first.xyxy).amax(1).min() > overlap
    run("yolo", "predict", f"model={name}", f"source={image}", "save_txt", f"project={Path.cwd()}")
    np.testing.assert_allclose(np.loadtxt("predict/labels/0000.txt", ndmin=2)[:, 1:], first.xywhn, atol=1e-4)


def test_calibration_takes_training_images_as_predict_prepares_them(model, trained):
    first = trained[1].parent / "images/train/0000.jpg"
    model.predict(first, imgsz=(160, 160), rect=False)
    expected = model.predictor.preprocess([cv2.imread(str(first))])[0]
    assert torch.equal(samples.inputs(str(trained[1]), 4, [160, 160], 3, False)[0] / 255, expected)


def test_an_export_that_differs_is_an_error(model, trained, monkeypatch):
    def damage(exporter):
        exporter.model.model[-1].dec_bbox_head[-1].layers[-1].bias.data += 0.2

    model.add_callback("on_export_start", damage)
    with pytest.raises(AeroError, match=r"best\.onnx: its detections differ from PyTorch's"):
        model.export(format="onnx", imgsz=SIZE)


def test_an_export_has_all_its_queries(model, image):
    file = model.export(format="onnx", imgsz=SIZE, queries=400)
    assert len(YOLO(file).predict(image, conf=0.0)[0].boxes) == 400
    assert model.model.model[-1].num_queries == 300


def test_a_missing_package_names_its_extra(model, image, monkeypatch):
    file = model.export(format="onnx", imgsz=SIZE, simplify=False)
    monkeypatch.setattr(extras, "find_spec", lambda name: None if name in {"onnxruntime", "nncf"} else name)
    for call in lambda: model.export(format="onnx"), lambda: YOLO(file).predict(image):
        with pytest.raises(AeroError, match=re.escape("needs onnxruntime: pip install 'ultralytics-aero[onnx]'")):
            call()
    with pytest.raises(AeroError, match=re.escape("needs nncf: pip install 'ultralytics-aero[openvino]'")):
        model.export(format="openvino", quantize=8)


def test_the_manuals_program_needs_neither_us_nor_pytorch(model, image):
    manual = Path(__file__).parents[2] / "docs/deployment.md"
    (program,) = (
        block for block in re.findall(r"(?s)```python\n(.*?)```", manual.read_text("utf-8")) if "onnxruntime" in block
    )
    model.export(format="onnx", imgsz=256)
    cv2.imwrite("frame.jpg", cv2.resize(cv2.imread(str(image)), (701, 433)))
    blocked = "import sys; sys.modules.update(torch=None, ultralytics=None, ultralytics_aero=None)\n"
    printed = run("python", "-c", blocked + program, ULTRALYTICS_AERO_DISABLE="1").stdout
    assert len([line for line in program.splitlines() if line]) <= 10
    expected = YOLO("best.onnx").predict("frame.jpg")[0].boxes
    np.testing.assert_allclose(
        np.loadtxt(printed.splitlines()), torch.cat([expected.xywh, expected.data[:, 4:]], 1), atol=0.5
    )
