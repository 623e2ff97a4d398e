"""The parameters that ship with the library.

A scope is a device's name, its architecture, its vendor, or its kind, and they are tried in that order.
Within a scope the first row wins that matches the mode and the shape class and is legal on the device.
"""

from typing import NamedTuple

from ..core.arithmetic import (
    CORRECTLY_ROUNDED,
    DOUBLE_FACTOR,
    DOUBLE_MODES,
    DOUBLE_PRODUCT,
    FLOAT_BLOCK,
    FLOAT_PRODUCT,
    INTEGER,
    MODES,
    ORDERED_MODES,
)
from ..core.plan import Config
from ..paths import Direct, Mfma, Mma, PackedCpu, PackedGpu, Tensor, Thin, Wgmma
from .shapes import SHAPE_CLASSES


class Row(NamedTuple):
    config: Config
    shapes: tuple[str, ...] = tuple(SHAPE_CLASSES)
    modes: tuple[str, ...] = (*MODES, DOUBLE_FACTOR, INTEGER)


_EXACT = (DOUBLE_PRODUCT,)
_ON_INT8 = (INTEGER, CORRECTLY_ROUNDED)
_VECTORS = ("vector", "vector-across")


def _cpu(width: int, rows: int, vectors: int) -> list[Row]:
    """From a vector's width in doubles, and the tile of vectors that the registers hold."""
    return [
        Row(Thin(1, 4), ("dot", "vector")),
        Row(PackedCpu(width, 1, 32, 1, 1, 1024, 16), ("vector-across",)),
        Row(PackedCpu(width, 6, width * (vectors - 1), 96, 1056, 1056, 256), modes=(CORRECTLY_ROUNDED,)),
        Row(PackedCpu(width, 4, 2 * width, 32, 32, 32, 256), ("tiny", "small")),
        Row(PackedCpu(width, rows, vectors * width, 96, 1056, 1056, 256), modes=DOUBLE_MODES),
        Row(PackedCpu(width, 6, 2 * width, 96, 1056, 1056, 512), modes=(FLOAT_PRODUCT,)),
        Row(PackedCpu(2 * width, 6, 4 * width, 96, 1056, 1056, 512), modes=(FLOAT_BLOCK, INTEGER)),
    ]


SHIPPED: dict[str, list[Row]] = {
    "sm_90": [
        Row(Thin(32, 1), ("dot",)),
        Row(Tensor(64, 128, 16, 4, 32, 64, 16, 4), ("large",), _EXACT),
        Row(Tensor(64, 64, 32, 3, 32, 32, 16, 4, 168), ("medium",), _EXACT),
        Row(Tensor(16, 64, 64, 3, 16, 16, 16, 8), ("thin", *_VECTORS), _EXACT),
        Row(Tensor(32, 32, 32, 2, 32, 16, 16, 8), ("small",), _EXACT),
        Row(Tensor(16, 16, 16, 2, 16, 16, 16, 8), ("tiny",), _EXACT),
        Row(Tensor(64, 64, 32, 3, 32, 32, 16, 4, 168), ("large", "medium"), (DOUBLE_FACTOR,)),
        Row(Wgmma(128, 256, 4, 64, 256, 2), ("large",), _ON_INT8),
        Row(Mma(128, 256, 4, 64, 64), ("large",), _ON_INT8),
        Row(PackedGpu(64, 64, 16, 3, 8, 4), ("large",), ORDERED_MODES),
    ],
    # From the A100 on. Each kind of product has a row that fits in under 48 KB of local memory, for OpenCL.
    "nvidia": [
        Row(Tensor(64, 64, 16, 3, 32, 32, 8, 4), ("large", "medium"), _EXACT),
        Row(Tensor(16, 64, 32, 3, 16, 16, 8, 4), ("thin",), _EXACT),
        Row(Tensor(32, 32, 32, 2, 16, 16, 8, 4), ("small",), _EXACT),
        Row(Mma(128, 64, 2, 64, 32), ("large",), _ON_INT8),
        Row(Mma(64, 64, 2, 32, 32), ("large",), _ON_INT8),
        Row(Mma(64, 64, 3, 32, 32), ("medium",), (INTEGER,)),
        Row(Mma(64, 64, 2, 32, 32), ("medium",), (INTEGER,)),
    ],
    "amd": [
        Row(Mfma(64, 64, 2, 32, 32), ("large",), _ON_INT8),
        Row(Mfma(64, 64, 2, 32, 32), ("medium",), (INTEGER,)),
    ],
    "gpu": [
        Row(Thin(32, 1), ("dot",)),
        Row(Direct(1, 128, 16, 4, 1, 1), _VECTORS),
        Row(Direct(16, 64, 16, 3, 4, 2), ("thin",)),
        Row(Direct(16, 16, 16, 2, 2, 2), ("tiny",)),
        Row(Direct(32, 32, 16, 2, 4, 2), ("small",)),
        Row(PackedGpu(64, 64, 16, 2, 4, 4), ("large",)),
        Row(Direct(64, 64, 16, 2, 4, 4)),
    ],
    "cpu-512-bit": _cpu(8, 8, 3),
    "cpu-256-bit": _cpu(4, 6, 2),
    "cpu": _cpu(2, 4, 2),
}

# What every device can run: the last resort, and what a forced path takes where no row above has it.
FALLBACKS: tuple[Config, ...] = (
    Direct(16, 16, 16, 2, 2, 2),
    PackedGpu(32, 32, 16, 2, 4, 4),
    Tensor(16, 16, 16, 2, 16, 8, 16, 8),
    Tensor(16, 16, 16, 2, 16, 8, 8, 4),
    Thin(1, 1),
    Mma(32, 16, 2, 16, 16),
    Mfma(16, 32, 2, 16, 16),
    Wgmma(64, 16, 2, 64, 16),
    Wgmma(64, 256, 2, 64, 256),
)
