"""The optional packages, by the extra that installs them."""

from importlib.util import find_spec
from pathlib import Path

from . import offline
from .errors import AeroError

MODULES = {
    "geo": ["pyproj", "rasterio", "shapely", "srt"],
    "import": ["transformers"],
    "onnx": ["onnx", "onnxruntime"],
    "openvino": ["openvino"],
}
RUNTIMES = {".onnx": "onnx", "_openvino_model": "openvino", ".xml": "openvino"}


def require(extra: str, purpose: str, *more: str) -> None:
    """Raise `AeroError` unless an extra's modules, and `more` of them, are there. Ultralytics would run pip unasked."""
    if missing := [name for name in (*MODULES[extra], *more) if find_spec(name) is None]:
        raise AeroError(f"{purpose} needs {' and '.join(missing)}: pip install 'ultralytics-aero[{extra}]'")


def require_runtime(file: str | Path) -> None:
    """Require what runs an exported file, and keep it from reporting to its maker."""
    for ending, extra in RUNTIMES.items():
        if Path(file).name.lower().endswith(ending):
            require(extra, str(file))
            offline.stop_telemetry()
