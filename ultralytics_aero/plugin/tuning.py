"""Make `model.tune()` search around our recipe, so that its first trial is what `train` would do."""

from collections.abc import Callable
from typing import Any

from .. import arguments
from . import capabilities
from .calls import scale_from_data
from .routing import is_ours

# Ultralytics' own ranges would clip our weight decay to a fiftieth, and hold settings that our loss or crops lack.
SPACE = {
    "lrf": (0.01, 0.5),
    "momentum": (0.8, 0.98, 0.3),
    "warmup_epochs": (0.0, 3.0),
    "box": (2.0, 20.0),
    "cls": (0.1, 2.0),
    "hsv_h": (0.0, 0.1),
    "hsv_s": (0.0, 0.9),
    "hsv_v": (0.0, 0.9),
    "translate": (0.0, 0.3),
    "scale": (0.0, 0.7),
    "flipud": (0.0, 0.5),
    "fliplr": (0.0, 0.5),
}
RELATIVE = {"lr0": (0.1, 3), "weight_decay": (0, 3)}  # to the recipe's, which depend on the optimizer
BOOKKEEPING = {"data", "exist_ok", "mode", "model", "name", "plots", "project", "resume", "task"}


def tune(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
    """Wrap `Model.tune`."""
    if not is_ours(self):
        return original(self, *args, **kwargs)
    capabilities.require("train")
    capabilities.require("tune")
    if "optimizer" not in (kwargs.get("space") or {}):
        kwargs.setdefault("optimizer", "auto")  # Ultralytics takes AdamW, because its own `auto` ignores `lr0`
    with scale_from_data(self, kwargs):
        if args[0] if args else kwargs.get("use_ray"):  # Ray's trials call `train`
            return original(self, *args, **kwargs)
        return original(self, *args, **kwargs, explicit=True)


def tuner_init(original: Callable[..., Any], self: Any, args: Any = None, *more: Any, **kwargs: Any) -> None:
    """Wrap `Tuner.__init__`. It passes every default on to its trials, where each would count as the user's choice."""
    if not isinstance(args, dict) or not args.pop("explicit", False):
        return original(self, *([] if args is None else [args]), *more, **kwargs)
    from ultralytics.utils import DEFAULT_CFG_DICT

    from ..train import recipe

    start = DEFAULT_CFG_DICT | recipe.defaults(args) | args
    ranges = {name: tuple(start[name] * end for end in ends) for name, ends in RELATIVE.items()}
    for name, (low, high, *gain) in SPACE.items():
        ranges[name] = (min(low, start[name]), max(high, start[name]), *gain)
    space = args.get("space") or ranges
    given = {name: start[name] for name in space if name in start} | args
    with arguments.accepted():
        original(self, given | {"space": space}, *more, **kwargs)
    for name in vars(self.args).keys() - given.keys() - BOOKKEEPING:
        delattr(self.args, name)
