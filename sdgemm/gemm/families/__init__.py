"""The families of product kernels. A family is one way to multiply, and its parameters are tile sizes and the like.

Each family says which devices and modes it supports, how much scratch memory it needs, and which launches compute a
Job. family.py has that interface. Users know a family by its `path`, which two may share if they suit different
devices. Tuning files store the names of the families' classes and fields, so those must not change.
"""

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
    """Return whether a family, or every family with this path, is missing from the native engine."""
    families = [path] if isinstance(path, Family) else [family for family in FAMILIES if family.path == path]
    return not any(family.in_native_engine for family in families)
