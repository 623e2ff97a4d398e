"""Builds Dask graphs whose partial sums are joined in the arithmetic's order."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.utils import parse_bytes

from ...core.arithmetic import CORRECTLY_ROUNDED, GROUP
from ...core.layout import ITEM_SIZES, SUPERACCUMULATOR, WIDE_TYPES
from ...runtime.native.library import standard_arithmetic
from .collection import Key, block_name, outline, with_tasks
from .cuts import Chunks
from .tasks import Setting, round_once

Task = tuple[Any, ...]  # a function, and the keys of its arguments


def task_budget() -> int:
    """The bytes that a task may hold, in inputs and sums."""
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def sum_bytes(setting: Setting) -> int:
    """Of one real partial sum."""
    return ITEM_SIZES[SUPERACCUMULATOR if setting.mode == CORRECTLY_ROUNDED else "float64"]


def element_bytes(operand: Any) -> int:
    """Of one real element, as a task holds it. Types narrower than float32 count as that."""
    return 8 if operand.dtype.name in WIDE_TYPES else 4


def sums_stay_exact(setting: Setting, pieces: int) -> bool:
    """Whether the pieces must give their sums with no rounding."""
    return setting.mode == CORRECTLY_ROUNDED and pieces > 1


def recut(array: Any, chunks: Sequence[Chunks]) -> Any:
    """Makes each new chunk straight from the old ones that it overlaps.

    Left to itself, Dask may shuffle or go by stages, and either holds the whole array before it gives a chunk.
    """
    return array.rechunk(tuple(chunks), method="tasks", threshold=sys.maxsize)


def map_tiles(function: Callable[..., Any], arrays: Sequence[Any], dtype: str, **keywords: Any) -> Any:
    return da.map_blocks(function, *arrays, meta=np.empty((0,) * arrays[0].ndim, dtype), **keywords)


def add_in_order(first: Any, *others: Any) -> Any:
    total = first.copy()  # Dask may hand a task's inputs to a retry, or to another task.
    with np.errstate(all="ignore"), standard_arithmetic():
        for other in others:
            total += other
    return total


class SumGraph:
    """The tasks of one lazy array, each of whose tiles is a sum over the pieces of k."""

    def __init__(
        self, label: str, inputs: Sequence[Any], chunks: Sequence[Chunks], dtype: str, setting: Setting
    ) -> None:
        self._inputs, self._dtype, self._setting = inputs, np.dtype(dtype), setting
        tile_bytes = sum_bytes(setting) * self._dtype.itemsize // 8 * prod(map(max, chunks))
        self._sums_per_task = max(2, task_budget() // tile_bytes)
        self._label = f"sdgemm-{label}"
        self._token = tokenize([x.name for x in inputs], tuple(chunks), setting, self._sums_per_task)
        self._outline = outline(f"{self._label}-{self._token}", chunks, self._dtype)
        self._name = block_name(self._outline)
        self._tasks: dict[Key, Task] = {}

    def key(self, tile: Sequence[int]) -> Key:
        return (self._name, *tile)

    def set_tile(self, tile: Sequence[int], task: Task) -> None:
        self._tasks[self.key(tile)] = task

    def sum_tile(self, tile: Sequence[int], pieces: Sequence[Task], exact: bool = False) -> None:
        """Joins the pieces' results 16 at a time, level by level. `exact` ones are rounded after that."""
        sums = [self._add("piece", piece) for piece in pieces]
        while len(sums) > 1:
            sums = [self._join(sums[start : start + GROUP]) for start in range(0, len(sums), GROUP)]
        self.set_tile(
            tile, (partial(round_once, self._setting, self._dtype), sums[0]) if exact else self._tasks.pop(sums[0])
        )

    def array(self) -> Any:
        return with_tasks(self._outline, self._tasks, self._inputs)

    def _join(self, sums: Sequence[Key]) -> Key:
        """Large tiles go through a chain of tasks with a running total, so that no worker needs 16 at once."""
        total, step = sums[0], self._sums_per_task - 1
        for start in range(1, len(sums), step):
            total = self._add("join", (add_in_order, total, *sums[start : start + step]))
        return total

    def _add(self, stage: str, task: Task) -> Key:
        key = (f"{self._label}-{stage}-{self._token}", len(self._tasks))
        self._tasks[key] = task
        return key
