"""Builds Dask graphs that join partial sums in the same order as one machine does (docs/reference/arithmetic.md)."""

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
    """Return the bytes of inputs and sums that one task may hold, which is Dask's `array.chunk-size`."""
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def sum_bytes(setting: Setting) -> int:
    """Return the size of one real partial sum: a superaccumulator in correctly-rounded, and otherwise a float64."""
    return ITEM_SIZES[SUPERACCUMULATOR if setting.mode == CORRECTLY_ROUNDED else "float64"]


def element_bytes(operand: Any) -> int:
    """Return the size of one real element of an operand in a task. A type narrower than float32 counts as float32."""
    return 8 if operand.dtype.name in WIDE_TYPES else 4


def sums_stay_exact(setting: Setting, pieces: int) -> bool:
    """Return whether the pieces must give superaccumulators, which are rounded only after they have been joined."""
    return setting.mode == CORRECTLY_ROUNDED and pieces > 1


def recut(array: Any, chunks: Sequence[Chunks]) -> Any:
    """Return the array with these chunks, each made straight from the old chunks that it overlaps.

    Left to itself, Dask may shuffle or rechunk in stages, and either holds the whole array before it gives a chunk.
    """
    return array.rechunk(tuple(chunks), method="tasks", threshold=sys.maxsize)


def map_tiles(function: Callable[..., Any], arrays: Sequence[Any], dtype: str, **keywords: Any) -> Any:
    """Return the lazy array whose blocks are `function` of the corresponding blocks of the arrays."""
    return da.map_blocks(function, *arrays, meta=np.empty((0,) * arrays[0].ndim, dtype), **keywords)


def add_in_order(first: Any, *others: Any) -> Any:
    """Return the sum of the arrays, taken from left to right."""
    total = first.copy()  # A task must not change its inputs, which a retry or another task may read.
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
        """Return the key of the finished tile with these indices."""
        return (self._name, *tile)

    def set_tile(self, tile: Sequence[int], task: Task) -> None:
        """Make `task` the one that gives the finished tile with these indices."""
        self._tasks[self.key(tile)] = task

    def sum_tile(self, tile: Sequence[int], pieces: Sequence[Task], exact: bool = False) -> None:
        """Add the tasks that compute one tile: those of the pieces, and those that join their sums.

        The sums are joined 16 at a time, level by level. If `exact`, they are superaccumulators, and are rounded last.
        """
        sums = [self._add("piece", piece) for piece in pieces]
        while len(sums) > 1:
            sums = [self._join(sums[start : start + GROUP]) for start in range(0, len(sums), GROUP)]
        self.set_tile(
            tile, (partial(round_once, self._setting, self._dtype), sums[0]) if exact else self._tasks.pop(sums[0])
        )

    def array(self) -> Any:
        """Return the lazy array, once every tile has its tasks."""
        return with_tasks(self._outline, self._tasks, self._inputs)

    def _join(self, sums: Sequence[Key]) -> Key:
        """Add the tasks that join these sums from left to right, and return the key of their total.

        Large tiles go through a chain of tasks with a running total, so that no worker needs 16 of them at once.
        """
        total, stride = sums[0], self._sums_per_task - 1
        for start in range(1, len(sums), stride):
            total = self._add("join", (add_in_order, total, *sums[start : start + stride]))
        return total

    def _add(self, stage: str, task: Task) -> Key:
        key = (f"{self._label}-{stage}-{self._token}", len(self._tasks))
        self._tasks[key] = task
        return key
