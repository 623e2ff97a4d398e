"""The kernel families. Each module says what its family supports, what it needs, and how it launches."""

from ..core.plan import Config
from .packed_cpu import PackedCpu
from .tensor import Tensor
from .thin import Thin
from .tiled import Direct, PackedGpu

__all__ = ["FAMILIES", "PATHS", "Direct", "PackedCpu", "PackedGpu", "Tensor", "Thin"]

FAMILIES: tuple[type[Config], ...] = (Direct, PackedCpu, PackedGpu, Tensor, Thin)
PATHS = tuple(dict.fromkeys(family.path for family in FAMILIES))
