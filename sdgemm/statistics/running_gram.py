"""The accumulator Gram, which gives the same bits as `gram` from rows that come in pieces.

It keeps to the summation order of docs/reference/arithmetic.md. Rows wait until they fill a segment, and each level of
the order keeps the running total of its unfinished group.
"""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays.tables import readable
from ..calls.call import call, from_numpy
from ..calls.options import Options, checked_options, count
from ..calls.routine import Routine
from ..core.arithmetic import CORRECTLY_ROUNDED, GROUP, ORDERED_MODES, SEGMENT
from ..core.array_types import AnyArray, DeviceLike
from ..core.choices import Mode
from ..core.errors import check_choice
from ..runtime.native.library import standard_arithmetic
from .labels import ColumnLabels, labelled, same_columns
from .routines import CopyOfRows, GramMatrix, GramOfRows, ShapeAndKind
from .shared_state import SharedState
from .stored_state import Contents, packed, unpacked


class _State(NamedTuple):
    """All that a Gram has taken in. It is replaced whole and never changed, so a failed update leaves no trace."""

    segments: int  # the number of whole segments that have been summed
    totals: dict[int, NDArray[np.float64]]  # for each level of the order, the sum of its unfinished group
    rows: tuple[NDArray[Any], ...]  # the pieces of the unfinished segment
    weights: tuple[NDArray[Any] | None, ...]  # the weights of each of those pieces, if it has any
    like: Any = np.empty(0, np.float32)  # an empty array of the last rows' kind
    labels: ColumnLabels = ColumnLabels()

    @property
    def waiting(self) -> int:
        """The number of rows in the unfinished segment."""
        return sum(map(len, self.rows))

    def plus(self, level: int, sums: NDArray[np.float64]) -> _State:
        """Return the state with one more sum at a level, which stands for GROUP**level segments, and no waiting rows.

        If that sum completes its group, the group's total moves up to the next level, and so on.
        """
        segments, totals = self.segments + GROUP**level, dict(self.totals)
        while True:
            sums = _added(totals.pop(level, None), sums)
            if segments % GROUP ** (level + 1):
                return self._replace(segments=segments, totals=totals | {level: sums}, rows=(), weights=())
            level += 1


