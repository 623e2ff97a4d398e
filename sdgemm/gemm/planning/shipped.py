"""The kernel parameters that ship with the library, for each kind of device, shape class (shapes.py) and mode.

Rows are grouped by scope. A scope is a device's name, its architecture, its vendor, or its kind, and they are tried in
that order. The first row wins that matches the mode and the shape class and is legal on the device.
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
    """A family with its parameters, and the shape classes and modes that it serves. By default it serves all."""

    family: Family
    shapes: tuple[str, ...] = tuple(SHAPE_CLASSES)
    modes: tuple[str, ...] = _ALL_MODES


_ON_INT8 = (INTEGER, CORRECTLY_ROUNDED)  # the modes that can run on int8 instructions
_LARGE = ("large", "repacked")
_VECTORS = ("vector", "vector-across")


@cache
def _cpu_rows(device: Device) -> list[Row]:
    """Return a CPU's rows. They are not in the table, since they follow from its registers and integer units."""
    rows = [
        Row(shapes=("dot",), family=Thin(threads=1, sums_per_thread=run_length(device))),
        Row(shapes=_VECTORS, family=Vector(block_columns=2048)),
    ]
    rows += (_int8_cpu_row(device, unit) for unit in reversed(device.int8_units))
    for mode in _ALL_MODES:
        rows += _packed_cpu_rows(device, mode)
    return rows


def _int8_cpu_row(device: Device, unit: int) -> Row:
    # Residues take a dozen int8 products. These are the units on which that is known to beat compensated sums.
    modes = _ON_INT8 if unit in (AMX, AVX512_VNNI) else (INTEGER,)
    if device.vector_width == 8:
        family = Int8Cpu(unit=unit, block_rows=256, block_columns=512, block_depth=1024)
    else:
        family = Int8Cpu(unit=unit, block_rows=128, block_columns=512, block_depth=512)
    return Row(shapes=("small", "medium", "large"), modes=modes, family=family)


def _packed_cpu_rows(device: Device, mode: str) -> list[Row]:
    tile = register_tile(device, mode)
    # Only the native engine's tiles shrink to fit an edge, so for a vector any other CPU needs a tile of one row.
    vector_tile = tile if device.is_native else tile._replace(rows=1, columns=4 * tile.vector_width)
    along = PackedCpu.with_blocks(vector_tile, strip_rows=1, rows=1, columns=1, depth=1024)
    across = PackedCpu.with_blocks(vector_tile, strip_rows=1, rows=1, columns=1008, depth=16)
    shallow = PackedCpu.with_blocks(tile, strip_rows=24, rows=192, columns=8192, depth=64)
    depth = 256 if mode in (*DOUBLE_MODES, CORRECTLY_ROUNDED) else 512  # A packed double takes the room of two floats.
    if device.vector_width == 8:
        general = PackedCpu.with_blocks(tile, strip_rows=48, rows=1056, columns=528, depth=depth)
    else:
        general = PackedCpu.with_blocks(tile, strip_rows=96, rows=1056, columns=1056, depth=depth)
    return [
        Row(shapes=("vector",), modes=(mode,), family=along),
        Row(shapes=("vector-across",), modes=(mode,), family=across),
        Row(shapes=("shallow",), modes=(mode,), family=shallow),
        Row(modes=(mode,), family=general),
    ]


def shipped_rows(device: Device) -> Iterator[tuple[str, Row]]:
    """Yield each row that applies to a device, the best first, together with the name of its scope."""
    for scope in (device.name, device.architecture, device.vendor, device.kind):
        for row in SHIPPED.get(scope, ()):
            yield scope, row
    for row in _cpu_rows(device) if device.kind == "cpu" else ():
        yield device.architecture, row


