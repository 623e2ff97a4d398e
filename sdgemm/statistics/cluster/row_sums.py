"""Builds the Dask graphs of sums over the rows of data, which are what the statistics are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import dask.array as da
import numpy as np

from ...calls.recorder import Recorder
from ...calls.routine import Routine
from ...calls.views import View
from ...gemm.cluster.collection import Key, block_name
from ...gemm.cluster.graph import SumGraph, Task, map_tiles, sums_stay_exact
from ...gemm.cluster.tasks import Setting, exact_sums
from ..covariance import Columns
from ..kernels import FORMULAS
from ..routines import refuse_negative_weights
from ..row_sums import RowSums
from .recomputation import recomputed
from .reread import reread_after


class LazyRowSums:
    """The Backend of covariance.py for Dask arrays. The data and the weights are cut into the same pieces of rows."""

    def __init__(self, setting: Setting, data: list[Any], weights: Any) -> None:
        self._setting, self._weights, self.is_weighted = setting, weights, weights is not None
        self.rows, self.is_wide = data[0].shape[0], any(x.dtype.name == "float64" for x in data)
        self._given_weights = weights  # These stay as they are when `read_again` replaces `_weights`.
        self._pieces = data[0].numblocks[0]

    def number(self, value: float) -> Any:
        return da.full((1, 1), float(value))

    def total(self, power: int = 1) -> Any:
        if not self.is_weighted:
            return self.number(self.rows)
        graph = self._graph(f"total{power}", [], ((1,), (1,)))
        graph.sum_tile((0, 0), self._tasks(_Total(power), {}))
        return graph.array()

    def invalid_weights(self) -> Any:
        """Return the lazy number that Backend describes. Computing it raises a ValueError if a weight is negative."""
        if not self.is_weighted:
            return None
        graph = self._graph("invalid_weights", [], ((1,), (1,)))
        graph.sum_tile((0, 0), self._tasks(_InvalidWeights(), {}))
        return map_tiles(_unless_negative, [graph.array()], "float64")

    def column_sums(self, columns: Columns[Any]) -> Any:
        return self._for_each_column("column_sums", _ColumnSums(columns.form), columns)

    def variation(self, centred: Columns[Any]) -> Any:
        return self._for_each_column("variation", _ColumnVariation(centred.form), centred)

    def _for_each_column(self, label: str, routine: Routine, columns: Columns[Any]) -> Any:
        """Return the sum of the rows that the routine gives for the pieces."""
        graph = self._graph(label, [columns], ((1,), columns.data.chunks[1]))
        for j in range(columns.data.numblocks[1]):
            graph.sum_tile((0, j), self._tasks(routine, {"x": (columns, j)}))
        return graph.array()

    def products(self, left: Columns[Any], right: Columns[Any] | None, power: int = 1, is_result: bool = False) -> Any:
        """Return leftᵀ W right. With no `right`, only the upper tiles are summed, and the lower ones mirror them."""
        other, exact = right or left, sums_stay_exact(self._setting, self._pieces)
        chunks = left.data.chunks[1], other.data.chunks[1]
        graph = self._graph(f"products{power}", [left, right] if right else [left], chunks)
        for i, j in product(*(range(len(tiles)) for tiles in chunks)):
            if not right and i > j:
                graph.set_tile((i, j), (np.transpose, graph.key((j, i))))
                continue
            sides = {"x": (left, i), "y": (other, j)} if right or i != j else {"x": (left, i)}
            routine = _Products(left.form, other.form, power)
            graph.sum_tile((i, j), self._tasks(routine, sides, _run_exactly if exact else _run), exact)
        return graph.array()

    def apply(self, formula: str, /, **arguments: Any) -> Any:
        inputs = tuple(FORMULAS[formula].reads)
        parameters = tuple((name, value) for name, value in arguments.items() if name not in inputs)
        run = partial(_run, self._setting, _Apply(formula, parameters), inputs)
        return map_tiles(run, [arguments[name] for name in inputs], "float64")

    def without_doubts(self, result: Any, data: list[Any], ddof: int | None, pairwise: bool) -> Any:
        return recomputed(self._setting, result, data, self._given_weights, ddof, pairwise)

    def transposed(self, matrix: Any) -> Any:
        return matrix.T

    def unit_diagonal(self, square: Any) -> Any:
        index = da.arange(len(square), chunks=square.chunks[:1])
        return map_tiles(_with_unit_diagonal, [square, index[:, None], index[None]], "float64")

    def read_again(self, data: list[Any], means: list[Any]) -> list[Any]:
        """Return copies of the data that are computed only after the means, and take such a copy of the weights.

        If both passes shared their chunks, Dask would keep all the data until the means were known.
        """
        again = reread_after(data + [self._weights] * self.is_weighted, means)
        self._weights = again.pop() if self.is_weighted else None
        return again

    def _graph(self, label: str, sides: list[Columns[Any]], chunks: Sequence[tuple[int, ...]]) -> SumGraph:
        """Return an empty graph whose tasks may read these columns, their means and the weights."""
        inputs = [x for side in sides for x in (side.data, side.mean) if x is not None]
        label = "_".join((label, *(side.form for side in sides)))
        return SumGraph(label, inputs + [self._weights] * self.is_weighted, chunks, "float64", self._setting)

    def _tasks(
        self,
        routine: Routine,
        sides: dict[str, tuple[Columns[Any], int]],
        run: Callable[..., Any] | None = None,
    ) -> list[Task]:
        """Return a task for each piece of the rows, which runs the routine on that piece.

        `sides` has the routine's arguments by name, each with the number of the tile of its columns to take.
        """
        blocks = {name: (block_name(side.data), tile) for name, (side, tile) in sides.items()}
        if self.is_weighted:
            blocks["weights"] = (block_name(self._weights),)  # type: ignore[assignment]
        means: dict[str, Key] = {
            f"{name}_mean": (block_name(side.mean), 0, tile % side.mean.numblocks[1])
            for name, (side, tile) in sides.items()
            if side.mean is not None
        }
        function = partial(run or _run, self._setting, routine, (*blocks, *means))
        return [
            (function, *((name, piece, *tile) for name, *tile in blocks.values()), *means.values())
            for piece in range(self._pieces)
        ]


def _run(setting: Setting, routine: Routine, names: Sequence[str], *arrays: Any) -> Any:
    return setting.run(routine, **dict(zip(names, arrays, strict=True)))


def _run_exactly(setting: Setting, routine: Routine, names: Sequence[str], *blocks: Any) -> Any:
    """Return one piece's products as superaccumulators, in place of the routine's rounded ones.

    Only an unweighted `gram` can be correctly rounded, so the blocks are just those of the data.
    """
    return exact_sums(setting, blocks[0].T, blocks[-1])


def _unless_negative(invalid_weights: Any) -> Any:
    refuse_negative_weights(invalid_weights.item())
    return invalid_weights


def _with_unit_diagonal(tile: Any, rows: Any, columns: Any) -> Any:
    """Return the tile with 1 wherever the indices `rows` and `columns` are equal, unless it has NaN there."""
    return np.where((rows == columns) & ~np.isnan(tile), 1.0, tile)


# Workers run these routines. Each records the method of RowSums that it is named after, on one piece of the rows.


def _sums(recorder: Recorder) -> RowSums:
    """Return the RowSums of a task's piece of the rows."""
    return RowSums(recorder, [next(iter(recorder.views.values()))], recorder.views.get("weights"))


