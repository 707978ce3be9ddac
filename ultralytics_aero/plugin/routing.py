"""Decide who runs a model: its head does, not its file name or the class it was opened with."""

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from .. import extras, shipped
from . import capabilities
from .names import FEATURES
from .parser import names_our_blocks

OUR_HEAD, STOCK_HEAD = "AeroDecoder", "RTDETRDecoder"
# Each is imported only when it is asked for, so a trainer that no longer fits Ultralytics leaves prediction working.
OUR_CLASSES = {
    "model": ("load", "nn.model", "AeroModel"),
    "predictor": ("predict", "adapter.predictor", "AeroPredictor"),
    "validator": ("validate", "adapter.validator", "AeroValidator"),
    "trainer": ("train", "adapter.trainer", "AeroTrainer"),
    "exporter": ("export", "adapter.exporter", "AeroExporter"),
}


def _our_class(key: str) -> Any:
    capability, module, name = OUR_CLASSES[key]
    with capabilities.importing_for(capability):
        return getattr(import_module(f"ultralytics_aero.{module}"), name)


def is_ours(model: Any) -> bool:
    """Say whether a `Model` has our head."""
    if model.predictor and isinstance(model.model, str | Path):  # spare each call a look into the exported file
        return hasattr(model.predictor, "fork")
    return _head(model) == OUR_HEAD


def _head(model: Any) -> str | None:
    """Name the head of a `Model` that we take an interest in: one with our head, or with our blocks."""
    network = model.model
    return OUR_HEAD if _our_export(network) else _head_of_config(getattr(network, "yaml", None))


def _our_export(network: Any) -> dict[str, Any] | None:
    """Return the metadata of an exported file with our head."""
    if not isinstance(network, str | Path) or capabilities.moved("recognise its exports"):
        return None
    from ultralytics.nn.backends.base import BaseBackend

    metadata = BaseBackend.read_metadata(network)
    return metadata if "aero" in metadata or metadata.get("head") == OUR_HEAD else None  # the latter from 0.1.0


def _head_of_config(config: Any) -> str | None:
    return config["head"][-1][2] if isinstance(config, dict) and names_our_blocks(config) else None


def _runner(head: str | None, key: str) -> Any:
    """Return the model, trainer, validator or predictor class for a head, or None to let Ultralytics choose."""
    if head is None:
        return None
    if key == "model":
        capabilities.require("build a model from its YAML")
    if head == OUR_HEAD:
        return _our_class(key)
    if head == STOCK_HEAD:
        from ultralytics import RTDETR

        return RTDETR.task_map.fget(None)["detect"][key]
    return None


def smart_load(original: Callable[..., Any], self: Any, key: str, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Model._smart_load`."""
    stock = partial(original, self, key, *args, **kwargs)
    if self.model is not None:
        if (head := _head(self)) and isinstance(self.model, str | Path):
            extras.require_runtime(self.model)
        return _runner(head, key) or stock()

    def build(config: dict[str, Any], *args: Any, **kwargs: Any) -> Any:  # only now is the YAML's content at hand
        if network := _runner(_head_of_config(config), key):
            self.task = "detect"
        return (network or stock())(config, *args, **kwargs)

    return build if key == "model" else stock()


def model_init(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> None:
    """Wrap `Model.__init__`, to report an Ultralytics that is changed or untested, and to recall an export's size."""
    name = str(args[0] if args else kwargs.get("model"))
    if name in shipped.files() and shipped.find(name) != name:
        capabilities.require("find its files by name")  # Ultralytics would look for it online
        capabilities.require("load")
    original(self, *args, **kwargs)
    network = getattr(self, "model", None)
    if metadata := _our_export(network):  # Ultralytics would run a dynamic file at 640
        capabilities.require("load")
        self.overrides["imgsz"] = max(json.loads(str(metadata["imgsz"])))
    if metadata or _head_of_config(getattr(network, "yaml", None)):
        capabilities.mention_untested_release()


def export(original: Callable[..., Any], self: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Exporter.__call__`: Ultralytics has no way to choose an exporter by model."""
    if _head_of_config(getattr(model, "yaml", None)) == OUR_HEAD:
        exporter = _our_class("exporter")
        if not isinstance(self, exporter):
            if (feature := f"export to {self.args.format.lower()}") in FEATURES:
                capabilities.require(feature)
            if self.args.quantize == 8:
                capabilities.require("calibrate INT8")
            return exporter(overrides=vars(self.args), _callbacks=self.callbacks)(model)
    return original(self, model, *args, **kwargs)
