"""The host's exporter, with our calibration, our OpenVINO graph and a check at the end."""

import warnings
from copy import deepcopy
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.data import DataLoader
from ultralytics.engine.exporter import Exporter
from ultralytics.utils import LOGGER

from .. import __version__, arguments, extras
from ..errors import AeroError
from ..export import check, samples
from ..infer import tiles
from ..infer.output import apply_queries
from ..runtime import hardware

CALIBRATION_IMAGES, CHECKED_IMAGES = 128, 8


class AeroExporter(Exporter):
    """Exports every model that ends in our head."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with arguments.accepted():
            super().__init__(*args, **kwargs)

    def __call__(self, model: Any) -> str:
        model, args = deepcopy(model).float().eval(), self.args
        self.tile = tiles.side(args, model.tile)
        apply_queries(model, args)
        if args.quantize == 8 and not args.data:  # the host would download COCO images
            args.data = dict(getattr(model, "args", {})).get("data")
            if not args.data:
                raise AeroError("INT8 is calibrated on training images: give data=")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", torch.jit.TracerWarning)  # sizes become constants only in a fixed-size file
            warnings.filterwarnings("ignore", "Setting 'precise_0'")
            file = super().__call__(model)
        if args.format in check.FORMATS:
            with hardware.threads(hardware.cpu_threads()):
                check.compare(file, model, self._samples(CHECKED_IMAGES), args)
        else:
            LOGGER.warning(f"{file} was not compared with PyTorch. Validate it before you rely on it")
        return file

    def run_callbacks(self, event: str) -> None:
        if event == "on_export_start":
            # Several of the host's formats go by this name, to leave the normalised boxes alone.
            self.metadata |= {"head": "RTDETRDecoder", "aero": __version__, "tile": self.tile}
        super().run_callbacks(event)

    def _samples(self, count: int) -> list[torch.Tensor]:
        return samples.inputs(self.args.data, count, self.imgsz, self.metadata["channels"], bool(self.tile))

    def get_int8_calibration_dataloader(self, prefix: str = "") -> DataLoader:
        """Return training images, prepared as `predict` prepares them."""
        images = self._samples(CALIBRATION_IMAGES)
        LOGGER.info(f"{prefix} calibrating on {len(images)} training images of {self.args.data}")
        rows: Any = [{"img": image} for image in images]
        return DataLoader(rows, min(self.args.batch, len(rows)), drop_last=True)

    def export_onnx(self) -> str:
        extras.require("onnx", "ONNX export")
        self.args.simplify = self.args.simplify and find_spec("onnxslim") is not None
        return super().export_onnx()

    def export_openvino(self) -> str:
        extras.require("openvino", "OpenVINO export", *["nncf"] * (self.args.quantize == 8))
        from ..export import openvino

        with patch("ultralytics.utils.export.openvino.torch2openvino", openvino.convert):
            return super().export_openvino()
