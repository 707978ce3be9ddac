"""Networks: one file per block, the head, and the pieces they share.

Checkpoints pickle the paths of these classes and the names of their attributes. A change to either needs `stored.py`.
"""

from .. import host

host.require()  # opening a checkpoint imports this package, so a changed host is reported before anything else fails

from . import stored  # noqa: E402
from .blocks.agu import AGU  # noqa: E402
from .blocks.chmfa import CHMFA  # noqa: E402
from .blocks.csda import CSDA  # noqa: E402
from .blocks.layers import CBR  # noqa: E402
from .blocks.mscsa import MSCSA  # noqa: E402
from .blocks.pce import PCE  # noqa: E402
from .blocks.pcse import PCSE  # noqa: E402
from .blocks.residual import BasicBlock  # noqa: E402
from .blocks.scfr import SCFR  # noqa: E402
from .head.decoder import AeroDecoder  # noqa: E402

stored.install()

__all__ = ["AGU", "CBR", "CHMFA", "CSDA", "MSCSA", "PCE", "PCSE", "SCFR", "AeroDecoder", "BasicBlock"]