# fmt: off
SHIPPED: dict[str, list[Row]] = {
    "sm_90": [
        Row(shapes=("dot",),
            family=Thin(threads=32, sums_per_thread=1)),
        Row(shapes=("repacked",), modes=(DOUBLE_PRODUCT,),
            family=PackedTensor(tile_rows=64, tile_columns=128, tile_k=16, stages=4,
                                warp_rows=32, warp_columns=64, mma_m=16, mma_k=4)),
        Row(shapes=_LARGE, modes=(DOUBLE_PRODUCT,),
            family=Tensor(tile_rows=64, tile_columns=128, tile_k=16, stages=4,
                          warp_rows=32, warp_columns=64, mma_m=16, mma_k=4)),
        Row(shapes=("medium",), modes=(DOUBLE_PRODUCT,),
            family=Tensor(tile_rows=64, tile_columns=64, tile_k=32, stages=3,
                          warp_rows=32, warp_columns=32, mma_m=16, mma_k=4, registers=168)),
        Row(shapes=(*_LARGE, "medium"), modes=(DOUBLE_FACTOR,),
            family=Tensor(tile_rows=64, tile_columns=64, tile_k=16, stages=3,
                          warp_rows=32, warp_columns=32, mma_m=16, mma_k=4, registers=168)),
        Row(shapes=("flat",), modes=(DOUBLE_PRODUCT,),
            family=Tensor(tile_rows=32, tile_columns=32, tile_k=16, stages=2,
                          warp_rows=16, warp_columns=16, mma_m=16, mma_k=4, registers=64)),
        Row(shapes=("slim", "flat"), modes=DOUBLE_MODES,
            family=Tensor(tile_rows=32, tile_columns=64, tile_k=32, stages=3,
                          warp_rows=16, warp_columns=32, mma_m=16, mma_k=4, registers=128)),
        # A float64 operand doubles the size of a stage, so the ring is shorter, to let work-groups share a unit.
        Row(shapes=("few",), modes=(DOUBLE_FACTOR,),
            family=Tensor(tile_rows=32, tile_columns=32, tile_k=32, stages=3,
                          warp_rows=16, warp_columns=16, mma_m=16, mma_k=8, registers=128)),
        Row(shapes=("few",), modes=(DOUBLE_PRODUCT,),
            family=Tensor(tile_rows=32, tile_columns=32, tile_k=64, stages=4,
                          warp_rows=16, warp_columns=16, mma_m=16, mma_k=8, registers=128)),
        Row(shapes=("few-thin",), modes=DOUBLE_MODES,
            family=Tensor(tile_rows=16, tile_columns=64, tile_k=64, stages=4,
                          warp_rows=16, warp_columns=16, mma_m=16, mma_k=8, registers=128)),
        Row(shapes=("shallow",), modes=DOUBLE_MODES,
            family=Tensor(tile_rows=16, tile_columns=128, tile_k=16, stages=2,
                          warp_rows=16, warp_columns=32, mma_m=16, mma_k=4, registers=96)),
        Row(shapes=("thin", *_VECTORS), modes=DOUBLE_MODES,
            family=Tensor(tile_rows=16, tile_columns=64, tile_k=64, stages=2,
                          warp_rows=16, warp_columns=16, mma_m=16, mma_k=8, registers=128)),
        Row(shapes=("small",), modes=DOUBLE_MODES,
            family=Tensor(tile_rows=32, tile_columns=32, tile_k=32, stages=2,
                          warp_rows=32, warp_columns=16, mma_m=16, mma_k=8)),
        Row(shapes=("tiny",), modes=DOUBLE_MODES,
            family=Tensor(tile_rows=16, tile_columns=16, tile_k=16, stages=2,
                          warp_rows=16, warp_columns=16, mma_m=16, mma_k=8)),
        Row(shapes=("large",), modes=_ON_INT8,
            family=Wgmma(tile_rows=128, tile_columns=256, stages=4, team_rows=64, team_columns=256, cluster=2)),
        Row(shapes=("large",), modes=_ON_INT8,
            family=Wgmma(tile_rows=128, tile_columns=256, stages=4, team_rows=64, team_columns=256, cluster=1)),
        Row(shapes=("large",), modes=_ON_INT8,
            family=Mma(tile_rows=128, tile_columns=256, stages=4, team_rows=64, team_columns=64)),
        Row(shapes=("flat",), modes=(CORRECTLY_ROUNDED,),
            family=Direct(tile_rows=32, tile_columns=32, tile_k=16, stages=2,
                          rows_per_thread=4, columns_per_thread=2, registers=96)),
        Row(shapes=_LARGE, modes=(FLOAT_PRODUCT,),
            family=PackedGpu(tile_rows=64, tile_columns=128, tile_k=32, stages=2,
                             rows_per_thread=4, columns_per_thread=8, converted=4, registers=128)),
        Row(shapes=_LARGE, modes=ORDERED_MODES,
            family=PackedGpu(tile_rows=64, tile_columns=64, tile_k=16, stages=3,
                             rows_per_thread=8, columns_per_thread=4)),
    ],
    # These rows need the matrix instructions of the A100 or a later GPU. Each kind of product has one that fits in
    # under 48 KB of local memory, which is all that OpenCL gets.
    "nvidia": [
        Row(shapes=(*_LARGE, "medium"), modes=(DOUBLE_PRODUCT,),
            family=Tensor(tile_rows=64, tile_columns=64, tile_k=16, stages=3,
                          warp_rows=32, warp_columns=32, mma_m=8, mma_k=4)),
        Row(shapes=("thin", "few-thin", "shallow"), modes=(DOUBLE_PRODUCT,),
            family=Tensor(tile_rows=16, tile_columns=64, tile_k=32, stages=3,
                          warp_rows=16, warp_columns=16, mma_m=8, mma_k=4)),
        Row(shapes=("small", "few", "slim", "flat"), modes=(DOUBLE_PRODUCT,),
            family=Tensor(tile_rows=32, tile_columns=32, tile_k=32, stages=2,
                          warp_rows=16, warp_columns=16, mma_m=8, mma_k=4)),
        Row(shapes=("large",), modes=_ON_INT8,
            family=Mma(tile_rows=128, tile_columns=64, stages=2, team_rows=64, team_columns=32)),
        Row(shapes=("large",), modes=_ON_INT8,
            family=Mma(tile_rows=64, tile_columns=64, stages=2, team_rows=32, team_columns=32)),
        Row(shapes=("medium",), modes=(INTEGER,),
            family=Mma(tile_rows=64, tile_columns=64, stages=3, team_rows=32, team_columns=32)),
        Row(shapes=("medium",), modes=(INTEGER,),
            family=Mma(tile_rows=64, tile_columns=64, stages=2, team_rows=32, team_columns=32)),
    ],
    "amd": [
        Row(shapes=("large",), modes=_ON_INT8,
            family=Mfma(tile_rows=64, tile_columns=64, stages=2, team_rows=32, team_columns=32)),
        Row(shapes=("medium",), modes=(INTEGER,),
            family=Mfma(tile_rows=64, tile_columns=64, stages=2, team_rows=32, team_columns=32)),
    ],
    "gpu": [
        Row(shapes=("dot",),
            family=Thin(threads=32, sums_per_thread=1)),
        Row(shapes=_VECTORS,
            family=Direct(tile_rows=1, tile_columns=128, tile_k=16, stages=4,
                          rows_per_thread=1, columns_per_thread=1)),
        Row(shapes=("thin", "shallow"),
            family=Direct(tile_rows=16, tile_columns=64, tile_k=16, stages=3,
                          rows_per_thread=4, columns_per_thread=2)),
        Row(shapes=("tiny", "few-thin"),
            family=Direct(tile_rows=16, tile_columns=16, tile_k=16, stages=2,
                          rows_per_thread=2, columns_per_thread=2)),
        Row(shapes=("small", "few", "slim", "flat"),
            family=Direct(tile_rows=32, tile_columns=32, tile_k=16, stages=2,
                          rows_per_thread=4, columns_per_thread=2)),
        Row(shapes=_LARGE,
            family=PackedGpu(tile_rows=64, tile_columns=64, tile_k=16, stages=2,
                             rows_per_thread=4, columns_per_thread=4)),
        Row(family=Direct(tile_rows=64, tile_columns=64, tile_k=16, stages=2,
                          rows_per_thread=4, columns_per_thread=4)),
    ],
}

