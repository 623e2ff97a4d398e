"""Builds the Dask graph of `nearest`. Each chunk of the base is searched alone, and the neighbours found are merged."""

from functools import partial
from itertools import accumulate
from operator import itemgetter
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from ..arrays.tables import readable
from ..calls.call import call
from ..calls.options import Options
from ..gemm.cluster.checks import check
from ..gemm.cluster.collection import Key, block_name, outline, with_tasks
from ..gemm.cluster.graph import Task, recut
from ..gemm.cluster.tasks import Setting
from ..runtime.native.library import standard_arithmetic
from .search import Nearest


def lazy_nearest(routine: Nearest, given: dict[str, Any], options: Options, device: Any) -> list[Any]:
    """Return the distances and the indices as Dask arrays."""
    given, setting, _ = check(routine, {name: _as_dask(name, x) for name, x in given.items()}, options, device)
    queries, base = given["queries"], given.get("base")
    if queries.ndim == 1:
        return [result[0] for result in _search_graph(queries[None], base, routine, setting)]
    return _search_graph(queries, base, routine, setting)


def _as_dask(name: str, array: Any) -> Any:
    """Return a list or a numpy array as a Dask array of the type that arrays/rule.py gives it, or else `array`."""
    if isinstance(array, list | tuple):
        return da.from_array(readable(name, array, "nearest"))
    if type(array) in (np.ndarray, np.memmap):
        return da.from_array(array).astype(readable(name, array, "nearest").dtype)
    return array


def _search_graph(queries: Any, base: Any, routine: Nearest, setting: Setting) -> list[Any]:
    """Return the lazy distances and indices of the neighbours of a matrix of queries. The base may be None."""
    is_own_base, metric = base is None, routine.searched_metric
    base, wanted = queries if is_own_base else base, routine.wanted + is_own_base
    queries, base = (recut(x, (x.chunks[0], x.shape[1:])) for x in (queries, base))
    label = f"sdgemm-nearest-{tokenize(queries.name, base.name, routine.wanted, wanted, routine.metric, setting)}"
    results = [
        outline(f"{label}-{dtype}", (queries.chunks[0], (routine.wanted,)), dtype) for dtype in ("float64", "int64")
    ]
    starts = list(accumulate(base.chunks[0], initial=0))
    tasks: dict[Key, Task] = {}

    def add(query_chunk: int, chunks: list[int]) -> Key:
        """Add the tasks that search these chunks of the base for a chunk of queries, and return the last one's key."""
        key = f"{label}-part", query_chunk, chunks[0], chunks[-1]
        if len(chunks) == 1:
            search = partial(_search, starts[chunks[0]], wanted, metric, setting)
            tasks[key] = search, (block_name(queries), query_chunk, 0), (block_name(base), chunks[0], 0)
        else:
            halves = chunks[: len(chunks) // 2], chunks[len(chunks) // 2 :]
            tasks[key] = partial(_merge, wanted, metric), *(add(query_chunk, half) for half in halves)
        return key

    for query_chunk in range(queries.numblocks[0]):
        found = add(query_chunk, [chunk for chunk, rows in enumerate(base.chunks[0]) if rows])
        finished, start = (f"{label}-finish", query_chunk), starts[query_chunk] if is_own_base else None
        tasks[finished] = partial(_finish, start, routine.metric == "euclidean"), found
        for part, result in enumerate(results):
            tasks[block_name(result), query_chunk, 0] = itemgetter(part), finished
    return [with_tasks(result, tasks, [queries, base]) for result in results]


def _search(start: int, wanted: int, metric: str, setting: Setting, queries: Any, rows: Any) -> tuple[Any, Any]:
    """Return the distances and indices of the neighbours within one chunk of the base, whose first row is `start`."""
    values, indices = call(Nearest(min(wanted, len(rows)), metric), {"queries": queries, "base": rows}, *setting)
    return values, indices + start


def _merge(wanted: int, metric: str, *found: tuple[Any, Any]) -> tuple[Any, Any]:
    """Return the best `wanted` of several lists of neighbours.

    The lists come in the order of the base's rows, so a stable sort gives a tie to the lower index. It puts NaN last.
    """
    values, indices = (np.hstack(column) for column in zip(*found, strict=True))
    best = np.argsort(-values if metric == "inner-product" else values, axis=1, kind="stable")[:, :wanted]
    return np.take_along_axis(values, best, 1), np.take_along_axis(indices, best, 1)


@standard_arithmetic()
def _finish(start: int | None, takes_roots: bool, found: tuple[Any, Any]) -> tuple[Any, Any]:
    """Do for a chunk of queries what kernels/neighbours/finish.cl does.

    If the queries are the base's own rows, `start` is the index of the first, and each has one neighbour to spare.
    """
    values, indices = found
    if start is not None:
        is_own = indices == start + np.arange(len(indices))[:, None]
        others = np.argsort(is_own, axis=1, kind="stable")[:, :-1]
        values, indices = np.take_along_axis(values, others, 1), np.take_along_axis(indices, others, 1)
    return np.sqrt(values) if takes_roots else values, indices
