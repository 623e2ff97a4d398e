"""Builds the Dask graph of sdgemm and matmul."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import dask.array as da
import numpy as np

from ...calls.options import Options, scalar
from ...calls.routine import Routine
from ...core.arithmetic import SEGMENT
from ...runtime.native.library import standard_arithmetic
from ..problem import result_types
from . import epilogue, tasks
from .checks import check
from .collection import block_name
from .cuts import Chunks, choose_sizes, pieces_of, tiles_along
from .graph import SumGraph, element_bytes, map_tiles, recut, sum_bytes, sums_stay_exact, task_budget
from .tasks import Setting


@standard_arithmetic()  # On a thread that flushes subnormals, a tiny alpha or beta would compare equal to 0.
def multiply(
    routine: Routine, given: dict[str, Any], options: Options, device: Any, scalars: tuple[Any, Any]
) -> tuple[Any, Any]:
    """Check a product's arguments, and return cd and c as lazy arrays. One that is not wanted is None."""
    given, setting, views = check(routine, given, options, device, scalars)
    a, b, cd, shape = given["a"], given["b"], given.get("cd"), (views[0] or views[1]).layout.shape
    alpha, beta = scalar("alpha", scalars[0])[0], scalar("beta", scalars[1])[0]
    wide, narrow = result_types(2 if "c" in (a.dtype.kind, b.dtype.kind) else 1, setting.mode)

    if not prod(shape):
        result = da.zeros(shape, dtype=wide, chunks=-1)
    elif alpha == 0 or a.shape[-1] == 0:
        result = da.zeros(shape, dtype=wide) if beta == 0 else map_tiles(epilogue.scale, [cd], wide, factor=beta)
    elif beta == 0:
        result = map_tiles(epilogue.scale, [_sums(a, b, wide, setting)], wide, factor=alpha)
    else:
        sums = _sums(a, b, wide, setting)
        result = map_tiles(epilogue.scale_and_add, [sums, recut(cd, sums.chunks)], wide, alpha=alpha, beta=beta)
    return (
        None if options.outputs == "c" else result,
        None if options.outputs == "cd" else map_tiles(epilogue.narrow, [result], narrow, to=narrow),
    )


def _sums(a: Any, b: Any, dtype: str, setting: Setting) -> Any:
    """Return a @ b as a lazy array, before alpha and beta are applied."""
    if b.ndim == 1:
        return _sums(a, b[:, None], dtype, setting)[..., 0]
    if a.ndim == 1:
        return _sums(a[None], b, dtype, setting)[..., 0, :]
    rank = max(a.ndim, b.ndim)
    a, b = (x[(None,) * (rank - x.ndim)] for x in (a, b))

    is_complex = dtype == "complex128"
    (*batch, rows, columns), pieces = _cuts(a, b, is_complex, setting)
    a, b = recut(a, (*_own_batch(a, batch), rows, pieces)), recut(b, (*_own_batch(b, batch), pieces, columns))

    graph = SumGraph("product", [a, b], (*batch, rows, columns), dtype, setting)
    exact = sums_stay_exact(setting, len(pieces))
    piece_sums = partial(tasks.complex_sums if is_complex else tasks.real_sums, setting, exact=exact)
    operands = [(block_name(x), x.numblocks) for x in (a, b)]
    for *member, i, j in np.ndindex(*map(len, batch), len(rows), len(columns)):
        # An operand has one chunk along each axis on which it is broadcast.
        in_a, in_b = ((name, *map(int.__mod__, member, counts)) for name, counts in operands)
        graph.sum_tile((*member, i, j), [(piece_sums, (*in_a, i, p), (*in_b, p, j)) for p in range(len(pieces))], exact)
    return graph.array()


def _cuts(a: Any, b: Any, is_complex: bool, setting: Setting) -> tuple[list[Chunks], Chunks]:
    """Return the lengths of the tiles along each axis of the result, and those of the pieces of k."""
    parts = 2 if is_complex else 1  # Each index of k gives a complex sum two terms, and takes twice the room.

    def task_bytes(tile: Sequence[int], length: int) -> int:
        *batch, m, n = tile
        in_a, in_b = (element_bytes(x) * prod(map(min, batch, x.shape)) for x in (a, b))
        return parts * (length * (in_a * m + in_b * n) + sum_bytes(setting) * prod(tile))

    given = [(b if a.shape[axis] == 1 else a).chunks[axis] for axis in range(a.ndim - 2)]
    given += [a.chunks[-2], b.chunks[-1]]
    k = a.shape[-1]
    tile, piece = choose_sizes([sum(axis) for axis in given], k, SEGMENT // parts, task_bytes, task_budget())
    return list(map(tiles_along, given, tile)), pieces_of(k, piece)


def _own_batch(operand: Any, batch: Sequence[Chunks]) -> list[Chunks]:
    """Return an operand's chunks along the batch axes: those of the result, except where the operand is broadcast."""
    return [(1,) if length == 1 else tiles for length, tiles in zip(operand.shape[:-2], batch, strict=True)]
