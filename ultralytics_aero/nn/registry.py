"""The blocks that a model YAML can name, and the classes that a checkpoint may hold."""

from typing import TypeVar

import torch
from torch import nn
from ultralytics.nn import tasks

from ..errors import AeroError

BLOCKS: dict[str, type[nn.Module]] = {}

M = TypeVar("M", bound=type[nn.Module])


def loadable(cls: M) -> M:
    """Allow a module class in checkpoints that are opened under restricted loading."""
    torch.serialization.add_safe_globals([cls])
    return cls


def register_block(cls: M) -> M:
    """Let model YAMLs use a module by its class name.

    The row `[source, repeats, Name, [*args]]` builds `Name(c1, *args)`, where `c1` is the width of the input, or a
    list of widths if `source` is a list. If the second parameter is called `c2` or `out_channels`, it is the width of
    the output and follows the YAML's width multiple. Otherwise the output is as wide as the inputs together.
    """
    name, taken = cls.__name__, BLOCKS.get(cls.__name__)
    if hasattr(tasks, name) or (taken and taken.__module__ != cls.__module__):
        raise AeroError(f"cannot register {cls.__module__}.{name}: another block is already called {name}")
    BLOCKS[name] = cls
    return loadable(cls)
