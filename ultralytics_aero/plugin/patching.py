"""Put our wrappers around the host's functions.

A wrapper takes the host's function, then that function's arguments. Until a call concerns one of our models or
datasets, wrappers import nothing else of ours, so stock models keep working under a host that we do not support.
"""

import sys
from collections.abc import Callable
from functools import reduce, wraps
from inspect import ismethod
from typing import Any

from .. import host
from . import files, parser, routing

WRAPPERS: dict[str, Callable[..., Any]] = {
    "cfg:check_dict_alignment": routing.check_dict_alignment,
    "data.utils:check_det_dataset": files.check_det_dataset,
    "engine.exporter:Exporter.__call__": routing.export,
    "engine.model:Model.__init__": routing.model_init,
    "engine.model:Model._smart_load": routing.smart_load,
    "engine.model:Model.export": routing.with_our_arguments,
    "engine.model:Model.predict": routing.with_our_arguments,
    "engine.model:Model.train": routing.train,
    "nn.tasks:_SafeLoad.loading": files.restricted_loading,
    "nn.tasks:parse_model": parser.parse_model,
    "nn.tasks:torch_safe_load": files.torch_safe_load,
    "utils.checks:check_file": files.check_file,
    "utils.patches:imread": files.imread,
}


def patch(module: str) -> None:
    """Wrap the seams of one host module that has just loaded. A moved seam is left for `host.require` to report."""
    for seam, wrapper in WRAPPERS.items():
        where, attribute = seam.split(":")
        if f"ultralytics.{where}" == module and host.intact(seam):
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
