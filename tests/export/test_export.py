import os
import re
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
from support import OURS, run, shake
from ultralytics import RTDETR, YOLO
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.utils.metrics import box_iou
from ultralytics.utils.ops import xywh2xyxy

from ultralytics_aero import AeroError, extras, shipped
from ultralytics_aero.export import samples
from ultralytics_aero.images.scenes import scene

# Those of the operators that TensorRT's ONNX parser lists as supported which we expect to need.
TENSORRT = """
Abs Add And ArgMax AveragePool Cast Clip Concat Constant ConstantOfShape Conv Cos DepthToSpace Div Einsum Equal Erf Exp
Expand Flatten Gather GatherElements Gemm GlobalAveragePool Greater GridSample Identity LayerNormalization Less Log
MatMul Max MaxPool Min Mod Mul Neg Pad Pow Range Reciprocal ReduceMax ReduceMean ReduceSum Relu Reshape Resize Shape
Sigmoid Sin Slice Softmax Split Sqrt Squeeze Sub Tile TopK Transpose Unsqueeze Where
"""
SIZE = (192, 256)


FRAME = scene(np.random.default_rng(1), SIZE)[0].mean(2, keepdims=True).astype(np.uint8).repeat(3, 2)
slow = pytest.mark.slow


@pytest.fixture
def model(tmp_path):
    return YOLO(shutil.copy(shipped.find("aero-n-hituav.pt"), tmp_path / "best.pt"))


def assert_same_boxes(found, expected, overlap, slack):
    """Each of the best `cxcywh, score, class` has its place, class and score among those found."""
    expected = expected[(expected[:, 2:4] > 0).all(1)]
    assert len(expected) >= 5
    overlaps = box_iou(xywh2xyxy(expected[:, :4]), xywh2xyxy(found[:, :4]), eps=1e-12)
    alike = (expected[:, 5:] == found[:, 5]) & ((expected[:, 4:5] - found[:, 4]).abs() < slack)
    assert (overlaps * alike).amax(1).min() > overlap


def assert_runs_on_another_device(torchscript, x):
    traced = torch.jit.load(torchscript)  # whose `map_location` cannot be the meta device
    for module in traced.modules():
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
            setattr(module, name, tensor.to("meta"))
    outputs = traced(x.to("meta"))  # which refuses tensors from the CPU
    assert [output.device.type for output in outputs] == ["meta"] * 2


@slow
@pytest.mark.parametrize("name", [name for name in OURS if name != "aero-s.yaml"])  # it has aero-n's kinds of layers
@pytest.mark.parametrize("kind", ["onnx", "torchscript"])
@torch.no_grad()
def test_every_network_exports(name, kind):
    model = YOLO(name)
    shake(model.model.model[-1])
    for norm in (m for m in model.model.modules() if isinstance(m, torch.nn.BatchNorm2d)):
        norm.momentum = 1.0  # with their first statistics, all cells would score alike
    x = torch.rand(4, 3, 96, 64)
    model.model.train()(x)
    options = {"dynamic": True, "simplify": False, "imgsz": 64} if kind == "onnx" else {"imgsz": (96, 64)}
    file = model.export(format=kind, **options)
    if kind == "onnx":
        nodes = onnx.load(file).graph.node
        assert {node.domain for node in nodes} == {""}
        assert {node.op_type for node in nodes} <= set(TENSORRT.split())
    else:
        assert_runs_on_another_device(file, x)
    for found, expected in zip(AutoBackend(file)(x)[0], model.model.eval()(x)[0], strict=True):
        assert_same_boxes(found, expected[:10], 0.98, 0.01)


@slow
@pytest.mark.parametrize("name", ["la-detr.yaml", "aerortd.yaml"])
def test_the_papers_models_quantize(name, scenes, monkeypatch):
    monkeypatch.setattr("ultralytics_aero.adapter.exporter.CALIBRATION_IMAGES", 2)
    model = YOLO(name)
    file = model.export(format="openvino", quantize=8, imgsz=64, data=scenes)
    assert next(Path(file).glob("*.bin")).stat().st_size < 1.4 * sum(p.numel() for p in model.model.parameters())


@slow
@pytest.mark.parametrize(
    ("kind", "settings", "name", "overlap", "slack"),
    [
        ("onnx", {"dynamic": True}, "other.onnx", 0.999, 1e-3),
        ("torchscript", {}, "other.torchscript", 0.999, 1e-3),
        ("openvino", {"quantize": 16, "dynamic": True, "device": 0}, "other_openvino_model", 0.9, 0.1),
        ("openvino", {"quantize": 8}, "other_openvino_model", 0.75, 0.2),
    ],
)
def test_a_renamed_export_has_the_same_boxes_and_no_folder(kind, settings, name, overlap, slack, model, scenes):
    model.model.args["data"] = "/home/someone/client/data.yaml"
    shutil.move(
        model.export(format=kind, imgsz=SIZE, **settings | {"data": scenes} if kind != "torchscript" else {}), name
    )
    first, second, expected = (
        opened.predict(FRAME, **given)[0].boxes
        for opened, given in (
            (YOLO(name), {}),
            (RTDETR(name), {}),
            (model, {"quantize": 32, "imgsz": SIZE, "queries": 300}),
        )
    )
    assert torch.equal(first.data, second.data)
    assert_same_boxes(*(torch.cat([b.xywh, b.data[:, 4:]], 1) for b in (first, expected[:5])), overlap, slack)

    if kind == "torchscript":
        with zipfile.ZipFile(name) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    else:
        content = b"".join(file.read_bytes() for file in (Path(name), *Path(name).glob("*")) if file.is_file())
    assert b"data.yaml" in content
    for folder in (
        "/home/someone",
        scenes.parent,
        Path.cwd(),
        Path(samples.__file__).parents[1],
        Path(torch.__file__).parent,
    ):
        assert str(folder).encode() not in content

    found, scores = AutoBackend(name)(torch.from_numpy(FRAME).permute(2, 0, 1)[None] / 255)
    assert scores.shape == (1, 300, 5)
    torch.testing.assert_close(scores.gather(2, found[..., 5:].long()), found[..., 4:5], atol=0.01, rtol=0)


