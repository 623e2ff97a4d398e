"""The kernel families. Each module says what its family supports, what it needs, and how it launches."""

from ..core.plan import Config
from .int8 import Int8Tiles, Mfma, Mma, Wgmma
from .packed_cpu import PackedCpu
from .tensor import Tensor
from .thin import Thin
from .tiled import Direct, PackedGpu

__all__ = [
    "FAMILIES",
    "PATHS",
    "Direct",
    "Int8Tiles",
    "Mfma",
    "Mma",
    "PackedCpu",
    "PackedGpu",
    "Tensor",
    "Thin",
    "Wgmma",
]

FAMILIES: tuple[type[Config], ...] = (Direct, PackedCpu, PackedGpu, Tensor, Thin, Mma, Wgmma, Mfma)
PATHS = tuple(dict.fromkeys(family.path for family in FAMILIES))