def _added(total: NDArray[np.float64] | None, sums: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"), standard_arithmetic():
        return sums if total is None else total + sums


class Gram:
    """Accumulates the Gram matrix XᵀWX over rows that come in pieces of any size.

    The result has the bits that `gram` gives for all the rows at once, in the order in which they came.

    Parameters
    ----------
    n_columns : int
        The number of columns in each piece.
    mode : {"double-product", "float-product", "float-block"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`. Weights and float64 rows need "double-product".
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.

    Raises
    ------
    TypeError
        If `n_columns` is not an integer.
    ValueError
        If `n_columns` is negative, or the mode is "correctly-rounded", which float64 partial sums cannot give.

    See Also
    --------
    Moments : Exact sums, whose results do not depend on the order of the rows.

    Notes
    -----
    It keeps a few float64 matrices of the result's size, and under 4096 rows, in host memory. With arrays on a device,
    an update therefore waits for the device.

    It can be pickled at any point. Labels are left behind, and so is `device`, unless it is a string. A damaged pickle
    raises `ValueError` when it is loaded.

    Several threads may update it at once. Each update's rows stay together, in the order in which the updates end.

    Examples
    --------
    >>> import numpy as np
    >>> import sdgemm
    >>> x = np.random.default_rng(0).random((10_000, 3), np.float32)
    >>> running = sdgemm.Gram(3)
    >>> for piece in np.array_split(x, 7):
    ...     _ = running.update(piece)
    >>> np.array_equal(running.result(), sdgemm.gram(x))
    True
    """

    def __init__(
        self,
        n_columns: int,
        *,
        mode: Mode = "double-product",
        device: DeviceLike | None = None,
        memory_limit: int | None = None,
    ) -> None:
        if isinstance(mode, str) and mode == CORRECTLY_ROUNDED:
            raise ValueError(f"Gram keeps float64 partial sums, so it cannot be {mode}. Use gram, which can stream.")
        check_choice("mode", mode, ORDERED_MODES)
        self._columns = count("n_columns", n_columns)
        self._options = checked_options(Options("cd", mode, None, memory_limit))
        self._device = device
        self._state = SharedState(_State(segments=0, totals={}, rows=(), weights=()))

    def update(self, rows: AnyArray, weights: AnyArray | None = None) -> Self:
        """Add rows. An update that fails changes nothing.

        Parameters
        ----------
        rows : array of shape (any, n_columns)
            Real data of any type and library that `sdgemm.gram` takes, except Dask. A vector is one column.
        weights : array of shape (any,), optional
            The weight of each of these rows. The default is 1.

        Returns
        -------
        Gram
            This object, so that calls can be chained.

        Raises
        ------
        TypeError
            If the rows are complex, of a type that the mode cannot take exactly, or a Dask array.
        ValueError
            If a shape is wrong, the columns have other labels than earlier ones, or weights come with a mode other than
            "double-product".
        MemoryError
            If a result, or the smallest piece of work, does not fit.
        DeviceError
            If there is no usable device, or the device fails.

        Examples
        --------
        >>> import sdgemm
        >>> sdgemm.Gram(2).update([[1, 2]]).update([[1, 0]], weights=[10]).result()
        array([[11.,  2.],
               [ 2.,  4.]])
        """
        self._state.change(lambda state: self._with_rows(state, rows, weights))
        return self

    def _with_rows(self, state: _State, rows: Any, weights: Any) -> _State:
        """Check the rows and their weights, and return the state that has them added."""
        given = {"rows": rows} if weights is None else {"rows": rows, "weights": weights}

        def run(routine: Routine) -> list[Any]:
            return call(routine, given, self._options, self._device)

        shape, like = run(ShapeAndKind())
        if prod(shape[1:]) != self._columns:
            raise ValueError(f"rows has shape {shape}. Pass rows of {self._columns} columns.")
        total, done, labels = shape[0], 0, same_columns(state.labels, rows, "rows")
        # A list, a table or an array of integers is examined here, so that the calls below need not each do that.
        given = {name: readable(name, array, self._options.mode) for name, array in given.items()}
        while done < total:
            if state.rows or total - done < SEGMENT:
                stop = min(total, done + SEGMENT - state.waiting)
                piece, piece_weights = run(CopyOfRows(done, stop))
                state = state._replace(rows=(*state.rows, piece), weights=(*state.weights, piece_weights))
                if state.waiting == SEGMENT:
                    state = state.plus(0, self._waiting_sums(state))
            else:
                # Multiply, with no copy, the longest run of segments that makes one partial sum of the order.
                level = 0
                while state.segments % GROUP ** (level + 1) == 0 and SEGMENT * GROUP ** (level + 1) <= total - done:
                    level += 1
                stop = done + SEGMENT * GROUP**level
                state = state.plus(level, run(GramOfRows(done, stop))[0])
            done = stop
        return state._replace(like=like, labels=labels)

    def result(self) -> Any:
        """Return XᵀWX of the rows so far. More rows may be added afterwards.

        Returns
        -------
        float64 array of shape (n_columns, n_columns)
            A new, exactly symmetric array, of the library of the last rows and on their device. pandas and xarray rows
            give it their columns' labels. With no rows it is a numpy array of zeros.

        Examples
        --------
        >>> import sdgemm
        >>> running = sdgemm.Gram(1)
        >>> running.update([[3]]).result()
        array([[9.]])
        >>> running.update([[4]]).result()
        array([[25.]])
        """
        state = self._state.get()
        sums = self._waiting_sums(state) if state.rows else np.zeros((self._columns, self._columns))
        for level in sorted(state.totals):
            sums = _added(state.totals[level], sums)
        return labelled(from_numpy(sums, state.like, self._device), state.labels)

    @standard_arithmetic()  # Joining float32 pieces to float64 ones converts them, which must keep subnormals.
    def _waiting_sums(self, state: _State) -> NDArray[np.float64]:
        """Return XᵀWX of the rows in the unfinished segment."""
        given = {"x": np.concatenate(state.rows)}
        if any(piece is not None for piece in state.weights):
            pieces = zip(state.rows, state.weights, strict=True)
            given["weights"] = np.concatenate([np.ones(len(rows)) if kept is None else kept for rows, kept in pieces])
        sums: NDArray[np.float64] = call(GramMatrix(), given, self._options, self._device)[0]
        return sums

    def __getstate__(self) -> dict[str, Any]:
        keywords = {"mode": self._options.mode, "memory_limit": self._options.memory_limit}
        keywords["device"] = self._device if isinstance(self._device, str) else None
        return packed(*_contents({"n_columns": self._columns, "keywords": keywords}, self._state.get()))

    def __setstate__(self, stored: dict[str, Any]) -> None:
        values, arrays = unpacked("Gram", stored, _from_format_1)
        Gram.__init__(self, values["n_columns"], **values["keywords"])
        remaining = iter(arrays)
        totals = {level: next(remaining) for level in values["levels"]}
        rows = tuple(next(remaining) for _ in values["is_weighted"])
        weights = tuple(next(remaining) if is_weighted else None for is_weighted in values["is_weighted"])
        self._state = SharedState(_State(values["segments"], totals, rows, weights))


Gram.__module__ = "sdgemm"  # Pickles then refer to the public name, which holds even if this module moves.


def _contents(arguments: dict[str, Any], state: _State) -> Contents:
    """Return what is stored. The arrays are the totals, the waiting pieces, and the weights of those that have any."""
    is_weighted = [weights is not None for weights in state.weights]
    values = arguments | {"segments": state.segments, "levels": list(state.totals), "is_weighted": is_weighted}
    return values, [*state.totals.values(), *state.rows, *(x for x in state.weights if x is not None)]


def _from_format_1(stored: dict[str, Any]) -> Contents:
    """Return the contents of a pickle in format 1, which is a plain dict."""
    return _contents(stored, _State(*(stored[name] for name in ("segments", "totals", "rows", "weights"))))
