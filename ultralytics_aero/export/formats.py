"""What each export format can do with our head."""

from typing import Any

from ..errors import AeroError

CHECKED = {"onnx", "openvino", "torchscript"}  # run and compared with PyTorch after the export
WITH_SCORES = {*CHECKED, "engine"}  # Ultralytics reads a second output of the other formats as a segmentation's
TENSORRT_TOP_K = 3840

_NO_TOP_K = "has no top-k, which this model needs to choose its queries"
_ALL_INT8 = "runs every layer in INT8, which this model's decoder does not survive"
UNABLE = {
    **dict.fromkeys(("edgetpu", "executorch", "imx", "ncnn", "paddle", "qnn", "rknn"), _NO_TOP_K),
    **dict.fromkeys(("axelera", "deepx", "xilinx"), _ALL_INT8),
    "hailo": "takes only YOLO heads",
}
UNABLE_IN_INT8 = {"litert", "saved_model", "tfjs", "tflite"}


def refuse_unable(name: str, quantize: Any, queries: int) -> None:
    """Raise `AeroError` if a file of this format could not run the model."""
    instead = "Use onnx, openvino, torchscript or engine"
    if name in UNABLE:
        raise AeroError(f"format={name} {UNABLE[name]}. {instead}")
    if name in UNABLE_IN_INT8 and quantize in {8, "w8a16"}:
        raise AeroError(f"format={name} with quantize={quantize} {_NO_TOP_K}. {instead}")
    if name in {"engine", "tensorrt", "trt"} and queries > TENSORRT_TOP_K:
        raise AeroError(
            f"format={name}: TensorRT's top-k stops at {TENSORRT_TOP_K}, and this file would have {queries} queries. "
            f"Give queries={TENSORRT_TOP_K} or fewer"
        )
