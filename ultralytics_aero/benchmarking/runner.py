"""One model, run the same way for its accuracy and for its latency."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from ultralytics import YOLO

from ..errors import AeroError
from ..labels.detections import CAP, from_corners
from ..nn import AeroDecoder, widths
from ..runtime import backends
from .plan import Terms, files_of


class Runner:
    """A checkpoint or exported file behind the host's `predict`, on the benchmark's threads and cap."""

    def __init__(self, weights: str | Path, terms: Terms, settings: dict[str, Any]) -> None:
        self.weights, self.model = weights, YOLO(weights)
        if self.model.task != "detect":
            raise AeroError(f"{weights}: a {self.model.task} model, not a detector")
        self.arguments: dict[str, Any] = {"max_det": CAP, "device": terms.device, "verbose": False, "save": False}
        if terms.imgsz:
            self.arguments["imgsz"] = terms.imgsz
        if self.in_pytorch and isinstance(head := self.model.model.model[-1], AeroDecoder):
            self.arguments["queries"] = head.num_queries  # the cap alone would raise them
        self.arguments |= {key: value for key, value in settings.items() if key not in {"conf", "max_det", "device"}}
        self.predict(terms.labels.frames[0].image)
        self.backend = self.model.predictor.model
        # Beside another runtime, PyTorch's idle threads would spin on the cores that it needs.
        self.torch_threads = terms.threads if backends.in_pytorch(self.backend) else 1
        torch.set_num_threads(self.torch_threads)  # the host picks its own count when it loads a model
        backends.limit_threads(self.backend, weights, terms.threads)
        self.classes = _class_map(self.backend.names, terms.labels.names, weights)

    @property
    def in_pytorch(self) -> bool:
        return isinstance(self.model.model, torch.nn.Module)

    def predict(self, image: Path, **extra: Any) -> Any:
        """Go from an image file to `Results`. A stream, because a list would make the host decode it another way."""
        (result,) = self.model.predict(str(image), stream=True, **self.arguments, **extra)
        return result

    def detect(self, image: Path) -> np.ndarray:
        """Return an image's detections down to a negligible score, under the dataset's class numbers."""
        rows = from_corners(self.predict(image, conf=0.001).boxes.data.cpu().numpy())
        rows[:, 5] = self.classes[rows[:, 5].astype(int)]
        return rows[rows[:, 5] >= 0]

    def heatmap(self, image: Path) -> bytes | None:
        """Return the host's picture of where the strongest detections come from. It needs gradients and one pass."""
        if not self.in_pytorch or getattr(self.model.predictor, "tiler", None):
            return None
        with TemporaryDirectory() as folder:
            self.predict(image, visualize=True, save_dir=folder)
            return next(Path(folder).glob("*_cam.jpg")).read_bytes()

    def describe(self) -> dict[str, Any]:
        """Return the columns that do not depend on the data. GFLOPs are for a square input, as the papers count."""
        side = max(self.model.predictor.imgsz)
        facts = {
            "imgsz": side,
            "runtime": self._runtime(),
            "MB": sum(f.stat().st_size for f in files_of(self.weights)) / 1e6,
        }
        if self.in_pytorch:
            parameters, gflops = widths.size(self.model.model, side)
            facts |= {"params": parameters / 1e6, "GFLOPs": gflops or None}
        return facts

    def _runtime(self) -> str:
        stored = {8: "int8", 16: "fp16"}.get(self.backend.metadata.get("args", {}).get("quantize"))
        precision = stored or ("fp16" if self.backend.fp16 else "fp32")
        if self.in_pytorch and backends.computes_in(self.backend.model) == torch.bfloat16:
            precision = "bf16"
        if self.backend.format == "openvino":  # it computes in the processor's fastest float, whatever is stored
            computed = self.backend.ov_compiled_model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
            precision = ("int8 + " if stored == "int8" else "") + {"f32": "fp32", "f16": "fp16"}.get(computed, computed)
        name = {"pt": "PyTorch", "onnx": "ONNX Runtime", "openvino": "OpenVINO"}.get(self.backend.format)
        return f"{name or self.backend.format} {precision}"


def _class_map(own: dict[int, str], wanted: list[str], weights: str | Path) -> np.ndarray:
    """Map a model's classes to the dataset's: by name, or by number if it has as many under other names."""
    numbers = {name.lower(): i for i, name in enumerate(wanted)}
    by_name = np.array([numbers.get(name.lower(), -1) for name in own.values()])
    if len(own) == len(wanted) and all(found in (-1, i) for i, found in enumerate(by_name)):
        return np.arange(len(own))
    if (by_name < 0).all():
        raise AeroError(f"{weights}: has none of the dataset's classes")
    return by_name
