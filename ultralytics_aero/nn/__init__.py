"""Networks: one file per block, the head, and the pieces they share.

Checkpoints pickle the paths of these classes and the names of their attributes. A change to either needs `stored.py`.
"""

from . import stored
from .blocks.agu import AGU
from .blocks.chmfa import CHMFA
from .blocks.csda import CSDA
from .blocks.layers import CBR
from .blocks.mscsa import MSCSA
from .blocks.pce import PCE
from .blocks.pcse import PCSE
from .blocks.residual import BasicBlock
from .blocks.scfr import SCFR
from .head.decoder import AeroDecoder

stored.install()

__all__ = ["AGU", "CBR", "CHMFA", "CSDA", "MSCSA", "PCE", "PCSE", "SCFR", "AeroDecoder", "BasicBlock"]
