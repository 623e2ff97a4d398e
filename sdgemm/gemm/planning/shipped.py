"""The parameters that ship with the library.

A scope is a device's name, its architecture, its vendor, or its kind, and they are tried in that order.
Within a scope the first row wins that matches the mode and the shape class and is legal on the device.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...core.arithmetic import (
    CORRECTLY_ROUNDED,
    DOUBLE_FACTOR,
    DOUBLE_MODES,
    DOUBLE_PRODUCT,
    FLOAT_PRODUCT,
    FLOAT_SUM,
    INTEGER,
    MODES,
    ORDERED_MODES,
)
from ...core.device import Device
from ...core.int8_units import AMX, AVX512_VNNI, PMADDWD
from ..families import Direct, Int8Cpu, Mfma, Mma, PackedCpu, PackedGpu, PackedTensor, Tensor, Thin, Vector, Wgmma
from ..families.family import Family
from ..families.packed_cpu import register_tile, run_length
from .shapes import SHAPE_CLASSES

_ALL_MODES = (*MODES, DOUBLE_FACTOR, FLOAT_SUM, INTEGER)


class Row(NamedTuple):
    family: Family
    shapes: tuple[str, ...] = tuple(SHAPE_CLASSES)
    modes: tuple[str, ...] = _ALL_MODES


_EXACT = (DOUBLE_PRODUCT,)
_ON_INT8 = (INTEGER, CORRECTLY_ROUNDED)
_LARGE = ("large", "repacked")
_VECTORS = ("vector", "vector-across")


@cache
def _cpu(device: Device) -> list[Row]:
    """A CPU's rows follow from its registers. Blocks give a strip's rows, then a block's rows, columns and depth."""
    rows = [Row(Thin(1, run_length(device)), ("dot",)), Row(Vector(2048), _VECTORS)]
    for unit in reversed(device.int8_units):
        # Residues take a dozen int8 products. These are the units on which that is known to beat compensated sums.
        modes = _ON_INT8 if unit in (AMX, AVX512_VNNI) else (INTEGER,)
        blocks = (256, 512, 1024) if device.vector_width == 8 else (128, 512, 512)
        rows.append(Row(Int8Cpu(unit, *blocks), ("small", "medium", "large"), modes))
    for mode in _ALL_MODES:
        depth = 256 if mode in (*DOUBLE_MODES, CORRECTLY_ROUNDED) else 512
        for shapes, sizes in [
            (("vector",), (1, 1, 1, 1024)),
            (("vector-across",), (1, 1, 1008, 16)),
            (("shallow",), (24, 192, 8192, 64)),
            (tuple(SHAPE_CLASSES), (48, 1056, 528, depth) if device.vector_width == 8 else (96, 1056, 1056, depth)),
        ]:
            tile = register_tile(device, mode)
            if sizes[1] == 1 and not device.is_native:  # Only the native engine's tiles shrink to fit an edge.
                tile = tile[0], 1, 4 * tile[0]
            rows.append(Row(PackedCpu.with_blocks(tile, *sizes), shapes, (mode,)))
    return rows


def shipped_rows(device: Device) -> Iterator[tuple[str, Row]]:
    """The rows that apply to a device, the best first, each with its scope."""
    for scope in (device.name, device.architecture, device.vendor, device.kind):
        for row in SHIPPED.get(scope, ()):
            yield scope, row
    for row in _cpu(device) if device.kind == "cpu" else ():
        yield device.architecture, row


SHIPPED: dict[str, list[Row]] = {
    "sm_90": [
        Row(Thin(32, 1), ("dot",)),
        Row(PackedTensor(64, 128, 16, 4, 32, 64, 16, 4), ("repacked",), _EXACT),
        Row(Tensor(64, 128, 16, 4, 32, 64, 16, 4), _LARGE, _EXACT),
        Row(Tensor(64, 64, 32, 3, 32, 32, 16, 4, 168), ("medium",), _EXACT),
        Row(Tensor(64, 64, 16, 3, 32, 32, 16, 4, 168), (*_LARGE, "medium"), (DOUBLE_FACTOR,)),
        Row(Tensor(32, 32, 16, 2, 16, 16, 16, 4, 64), ("flat",), _EXACT),
        Row(Tensor(32, 64, 32, 3, 16, 32, 16, 4, 128), ("slim", "flat"), DOUBLE_MODES),
        Row(Tensor(32, 32, 64, 4, 16, 16, 16, 8, 128), ("few",), DOUBLE_MODES),
        Row(Tensor(16, 64, 64, 4, 16, 16, 16, 8, 128), ("few-thin",), DOUBLE_MODES),
        Row(Tensor(16, 128, 16, 2, 16, 32, 16, 4, 96), ("shallow",), DOUBLE_MODES),
        Row(Tensor(16, 64, 64, 2, 16, 16, 16, 8, 128), ("thin", *_VECTORS), DOUBLE_MODES),
        Row(Tensor(32, 32, 32, 2, 32, 16, 16, 8), ("small",), DOUBLE_MODES),
        Row(Tensor(16, 16, 16, 2, 16, 16, 16, 8), ("tiny",), DOUBLE_MODES),
        Row(Wgmma(128, 256, 4, 64, 256, 2), ("large",), _ON_INT8),
        Row(Wgmma(128, 256, 4, 64, 256, 1), ("large",), _ON_INT8),
        Row(Mma(128, 256, 4, 64, 64), ("large",), _ON_INT8),
        Row(PackedGpu(64, 128, 32, 2, 4, 8, 4, 128), _LARGE, (FLOAT_PRODUCT,)),
        Row(PackedGpu(64, 64, 16, 3, 8, 4), _LARGE, ORDERED_MODES),
    ],
    # From the A100 on. Each kind of product has a row that fits in under 48 KB of local memory, for OpenCL.
    "nvidia": [
        Row(Tensor(64, 64, 16, 3, 32, 32, 8, 4), (*_LARGE, "medium"), _EXACT),
        Row(Tensor(16, 64, 32, 3, 16, 16, 8, 4), ("thin", "few-thin", "shallow"), _EXACT),
        Row(Tensor(32, 32, 32, 2, 16, 16, 8, 4), ("small", "few", "slim", "flat"), _EXACT),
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
        Row(Direct(16, 64, 16, 3, 4, 2), ("thin", "shallow")),
        Row(Direct(16, 16, 16, 2, 2, 2), ("tiny", "few-thin")),
        Row(Direct(32, 32, 16, 2, 4, 2), ("small", "few", "slim", "flat")),
        Row(PackedGpu(64, 64, 16, 2, 4, 4), _LARGE),
        Row(Direct(64, 64, 16, 2, 4, 4)),
    ],
}

# The last resort, and what a forced path takes where no row above has it.
FALLBACKS: tuple[Family, ...] = (
    Direct(16, 16, 16, 2, 2, 2),
    PackedGpu(32, 32, 16, 2, 4, 4),
    Tensor(16, 32, 16, 2, 16, 16, 16, 8),
    Tensor(16, 16, 16, 2, 16, 8, 8, 4),
    PackedTensor(32, 32, 16, 2, 32, 16, 8, 4),
    Thin(1, 1),
    Vector(1024),
    Int8Cpu(PMADDWD, 128, 512, 512),
    Mma(32, 16, 2, 16, 16),
    Mfma(16, 32, 2, 16, 16),
    Wgmma(64, 16, 2, 64, 16),
    Wgmma(64, 256, 2, 64, 256),
)
