"""One model, as the benchmark scores it or times it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.models.yolo.detect import DetectionPredictor
from ultralytics.utils.nms import non_max_suppression

from ..adapter.predictor import AeroPredictor
from ..errors import AeroError
from ..labels.detections import CAP, from_corners
from ..nn import widths
from ..runtime import backends, threads
from .plan import Terms, files_of

NEGLIGIBLE = 0.001  # the score below which `val` drops a box
SHOWN = 0.25  # and below which `predict` does


class EveryClassPredictor(DetectionPredictor):
    """Predicts with a YOLO as its own `val` does, where NMS keeps a box under each class that it scores for."""

    def postprocess(self, preds: Any, img: torch.Tensor, orig_imgs: list[np.ndarray], **_: Any) -> list[Any]:
        args = self.args
        options = {"multi_label": True, "max_det": args.max_det, "end2end": getattr(self.model, "end2end", False)}
        kept = non_max_suppression(preds, args.conf, args.iou, args.classes, args.agnostic_nms, **options)
        return self.construct_results(kept, img, orig_imgs)


class Runner:
    """A checkpoint or exported file behind `predict`: with its defaults, or set up for `scoring`."""

    def __init__(self, weights: str | Path, terms: Terms, settings: dict[str, Any], scoring: bool = False) -> None:
        self.weights, self.model, first = weights, YOLO(weights), terms.labels.frames[0].image
        if self.model.task != "detect":
            raise AeroError(f"{weights}: a {self.model.task} model, not a detector")
        self.arguments: dict[str, Any] = {"device": terms.device, "verbose": False, "save": False}
        if terms.imgsz:
            self.arguments["imgsz"] = terms.imgsz
        self.arguments |= {key: value for key, value in settings.items() if key not in {"conf", "max_det", "device"}}
        self.predict(first)
        ours = isinstance(self.model.predictor, AeroPredictor)
        if not ours and (size := self.model.predictor.model.metadata.get("imgsz")):
            self.arguments.setdefault("imgsz", size)  # Ultralytics would run a dynamic export at 640
        if scoring:
            self.arguments |= {"conf": NEGLIGIBLE} | ({"multi_label": True} if ours else {"max_det": CAP})
            if type(self.model.predictor) is DetectionPredictor:
                self.model.predictor = None
                self.predict(first, predictor=EveryClassPredictor)
        self.backend = self.model.predictor.model
        threads.switch(backends.torch_threads(self.backend))  # Ultralytics picks its own count when it loads a model
        if not ours:
            backends.limit_threads(self.backend, weights, terms.threads)
        self.classes = _class_map(self.backend.names, terms.labels.names, weights)

    @property
    def in_pytorch(self) -> bool:
        return isinstance(self.model.model, torch.nn.Module)

    def predict(self, image: Path, **extra: Any) -> Any:
        """Go from an image file to `Results`. A stream, because a list would make Ultralytics decode it another way."""
        (result,) = self.model.predict(str(image), stream=True, **self.arguments | extra)
        return result

    def detect(self, image: Path) -> np.ndarray:
        """Return an image's `ltwh, score, class` detections, under the dataset's class numbers."""
        found = from_corners(self.predict(image).boxes.data.cpu().numpy())
        found[:, 5] = self.classes[found[:, 5].astype(int)]
        return found[found[:, 5] >= 0]

    def heatmap(self, image: Path) -> bytes | None:
        """Return Ultralytics' picture of where the strongest detections come from. It needs gradients and one pass."""
        if not self.in_pytorch:
            return None
        self.predict(image)
        if max(getattr(self.model.predictor, "views", [1])) > 1:
            return None
        with TemporaryDirectory() as folder:
            self.predict(image, visualize=True, save_dir=folder, conf=SHOWN)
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
