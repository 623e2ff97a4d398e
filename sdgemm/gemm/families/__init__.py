"""The kernel families. Each module says what its family supports, what it needs, and how it launches."""

from .family import Family
from .int8 import Mfma, Mma, Wgmma
from .int8_cpu import Int8Cpu
from .on_int8 import OnInt8
from .packed_cpu import PackedCpu
from .tensor import PackedTensor, Tensor
from .thin import Thin
from .tiled import Direct, PackedGpu
from .vector import Vector

__all__ = [
    "FAMILIES",
    "PATHS",
    "Direct",
    "Family",
    "Int8Cpu",
    "Mfma",
    "Mma",
    "OnInt8",
    "PackedCpu",
    "PackedGpu",
    "PackedTensor",
    "Tensor",
    "Thin",
    "Vector",
    "Wgmma",
    "needs_a_driver",
]

FAMILIES: tuple[type[Family], ...] = (
    Direct,
    PackedCpu,
    PackedGpu,
    Tensor,
    PackedTensor,
    Thin,
    Mma,
    Wgmma,
    Mfma,
    Int8Cpu,
    Vector,
)
PATHS = tuple(dict.fromkeys(family.path for family in FAMILIES))


def needs_a_driver(path: str | Family) -> bool:
    """Whether the native engine lacks a family."""
    families = [path] if isinstance(path, Family) else [family for family in FAMILIES if family.path == path]
    return not any(family.in_native_engine for family in families)
