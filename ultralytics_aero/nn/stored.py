"""Open checkpoints that name our classes by their paths in format 1."""

import sys
from importlib import import_module
from types import ModuleType

import torch

# Each former module of this package, the module that has its classes today, and those classes.
MOVED = {
    "agu": ("blocks.agu", "AGU"),
    "chmfa": ("blocks.chmfa", "CHMFA"),
    "csda": ("blocks.csda", "CSDA"),
    "layers": ("blocks.layers", "CBR ChannelGate PartialConv"),
    "mscsa": ("blocks.mscsa", "MSCSA"),
    "pce": ("blocks.pce", "PCE ParallelProduct"),
    "pcse": ("blocks.pcse", "PCSE GatedPartialConv"),
    "residual": ("blocks.residual", "BasicBlock"),
    "scfr": ("blocks.scfr", "SCFR"),
    "head": ("head.decoder", "AeroDecoder"),
    "deformable": ("head.deformable", "DeformableAttention"),
    "fused": (
        "fusing.layers",
        "Attention Folded FusedAIFI FusedCHMFA FusedGatedPartialConv OverwritingPartialConv SplitConcat SplitConv",
    ),
}


def _alias(former: str, name: str, cls: type) -> None:
    module = f"{__package__}.{former}"
    setattr(sys.modules.setdefault(module, ModuleType(module)), name, cls)
    torch.serialization.add_safe_globals([(cls, f"{module}.{name}")])


def install() -> None:
    """Make the former paths lead to today's classes, under restricted loading too."""
    for former, (module, names) in MOVED.items():
        for name in names.split():
            _alias(former, name, getattr(import_module(f".{module}", __package__), name))
    _alias("rewrites", "FastLinear", torch.nn.Linear)  # in checkpoints that 0.1.0 saved after fusing