def _side(recorder: Recorder, name: str, form: str) -> Columns[View]:
    """Return the argument with this name, in a form, with its mean if the task has one."""
    return Columns(recorder.views[name], form, recorder.views.get(f"{name}_mean"))


@dataclass(frozen=True)
class _Total(Routine):
    power: int

    def record(self, recorder: Recorder) -> tuple[View]:
        return (_sums(recorder).total(self.power, is_result=True),)


@dataclass(frozen=True)
class _InvalidWeights(Routine):
    def record(self, recorder: Recorder) -> tuple[View | None]:
        return (_sums(recorder).invalid_weights(is_result=True),)


@dataclass(frozen=True)
class _ColumnSums(Routine):
    form: str

    def record(self, recorder: Recorder) -> tuple[View]:
        return (_sums(recorder).column_sums(_side(recorder, "x", self.form), is_result=True),)


@dataclass(frozen=True)
class _ColumnVariation(Routine):
    form: str

    def record(self, recorder: Recorder) -> tuple[View]:
        return (_sums(recorder).variation(_side(recorder, "x", self.form), is_result=True),)


@dataclass(frozen=True)
class _Products(Routine):
    left_form: str
    right_form: str
    power: int

    def record(self, recorder: Recorder) -> tuple[View]:
        right = _side(recorder, "y", self.right_form) if "y" in recorder.views else None
        return (_sums(recorder).products(_side(recorder, "x", self.left_form), right, self.power, is_result=True),)


@dataclass(frozen=True)
class _Apply(Routine):
    """Gives a formula's results in a new array, since a task must not write into its inputs."""

    formula: str
    parameters: tuple[tuple[str, float], ...]

    def record(self, recorder: Recorder) -> tuple[View]:
        result = recorder.new(next(iter(recorder.views.values())).shape, "float64")
        recorder.launch(FORMULAS[self.formula], result=result, **recorder.views, **dict(self.parameters))
        return (result,)
