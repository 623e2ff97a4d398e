"""Computes the doubtful results of a lazy cov or corr again, in a pass that reads nothing unless there are any.

A doubtful result is marked as +Inf. Each piece of the rows gives a summary for every doubtful result, and the
summaries are joined in the same order as on one machine (statistics/recomputation.py).
"""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from dask.base import tokenize
from dask.task_spec import Task, TaskRef

from ...calls.recorder import Recorder
from ...calls.routine import Routine
from ...calls.views import View, as_records
from ...core.arithmetic import GROUP
from ...core.layout import ITEM_SIZES
from ...gemm.cluster.collection import Key, block_name, outline, with_tasks
from ...gemm.cluster.graph import map_tiles, task_budget
from ...gemm.cluster.tasks import Setting
from ..kernels import SUMMARY
from ..recomputation import Pairs, join, recompute
from .reread import reread_after
from .unofficial import as_nodes

_WORDS = ITEM_SIZES[SUMMARY] // 8  # Between tasks, a summary is this many float64 words along a last axis.


def recomputed(setting: Setting, marked: Any, data: list[Any], weights: Any, ddof: int | None, pairwise: bool) -> Any:
    """Return `marked` with its doubtful elements replaced. The data and the weights are in the same pieces of rows."""
    has_doubts = map_tiles(_has_doubts, [marked], "bool", chunks=(1, 1)).any()
    given = data + [weights] * (weights is not None)
    again = reread_after(given, [has_doubts])
    tasks = _only_if(has_doubts, again)
    x, y, *weight_names = map(block_name, (again[0], again[len(data) - 1], *again[len(data) :]))

    label = f"sdgemm-recomputed-{tokenize(marked.name, setting, ddof, pairwise)}"
    result = outline(label, marked.chunks, "float64")
    summarise = partial(_summaries_of_piece, setting, pairwise, task_budget())

    def add(*task: Any) -> Key:
        tasks[key := (f"{label}-summaries", len(tasks))] = task
        return key

    for i, j in product(*map(range, marked.numblocks)):
        tile = block_name(marked), i, j
        parts = [
            add(summarise, tile, (x, piece, i), (y, piece, j), *((name, piece) for name in weight_names))
            for piece in range(data[0].numblocks[0])
        ]
        while len(parts) > GROUP:
            parts = [add(partial(_joined, setting), *parts[at : at + GROUP]) for at in range(0, len(parts), GROUP)]
        tasks[block_name(result), i, j] = (partial(_finished, setting, ddof), tile, *parts)
    return with_tasks(result, tasks, [has_doubts, marked, *(given if again is given else ())])


def _only_if(condition: Any, arrays: list[Any]) -> dict[Any, Any]:
    """Return the arrays' tasks, changed so that each gives None at once if the lazy bool `condition` is false.

    Tasks that the condition itself needs are left out.
    """
    shared, gate = condition.__dask_graph__().keys(), (block_name(condition),)
    graph = {key: node for array in arrays for key, node in dict(array.__dask_graph__()).items()}
    tasks = {key: node for key, node in as_nodes(graph).items() if key not in shared}
    for key, node in tasks.items():
        if isinstance(node, Task):
            needed = list(node.dependencies)
            tasks[key] = Task(key, partial(_run_if, node, needed), TaskRef(gate), *map(TaskRef, needed))
    return tasks


def _run_if(node: Task, keys: list[Any], condition: bool, *values: Any) -> Any:
    return node(dict(zip(keys, values, strict=True))) if condition else None


def _has_doubts(tile: Any) -> Any:
    """Return whether the tile has a doubtful result, as a matrix of 1 x 1."""
    return np.isposinf(tile).any(keepdims=True)


def _summaries_of_piece(
    setting: Setting, pairwise: bool, budget: int, tile: Any, x: Any, y: Any, weights: Any = None
) -> Any:
    """Return the summaries of the tile's doubtful results, one after another, or None if it has none."""
    doubtful = np.isposinf(tile)
    depth = max(1, budget // (ITEM_SIZES[SUMMARY] * tile.shape[1]))
    strips = [slice(top, top + depth) for top in range(0, len(tile), depth)]
    summaries = [
        setting.run(_Summarise(pairwise), x=x[:, strip], y=y, weights=weights, results=tile[strip])[doubtful[strip]]
        for strip in strips
        if doubtful[strip].any()
    ]
    return np.concatenate(summaries) if summaries else None


def _joined(setting: Setting, *parts: Any) -> Any:
    """Join the summaries of consecutive pieces into one for each doubtful result, or return None if there are none."""
    return None if parts[0] is None else _run_join(setting, _Join(None, to_summaries=True), parts)


def _finished(setting: Setting, ddof: int | None, tile: Any, *parts: Any) -> Any:
    """Return the tile, with each doubtful result replaced by the one that the pieces' summaries give."""
    if parts[0] is None:
        return tile
    result = tile.copy()
    result[np.isposinf(tile)] = _run_join(setting, _Join(ddof, to_summaries=False), parts)
    return result


def _run_join(setting: Setting, routine: Routine, parts: tuple[Any, ...]) -> Any:
    """Run a _Join on the pieces' summaries, as one row of results that are all doubtful."""
    return setting.run(routine, summaries=np.stack(parts)[:, None], results=np.full((1, len(parts[0])), np.inf))[0]


# Workers run these routines.


@dataclass(frozen=True)
class _Summarise(Routine):
    """Gives a summary of the rows of `x` and `y` for each doubtful element of `results`."""

    pairwise: bool

    def record(self, recorder: Recorder) -> tuple[View]:
        views = recorder.views
        words = recorder.new((*views["results"].shape, _WORDS), "float64")
        pairs = Pairs(views["x"], views["y"], views.get("weights"), views["results"])
        recompute(recorder, pairs, None, self.pairwise, is_staged=True, into=as_records(words, SUMMARY))
        return (words,)


@dataclass(frozen=True)
class _Join(Routine):
    """Joins `summaries` along their first axis, and gives one summary or one result for each element of `results`."""

    ddof: int | None
    to_summaries: bool

    def record(self, recorder: Recorder) -> tuple[View]:
        summaries, results = as_records(recorder.views["summaries"], SUMMARY), recorder.views["results"]
        made = recorder.new(results.shape + (_WORDS,) * self.to_summaries, "float64")
        join(recorder, summaries, results, as_records(made, SUMMARY) if self.to_summaries else made, self.ddof)
        return (made,)
