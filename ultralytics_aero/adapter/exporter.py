"""Ultralytics' exporter, with our calibration, our OpenVINO graph and a check at the end."""

import sys
import warnings
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from ultralytics.engine.exporter import Exporter
from ultralytics.utils import LOGGER

from .. import __version__, arguments, extras, offline
from ..errors import AeroError
from ..export import check, formats, privacy, samples
from ..runtime import threads
from .patches import replaced

CALIBRATION_IMAGES, CHECKED_IMAGES = 128, 8


class AeroExporter(Exporter):
    """Exports every model that ends in our head."""

    metadata: dict[str, Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)

    def __call__(self, model: Any) -> str:
        args = self.args
        args.format, queries = args.format.lower(), self._settle_queries(model.model[-1].num_queries)
        formats.refuse_unable(args.format, args.quantize, queries)
        if args.quantize == 8 and not args.data:  # Ultralytics would download COCO images
            args.data = dict(getattr(model, "args", {})).get("data")
            if not args.data:
                raise AeroError("INT8 is calibrated on training images: give data=")
        if args.format == "openvino":
            args.device = "cpu"  # the file is the same for every device, and its converter works on the CPU
        model = deepcopy(model).cpu().float().eval()
        model.model[-1].num_queries, model.model[-1].floor = queries, None
        offline.stop_telemetry()
        with threads.using(), warnings.catch_warnings():
            warnings.simplefilter("ignore", torch.jit.TracerWarning)  # sizes become constants only in a fixed-size file
            warnings.filterwarnings("ignore", "Setting 'precise_0'")
            file = super().__call__(model)
            if args.format in formats.CHECKED:
                device = self.device if args.format == "torchscript" else torch.device("cpu")
                check.compare(file, model, self._samples(CHECKED_IMAGES), args, device)
            else:
                LOGGER.warning(f"{file} was not compared with PyTorch. Validate it before you rely on it")
        return file

    def _settle_queries(self, trained: int) -> int:
        """Return the file's number of queries. It has a box for each of them, unless the user gave `max_det`."""
        cap = arguments.cap(self.args)
        self.args.max_det = cap or sys.maxsize
        return getattr(self.args, "queries", None) or max(trained, cap or 0)

    def run_callbacks(self, event: str) -> None:
        if event == "on_export_start":  # Ultralytics has resolved the format's name, and made its copy of the model
            head = self.model.model[-1]
            formats.refuse_unable(self.args.format, self.args.quantize, head.num_queries)
            if self.args.format not in formats.WITH_SCORES:
                head.register_forward_hook(lambda _module, _inputs, outputs: outputs[0])
            self.metadata = privacy.without_folders(self.metadata) | self._facts()
            threads.switch(threads.count())
        super().run_callbacks(event)

    def _facts(self) -> dict[str, Any]:
        """Return what `predict` needs to run the file as it would run the checkpoint."""
        asked, trained = getattr(self.args, "tile", None), self.model.tile
        tile = trained or max(arguments.SMALLEST_TILE, *self.imgsz) if asked == "auto" else asked
        sides = {name: getattr(self.model, name, None) for name in ("object_side", "frame_side")}
        sides["trained_imgsz"] = np.max(dict(getattr(self.model, "args", {})).get("imgsz") or 0)
        return {
            "head": "RTDETRDecoder",  # several formats go by this name, to leave the normalised boxes alone
            "aero": __version__,
            "tile": int(trained if tile is None else tile),
        } | {name: float(side) for name, side in sides.items() if side}

    def _samples(self, count: int) -> list[torch.Tensor]:
        return samples.inputs(self.args.data, count, self.imgsz, self.metadata["channels"], bool(self.metadata["tile"]))

    def get_int8_calibration_dataloader(self, prefix: str = "") -> DataLoader:
        """Return training images, prepared as `predict` prepares them."""
        images = self._samples(CALIBRATION_IMAGES)
        LOGGER.info(f"{prefix} calibrating on {len(images)} training images of {self.args.data}")
        items: Any = [{"img": image} for image in images]
        return DataLoader(items, min(self.args.batch, len(items)), drop_last=True)

    def export_torchscript(self) -> str:
        file = super().export_torchscript()
        privacy.drop_tracebacks(Path(file))
        return file

    def export_onnx(self) -> str:
        extras.require("onnx", "ONNX export")
        from ultralytics.utils.export import engine

        self.args.simplify = self.args.simplify and find_spec("onnxslim") is not None
        names, convert = ["output0", "output1"][: 1 + (self.args.format in formats.WITH_SCORES)], engine.torch2onnx

        def with_our_outputs(*args: Any, dynamic: Any = None, **kwargs: Any) -> Any:
            axes = dynamic and dynamic | {name: {0: "batch", 1: "queries"} for name in names}
            return convert(*args, **kwargs | {"output_names": names, "dynamic": axes})

        with replaced(engine, torch2onnx=with_our_outputs):
            return super().export_onnx()

    def export_openvino(self) -> str:
        extras.require("openvino", "OpenVINO export", *["nncf"] * (self.args.quantize == 8))
        from ultralytics.utils.export import openvino as theirs

        from ..export import openvino

        with replaced(theirs, torch2openvino=openvino.convert):
            return super().export_openvino()
