"""Decide who runs a model: its head does, not its file name or the class it was opened with."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from .. import arguments, extras, host, shipped
from ..errors import NOTHING_TO_RESUME, AeroError
from .parser import names_our_blocks

OUR_HEAD, HOST_HEAD = "AeroDecoder", "RTDETRDecoder"


def _head(model: Any) -> str | None:
    """Name the head of a `Model` that we take an interest in: one with our head, or with our blocks."""
    network = model.model
    return OUR_HEAD if _our_export(network) else _head_of_config(getattr(network, "yaml", None))


def _our_export(network: Any) -> dict[str, Any] | None:
    """Return the metadata of an exported file with our head."""
    if not isinstance(network, str | Path) or not host.intact("nn.backends.base:BaseBackend.read_metadata"):
        return None
    from ultralytics.nn.backends.base import BaseBackend

    metadata = BaseBackend.read_metadata(network)
    return metadata if "aero" in metadata or metadata.get("head") == OUR_HEAD else None  # the latter from 0.1.0


def _head_of_config(config: Any) -> str | None:
    return config["head"][-1][2] if isinstance(config, dict) and names_our_blocks(config) else None


def _runner(head: str | None, key: str) -> Any:
    """Return the model, trainer, validator or predictor class for a head, or None to leave the choice to the host."""
    if head is None:
        return None
    host.require()
    if head == OUR_HEAD:
        from ..adapter.predictor import AeroPredictor
        from ..adapter.trainer import AeroTrainer
        from ..adapter.validator import AeroValidator
        from ..nn.model import AeroModel

        return {"model": AeroModel, "trainer": AeroTrainer, "validator": AeroValidator, "predictor": AeroPredictor}[key]
    if head == HOST_HEAD:
        from ultralytics import RTDETR

        return RTDETR.task_map.fget(None)["detect"][key]
    return None


def smart_load(original: Callable[..., Any], self: Any, key: str, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Model._smart_load`."""
    hosts = partial(original, self, key, *args, **kwargs)
    if self.model is not None:
        if (head := _head(self)) and isinstance(self.model, str | Path):
            extras.require_runtime(self.model)
        return _runner(head, key) or hosts()

    def build(config: dict[str, Any], *args: Any, **kwargs: Any) -> Any:  # only now is the YAML's content at hand
        if network := _runner(_head_of_config(config), key):
            self.task = "detect"
        return (network or hosts())(config, *args, **kwargs)

    return build if key == "model" else hosts()


def model_init(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> None:
    """Wrap `Model.__init__`, to report a changed host whichever seams have moved, and to recall an export's size."""
    if str(args[0] if args else kwargs.get("model")) in shipped.files():
        host.require()
    original(self, *args, **kwargs)
    if metadata := _our_export(getattr(self, "model", None)):  # the host would run a dynamic file at 640
        self.overrides["imgsz"] = max(json.loads(str(metadata["imgsz"])))


def with_our_arguments(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Model.predict` and `Model.export`, which have the arguments checked before any class of ours sees them."""
    tracking = kwargs.get("mode") == "track"
    ours = (tracking or kwargs.keys() & {*arguments.NAMES, "max_det"}) and _head(self) == OUR_HEAD
    if ours and tracking:
        kwargs.setdefault("tracker", "aero-tracker.yaml")
    if ours and type(kwargs.get("max_det")) is int:
        kwargs["max_det"] = arguments.Chosen(kwargs["max_det"])
    with arguments.accepted() if ours else nullcontext():
        return original(self, *args, **kwargs)


def export(original: Callable[..., Any], self: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Exporter.__call__`: the host has no way to choose an exporter by model."""
    if _head_of_config(getattr(model, "yaml", None)) == OUR_HEAD:
        from ..adapter.exporter import AeroExporter

        if not isinstance(self, AeroExporter):
            return AeroExporter(overrides=vars(self.args), _callbacks=self.callbacks)(model)
    return original(self, model, *args, **kwargs)


def train(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Model.train`, which answers a request to resume a finished run by starting a new one."""
    if kwargs.get("resume") is True and _head(self) == OUR_HEAD and not (self.ckpt or {}).get("optimizer"):
        raise AeroError(f"{self.model_name}: {NOTHING_TO_RESUME}")
    return original(self, *args, **kwargs)


def check_dict_alignment(
    original: Callable[..., Any], base: dict[str, Any], custom: dict[str, Any], *args: Any, **kwargs: Any
) -> None:
    """Wrap `cfg.check_dict_alignment`.

    The `yolo` command checks once before it knows the model, against keys that include the modes. Our arguments pass
    there, and a stock model rejects them at its own check.
    """
    if arguments.accepting.get() or "predict" in base:
        arguments.check(custom)
        base = {**dict.fromkeys(arguments.NAMES), **base}
    original(base, custom, *args, **kwargs)
