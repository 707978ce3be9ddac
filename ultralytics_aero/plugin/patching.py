"""Put our wrappers around Ultralytics' functions.

A wrapper takes Ultralytics' function, then that function's arguments. Until a call concerns one of our models or
datasets, wrappers import nothing else of ours, so stock models keep working under a release that we do not support.
"""

import sys
from collections.abc import Callable
from functools import reduce, wraps
from inspect import ismethod
from typing import Any

from . import calls, capabilities, files, parser, routing, tuning

WRAPPERS: dict[str, Callable[..., Any]] = {
    "cfg:check_dict_alignment": calls.check_dict_alignment,
    "cfg:entrypoint": calls.entrypoint,
    "data.utils:check_det_dataset": files.check_det_dataset,
    "engine.exporter:Exporter.__call__": routing.export,
    "engine.model:Model.__init__": routing.model_init,
    "engine.model:Model._smart_load": routing.smart_load,
    "engine.model:Model.export": calls.export,
    "engine.model:Model.predict": calls.predict,
    "engine.model:Model.train": calls.train,
    "engine.model:Model.tune": tuning.tune,
    "engine.model:Model.val": calls.val,
    "engine.tuner:Tuner.__init__": tuning.tuner_init,
    "nn.tasks:_SafeLoad.loading": files.restricted_loading,
    "nn.tasks:parse_model": parser.parse_model,
    "nn.tasks:torch_safe_load": files.torch_safe_load,
    "solutions.solutions:BaseSolution.__init__": calls.solution_init,
    "utils.checks:check_file": files.check_file,
}


def patch(module: str) -> None:
    """Wrap the functions of one module that has just loaded. A moved one is left for `capabilities` to report."""
    for target, wrapper in WRAPPERS.items():
        where, attribute = target.split(":")
        if f"ultralytics.{where}" == module and capabilities.intact(target):
            *parents, name = attribute.split(".")
            _wrap(reduce(getattr, parents, sys.modules[module]), name, wrapper)


def _wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, staticmethod(wrapped) if ismethod(original) else wrapped)
    for module_name, module in list(sys.modules.items()):  # copies made by `from ... import name`
        if module_name.partition(".")[0] == "ultralytics" and vars(module).get(name) is original:
            setattr(module, name, wrapped)
