"""Networks: one file per block, the head, and the pieces they share.

Checkpoints pickle the paths of these classes and the names of their attributes. Neither may change without a migration.
"""

from .. import host

host.require()  # opening a checkpoint imports this package, so a changed host is reported before anything else fails

from .agu import AGU  # noqa: E402
from .chmfa import CHMFA  # noqa: E402
from .csda import CSDA  # noqa: E402
from .head import AeroDecoder  # noqa: E402
from .layers import CBR  # noqa: E402
from .mscsa import MSCSA  # noqa: E402
from .pce import PCE  # noqa: E402
from .pcse import PCSE  # noqa: E402
from .residual import BasicBlock  # noqa: E402
from .scfr import SCFR  # noqa: E402

__all__ = ["AGU", "CBR", "CHMFA", "CSDA", "MSCSA", "PCE", "PCSE", "SCFR", "AeroDecoder", "BasicBlock"]
