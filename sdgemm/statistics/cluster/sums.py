"""Builds the Dask graphs of sum and mean, which keep to the order of docs/reference/sums.md in any chunks.

The graph has a stage for each summed axis that is cut into chunks, and one for each run of those that are not. Every
stage gives the planes of sums that statistics/summation.py describes.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise, product
from math import nan, prod
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from ...calls.options import Options
from ...core.arithmetic import GROUP, SEGMENT
from ...gemm.cluster.checks import check
from ...gemm.cluster.collection import Key, block_name, outline, with_tasks
from ...gemm.cluster.cuts import Chunks, pieces_of
from ...gemm.cluster.graph import Task, add_in_order, recut, task_budget
from ...gemm.cluster.tasks import Setting
from ...runtime.native.library import standard_arithmetic
from ..sum_routines import PartialSums, SumOrMean, axes_to_add, checked_axes
from ..summation import count_planes
from .inputs import as_lazy


def lazy_sum_or_mean(routine: SumOrMean, given: dict[str, Any], options: Options, device: Any) -> Any:
    """Check the arguments of `sum` or `mean`, and return its result as a lazy array."""
    given, setting, (result,) = check(routine, {name: as_lazy(name, x) for name, x in given.items()}, options, device)
    x, weights = given["x"], given.get("weights")
    if not x.size:
        return da.full(result.shape, nan if routine.is_mean else 0.0, chunks="auto" if all(result.shape) else -1)
    summed, count = checked_axes(routine.axes, x.ndim), x.size // prod(result.shape)
    x = recut(x, [tuple(filter(None, chunks)) for chunks in x.chunks])
    if weights is not None:
        weights = _with_axes(weights, routine.weight_axes or range(x.ndim - weights.ndim, x.ndim), x.ndim)

    first, *later = _stages(axes_to_add(summed, x.shape), x.numblocks)
    sums = _stage(setting, PartialSums(routine.is_mean, first, routine.skips_nan), x, weights, adds_planes=True)
    for axes in later:
        sums = _stage(setting, PartialSums(False, tuple(axis + 1 for axis in axes), False), sums)
    finish = partial(_finished, summed, count if routine.is_mean else None)
    kept = [axis + 1 for axis in range(x.ndim) if axis not in summed]
    meta = np.empty((0,) * len(kept), "float64")
    return da.blockwise(finish, tuple(kept), sums, tuple(range(sums.ndim)), concatenate=True, meta=meta)


def _with_axes(weights: Any, axes: Sequence[int], dimensions: int) -> Any:
    """Return the weights with their axes at these places, and with axes of length 1 at the others."""
    turned = weights.transpose(sorted(range(len(axes)), key=axes.__getitem__)) if axes else weights
    return turned[tuple(slice(None) if axis in axes else None for axis in range(dimensions))]


def _stages(axes: Sequence[int], chunk_counts: Sequence[int]) -> list[tuple[int, ...]]:
    """Return the axes of each stage, in the order in which the stages run. There is at least one."""
    runs = groupby(axes, lambda axis: axis if chunk_counts[axis] > 1 else None)
    return [tuple(run) for _, run in runs][::-1] or [()]


def _stage(setting: Setting, routine: PartialSums, x: Any, weights: Any = None, adds_planes: bool = False) -> Any:
    """Return the lazy sums over the routine's axes. Unless it `adds_planes`, x has the planes of an earlier stage."""
    cut = next((axis for axis in routine.axes if x.numblocks[axis] > 1), None)
    chains = [[0]]
    if cut is not None:
        lengths, chains = _cuts(x, cut)
        x = recut(x, (*x.chunks[:cut], lengths, *x.chunks[cut + 1 :]))
    inputs = [x]
    if weights is not None:
        inputs.append(recut(weights, [c if n > 1 else (1,) for c, n in zip(x.chunks, weights.shape, strict=True)]))

    planes = [(count_planes(routine.is_mean, weights is not None, routine.skips_nan),)] * adds_planes
    chunks = [(1,) if axis in routine.axes else own for axis, own in enumerate(x.chunks)]
    label = f"sdgemm-sums-{tokenize([array.name for array in inputs], setting, routine, chains, adds_planes)}"
    result = outline(label, planes + chunks, "float64")
    name, blocks = block_name(result), [(block_name(array), array.numblocks) for array in inputs]
    run = partial(_sums_of_chunk, setting, routine, adds_planes)
    tasks: dict[Key, Task] = {}

    def add(*task: Any) -> Key:
        tasks[key := (f"part-{label}", len(tasks))] = task
        return key

    for tile in product(*(range(len(own)) for own in chunks)):
        sums = []
        for chain in chains:
            earlier: Any = None
            for number in chain:
                place = [number if axis == cut else at for axis, at in enumerate(tile)]
                keys = [(block, *(at % n for at, n in zip(place, counts, strict=True))) for block, counts in blocks]
                earlier = add(run, earlier, *keys)
            sums.append(earlier)
        while len(sums) > 1:
            sums = [add(add_in_order, *sums[at : at + GROUP]) for at in range(0, len(sums), GROUP)]
        tasks[name, *[0] * adds_planes, *tile] = tasks.pop(sums[0])
    return with_tasks(result, tasks, inputs)


def _cuts(x: Any, axis: int) -> tuple[Chunks, list[list[int]]]:
    """Return new chunks along a summed axis, and the numbers of those that make up each partial sum of the order.

    If a segment fits in a task, each new chunk is a whole partial sum. Otherwise the chunks are only cut where segments
    end, and each continues the sums of the one before it, so that a long series of large maps streams through.
    """
    length = x.shape[axis]
    across = x.dtype.itemsize * prod(max(chunks) for at, chunks in enumerate(x.chunks) if at != axis)
    # Much larger tasks than the caller's chunks would leave workers idle.
    most = min(task_budget() // across, max(SEGMENT, 2 * max(x.chunks[axis])))
    if min(SEGMENT, length) <= most:
        piece = SEGMENT
        while piece * GROUP <= most:
            piece *= GROUP
        pieces = pieces_of(length, piece)
        return pieces, [[number] for number in range(len(pieces))]
    edges = sorted({*range(0, length, SEGMENT), *accumulate(x.chunks[axis])})
    segments = groupby(range(len(edges) - 1), lambda number: edges[number] // SEGMENT)
    return tuple(end - start for start, end in pairwise(edges)), [list(chain) for _, chain in segments]


def _sums_of_chunk(
    setting: Setting, routine: PartialSums, adds_planes: bool, earlier: Any, x: Any, weights: Any = None
) -> Any:
    if adds_planes:
        return setting.run(routine, x=x, weights=weights, earlier=earlier)
    return setting.run(routine, x=x, earlier=earlier if earlier is None else earlier[None])[0]


@standard_arithmetic()
@np.errstate(all="ignore")
def _finished(axes: tuple[int, ...], count: int | None, sums: Any) -> Any:
    """Return a tile's sums without the summed axes, or its means if given the `count` of each one's terms."""
    planes = sums.squeeze(tuple(axis + 1 for axis in axes))
    if count is None:
        return planes[0, ...]
    total = planes[1] if len(planes) == 2 else float(count)
    return np.where(total == 0, nan, planes[0] / total)