@slow
def test_an_export_has_the_checkpoints_size_scale_and_queries(model):
    model.model.args["imgsz"], model.model.object_side, model.model.model[-1].num_queries = 1344, 21.5, 400
    file = onnx.load(model.export(format="onnx", simplify=False))
    values = *file.graph.input, *file.graph.output
    shapes = {value.name: [d.dim_value for d in value.type.tensor_type.shape.dim] for value in values}
    assert (list(shapes), shapes["images"]) == (["images", "output0", "output1"], [1, 3, 1344, 1344])
    metadata = {entry.key: entry.value for entry in file.metadata_props}
    assert [metadata[key] for key in ("object_side", "trained_imgsz", "tile")] == ["21.5", "1344.0", "0"]
    assert AutoBackend("best.onnx")(torch.zeros(1, 3, 1344, 1344))[0].shape == (1, 400, 6)


@slow
@pytest.mark.parametrize(("given", "count"), [({"queries": 400}, 400), ({"max_det": 350}, 350), ({"max_det": 20}, 20)])
def test_the_user_sets_the_number_of_boxes(given, count, model):
    file = model.export(format="torchscript", imgsz=SIZE, **given)
    assert torch.jit.load(file)(torch.zeros(1, 3, *SIZE))[0].shape == (1, count, 6)
    assert model.model.model[-1].num_queries == 300


@slow
def test_an_export_that_differs_is_an_error(model):
    def damage(exporter):
        exporter.model.model[-1].dec_bbox_head[-1].layers[-1].bias.data += 0.2

    model.add_callback("on_export_start", damage)
    with pytest.raises(AeroError, match=r"best\.torchscript: its detections differ from PyTorch's"):
        model.export(format="torchscript", imgsz=SIZE)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"format": "NCNN"}, "no top-k"),
        ({"format": "ncnnn"}, "no top-k"),
        ({"format": "rknn", "quantize": 8}, "no top-k"),
        ({"format": "tflite", "quantize": 8}, "no top-k"),
        ({"format": "axelera"}, "every layer in INT8"),
        ({"format": "trt", "queries": 3841}, "top-k stops at 3840"),
        ({"format": "engine", "max_det": 5000}, "top-k stops at 3840"),
    ],
)
def test_a_format_that_cannot_run_the_head_is_refused_and_nothing_is_written(given, message, model, tmp_path):
    with pytest.raises(AeroError, match=message):
        model.export(imgsz=64, **given)
    assert [file.name for file in tmp_path.iterdir()] == ["best.pt"]


def test_other_formats_get_the_detections_alone(model, monkeypatch):
    from ultralytics.engine.exporter import Exporter

    shapes = []
    monkeypatch.setattr(Exporter, "export_coreml", lambda self: shapes.append(self.model(self.im).shape))
    model.export(format="coreml", imgsz=128)
    assert shapes == [(1, 300, 6)]


@pytest.mark.parametrize("start", ["export", "predict"])
def test_telemetry_is_off_before_a_runtime_starts(start, model, monkeypatch):
    switches = "ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "NNCF_CI"
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k not in switches})
    if start == "export":
        model.add_callback("on_export_start", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            model.export(format="openvino", imgsz=64)
    else:
        extras.require_runtime("best_int8_openvino_model/")
    assert [os.environ.get(name) for name in switches] == ["1"] * 3


def test_calibration_takes_training_images_as_predict_prepares_them(model, scenes):
    first = scenes.parent / "images/train/0000.jpg"
    model.predict(first, imgsz=(160, 160), rect=False)
    expected = model.predictor.preprocess([cv2.imread(str(first))])[0]
    assert torch.equal(samples.inputs(str(scenes), 4, [160, 160], 3, False)[0] / 255, expected)


def test_a_missing_package_names_its_extra(model, scenes, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None if name in {"onnxruntime", "nncf"} else name)
    for call in lambda: model.export(format="onnx", imgsz=64), lambda: extras.require_runtime("best.onnx"):
        with pytest.raises(AeroError, match=re.escape("needs onnxruntime: pip install 'ultralytics-aero[onnx]'")):
            call()
    with pytest.raises(AeroError, match=re.escape("needs nncf: pip install 'ultralytics-aero[openvino]'")):
        model.export(format="openvino", quantize=8, imgsz=64, data=scenes)


@slow
def test_the_manuals_program_needs_neither_us_nor_pytorch(model):
    manual = Path(__file__).parents[2] / "docs/deployment.md"
    (program,) = (
        block for block in re.findall(r"(?s)```python\n(.*?)```", manual.read_text("utf-8")) if "onnxruntime" in block
    )
    model.export(format="onnx", imgsz=256)
    cv2.imwrite("frame.jpg", cv2.resize(FRAME, (701, 433)))
    blocked = "import sys; sys.modules.update(torch=None, ultralytics=None, ultralytics_aero=None)\n"
    printed = run("python", "-c", blocked + program, ULTRALYTICS_AERO_DISABLE="1").stdout
    assert len([line for line in program.splitlines() if line]) <= 10
    expected = YOLO("best.onnx").predict("frame.jpg", tile=0)[0].boxes
    np.testing.assert_allclose(
        np.loadtxt(printed.splitlines()), torch.cat([expected.xywh, expected.data[:, 4:]], 1), atol=0.5
    )