# These are tried after all the rows. They also give a forced `path` its parameters where no row has that family.
FALLBACKS: tuple[Family, ...] = (
    Direct(tile_rows=16, tile_columns=16, tile_k=16, stages=2, rows_per_thread=2, columns_per_thread=2),
    PackedGpu(tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4),
    Tensor(tile_rows=16, tile_columns=32, tile_k=16, stages=2, warp_rows=16, warp_columns=16, mma_m=16, mma_k=8),
    Tensor(tile_rows=16, tile_columns=16, tile_k=16, stages=2, warp_rows=16, warp_columns=8, mma_m=8, mma_k=4),
    PackedTensor(tile_rows=32, tile_columns=32, tile_k=16, stages=2, warp_rows=32, warp_columns=16, mma_m=8, mma_k=4),
    Thin(threads=1, sums_per_thread=1),
    Vector(block_columns=1024),
    Int8Cpu(unit=PMADDWD, block_rows=128, block_columns=512, block_depth=512),
    Mma(tile_rows=32, tile_columns=16, stages=2, team_rows=16, team_columns=16),
    Mfma(tile_rows=16, tile_columns=32, stages=2, team_rows=16, team_columns=16),
    Wgmma(tile_rows=64, tile_columns=16, stages=2, team_rows=64, team_columns=16),
    Wgmma(tile_rows=64, tile_columns=256, stages=2, team_rows=64, team_columns=256),
)
# fmt: on
