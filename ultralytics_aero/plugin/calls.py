"""Give each call on one of our models our defaults, and nothing of any other call."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import RLock
from typing import Any

from .. import arguments
from ..errors import NOTHING_TO_RESUME, AeroError, one_line
from . import capabilities
from .routing import is_ours

TRACKER = "aero-tracker.yaml"

_preparing = RLock()  # `Model.predict` writes a call's arguments into the predictor that all calls share


def _explicit(model: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Add to a call's arguments the names of those that the user chose, there or in `model.overrides`."""
    names = {name for name, value in given.items() if value is not None} | model.overrides.keys() & {"max_det"}
    size = model.overrides.get("imgsz")
    if size and model.ckpt is not None and size != model.ckpt.get("train_args", {}).get("imgsz"):  # not an export
        names.add("imgsz")
    return given | {"explicit": sorted(names & {"imgsz", "max_det"})}


def predict(
    original: Callable[..., Any], self: Any, source: Any = None, stream: bool = False, *args: Any, **kwargs: Any
) -> Any:
    """Wrap `Model.predict`."""
    if not is_ours(self):
        return original(self, source, stream, *args, **kwargs)
    capabilities.require("predict")
    if kwargs.get("visualize"):
        capabilities.require("draw heatmaps")
    if kwargs.get("mode") == "track":
        kwargs.setdefault("tracker", self.overrides.get("tracker", TRACKER))
    with _preparing, arguments.accepted():
        if hasattr(self.predictor, "fork") and self.predictor.busy.locked():
            self.predictor = self.predictor.fork()
        results = original(self, source, True, *args, **_explicit(self, kwargs))  # as a stream, nothing runs yet
        self.predictor.stream = stream
    return results if stream or results is None else list(results)  # the `yolo` command keeps no results


def _with_our_arguments(task: str, original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    if not is_ours(self):
        return original(self, *args, **kwargs)
    capabilities.require(task)
    with arguments.accepted():
        return original(self, *args, **_explicit(self, kwargs))


val = partial(_with_our_arguments, "validate")  # wraps `Model.val`
export = partial(_with_our_arguments, "export")  # wraps `Model.export`


def train(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Model.train`, which answers a request to resume a finished run by starting a new one."""
    if not is_ours(self):
        return original(self, *args, **kwargs)
    capabilities.require("train")
    if kwargs.get("resume") is True and not (self.ckpt or {}).get("optimizer"):
        raise AeroError(f"{self.model_name}: {NOTHING_TO_RESUME}")
    with scale_from_data(self, kwargs):
        return original(self, *args, **kwargs)


@contextmanager
def scale_from_data(model: Any, given: dict[str, Any]) -> Iterator[None]:
    """Keep a checkpoint's `imgsz` from reaching the trainer as the user's choice."""
    own = model.overrides
    chosen = "imgsz" in _explicit(model, given)["explicit"]
    hidden = model.overrides = {name: value for name, value in own.items() if chosen or name != "imgsz"}
    try:
        yield
    finally:
        if model.overrides is hidden:  # a finished run has put its own there
            model.overrides = own


def solution_init(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> None:
    """Wrap `BaseSolution.__init__`, which would hand its own defaults to `track` as if the user had given them."""
    original(self, *args, **kwargs)
    if is_ours(self.model):
        for name in {"conf", "imgsz", "max_det", "tracker"} - kwargs.keys():
            self.track_add_args.pop(name, None)


def entrypoint(original: Callable[..., Any], debug: str = "", *args: Any, **kwargs: Any) -> Any:
    """Wrap the `yolo` command, so that our errors are one line. A program that calls it still gets the exception."""
    try:
        return original(debug, *args, **kwargs)
    except AeroError as error:
        if debug:
            raise
        print(f"yolo: {one_line(error)}", file=sys.stderr)
        raise SystemExit(1) from None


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
