"""The accumulator Moments, which finds statistics from exact sums, in one pass over the rows."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import any_is_dask, open_arrays
from ..calls.call import call, from_numpy
from ..calls.options import Options, checked_options, count
from ..core.array_types import AnyArray, DeviceLike
from ..core.errors import format_bytes
from ..core.memory import AFFORDABLE_BYTES, free_host_memory
from .exact_moments import (
    IN_USE,
    ExactStatistic,
    JoinedRows,
    MergedSums,
    StatisticName,
    SumsOfRows,
    SumsOrCopy,
    sums_shape,
)
from .labels import ColumnLabels, labelled, same_columns
from .shared_state import SharedState
from .stored_state import Contents, packed, unpacked

_MOST_ROWS = 2**53  # The kernels get the count as a float64.
# Summing any number of rows passes over all the sums, so rows are held back until there are this many for each column.
_HELD_ROWS_PER_COLUMN = 4
_MOST_HELD_PIECES = 32  # This many are joined into one, since a call that joins them takes each as an argument.
# Under a lower `memory_limit` no rows are held back, so that it is the update that fails if the limit is too low.
_LEAST_LIMIT_TO_HOLD = 64 << 20


class _State(NamedTuple):
    """All that a Moments has been given. It is replaced whole and never changed, so a failed update leaves no trace."""

    rows: int = 0  # including those that are held
    sums: Any = None  # as statistics/exact_moments.py lays them out; None while there are no rows
    labels: ColumnLabels = ColumnLabels()
    held: tuple[Any, ...] = ()  # float32 copies of rows that are not in `sums` yet, which lie where those do


class Moments:
    """Accumulates the mean, Gram matrix, covariance and correlation of float32 rows that come in pieces.

    The sums are exact, so no bit of a result depends on the order of the rows, the pieces, the merges or the device,
    and no offset costs a digit. A NaN or Inf spoils only its own column's results.

    Parameters
    ----------
    n_columns : int
        The number of columns in each piece.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.

    Raises
    ------
    TypeError, ValueError
        If `n_columns` is not an integer, or is negative.
    MemoryError
        If the host has too little free memory for an update.

    Notes
    -----
    The sums take 160 n_columns² bytes, and an update needs three times that, apart from `memory_limit`. They lie where
    the last rows did, and results are arrays of those rows' library. pandas and xarray rows give results their columns'
    labels.

    Several threads may update it at once. A pickle takes half the sums' size, and comes back in host memory. Labels are
    left behind, and so is `device`, unless it is a string. A damaged pickle raises `ValueError` when it is loaded.

    Examples
    --------
    >>> import numpy as np
    >>> import sdgemm
    >>> x = np.random.default_rng(0).standard_normal((1000, 3), np.float32) + 100_000
    >>> parts = sdgemm.Moments(3).update(x[700:]) + sdgemm.Moments(3).update(x[:700])
    >>> np.array_equal(parts.cov(), sdgemm.Moments(3).update(x).cov())
    True
    """

    def __init__(self, n_columns: int, *, device: DeviceLike | None = None, memory_limit: int | None = None) -> None:
        self._columns = count("n_columns", n_columns)
        self._options = checked_options(Options("cd", memory_limit=memory_limit))
        self._device, self._state = device, SharedState(_State())
        needed = 3 * 4 * prod(sums_shape(self._columns))  # An update holds the old sums, the new, and the total.
        if needed > AFFORDABLE_BYTES and needed > (free := free_host_memory()):
            raise MemoryError(
                f"n_columns is {self._columns}, so an update of the exact sums takes {format_bytes(needed)}, and only "
                f"{format_bytes(free)} of memory is free. Take fewer columns, or use cov or Gram, whose sums are "
                "float64."
            )

    @property
    def count(self) -> int:
        """The number of rows so far, which can be up to 2⁵³.

        Examples
        --------
        >>> import sdgemm
        >>> sdgemm.Moments(2).update([[1, 2], [3, 4]]).update([[5, 6]]).count
        3
        """
        return self._state.get().rows

    def update(self, rows: AnyArray) -> Self:
        """Add rows. An update that fails changes nothing.

        Parameters
        ----------
        rows : array of shape (any, n_columns)
            Rows of float32, or of real numbers that float32 holds exactly, from any library that `sdgemm.matmul` takes.
            A vector is one column. A Dask array is computed at once.

        Returns
        -------
        Moments
            This object, so that calls can be chained.

        Raises
        ------
        TypeError
            If the rows are float64 or complex.
        ValueError
            If the columns differ from earlier ones in number or labels, or float32 would round one of the numbers.
        MemoryError, DeviceError
            If the sums do not fit, or the device fails.

        Examples
        --------
        >>> import sdgemm
        >>> sdgemm.Moments(2).update([[1, 2]]).update([[3, 6]]).mean()
        array([2., 4.])
        """
        before, limit = self._state.get(), self._options.memory_limit
        same_columns(before.labels, rows, "rows")  # Wrong labels are refused before the slow summing.
        if any_is_dask(rows):
            from .cluster.moments import moment_sums

            number, array = moment_sums(rows, self._columns, self._options, self._device)
        else:
            # The first rows are summed at once, as they may be the only ones.
            may_hold = before.rows and (limit is None or limit >= _LEAST_LIMIT_TO_HOLD)
            routine = SumsOrCopy(self._columns, _HELD_ROWS_PER_COLUMN * self._columns if may_hold else 0)
            number, array = call(routine, {"rows": rows}, self._options, self._device)
        is_copy = number and len(array.shape) == 2  # Sums have three axes.

        def updated(state: _State) -> _State:
            labels = same_columns(state.labels, rows, "rows")
            return (
                self._holding(state, array, labels) if is_copy else self._merged(_State(number, array), state, labels)
            )

        self._state.change(updated)
        return self

    def __add__(self, other: Moments) -> Moments:
        """Return a new Moments with the rows of both. It has the keywords of the left one, and lies where that does.

        Parameters
        ----------
        other : Moments
            Sums of the same columns. Another number of columns, or other labels, raise a `ValueError`.

        Returns
        -------
        Moments
            The total. Neither operand changes.

        Examples
        --------
        >>> import sdgemm
        >>> (sdgemm.Moments(1).update([1, 2]) + sdgemm.Moments(1).update([6])).mean()
        array([3.])
        """
        if not isinstance(other, Moments):
            return NotImplemented
        if other._columns != self._columns:
            raise ValueError(f"These Moments have {self._columns} and {other._columns} columns. Add two of one width.")
        total = Moments(self._columns, device=self._device, memory_limit=self._options.memory_limit)
        first, second = self._settled_state(), other._settled_state()
        try:
            labels = same_columns(first.labels, second.labels, "")
        except ValueError:
            raise ValueError("These Moments label their columns differently. Add two of the same columns.") from None
        total._state = SharedState(self._merged(first, second, labels))
        return total

    def mean(self) -> Any:
        """Return each column's true mean, rounded once.

        Returns
        -------
        float64 array of shape (n_columns,)
            The means. With no rows, a `ValueError` is raised.

        Examples
        --------
        >>> import sdgemm
        >>> sdgemm.Moments(1).update([1e30, 3, -1e30]).mean()
        array([1.])
        """
        return self._statistic("mean", 0)

    def gram(self) -> Any:
        """Return the true XᵀX, rounded once.

        Returns
        -------
        float64 array of shape (n_columns, n_columns)
            The sums of products of each pair of columns. With no rows, it is a numpy array of zeros.

        Examples
        --------
        >>> import sdgemm
        >>> sdgemm.Moments(2).update([[1, 2], [3, 4]]).gram()
        array([[10., 14.],
               [14., 20.]])
        """
        return self._statistic("gram", 0) if self.count else np.zeros((self._columns, self._columns))

    def cov(self, ddof: int = 1) -> Any:
        """Return the true covariance, rounded once.

        Parameters
        ----------
        ddof : int, default 1
            What to subtract from the number of rows to get the divisor. Unless there are more rows than that, a
            `ValueError` is raised.

        Returns
        -------
        float64 array of shape (n_columns, n_columns)
            The covariance of each pair of columns.

        Examples
        --------
        >>> import sdgemm
        >>> sdgemm.Moments(1).update([16_000_000, 16_000_001]).cov(ddof=0)
        array([[0.25]])
        """
        return self._statistic("cov", count("ddof", ddof))

    def corr(self) -> Any:
        """Return Pearson's correlation, within 2 ulps.

        Returns
        -------
        float64 array of shape (n_columns, n_columns)
            The correlation of each pair of columns, or NaN if one is constant. With no rows, a `ValueError` is raised.

        Examples
        --------
        >>> import sdgemm
        >>> sdgemm.Moments(2).update([[1, 7], [2, 7]]).corr()
        array([[ 1., nan],
               [nan, nan]])
        """
        return self._statistic("corr", 0)

    def _statistic(self, name: StatisticName, ddof: int) -> Any:
        rows, sums, labels, _ = self._settled_state()
        if rows <= ddof:
            cause = f"has {rows} rows and ddof is {ddof}" if ddof else "has no rows"
            raise ValueError(f"This Moments {cause}, which leaves nothing to divide by. Pass more rows to update.")
        device = self._device_for(sums)
        result = call(ExactStatistic(name), {"sums": sums}, self._options, device, (rows, rows - ddof))[0]
        return labelled(result, labels)

    def _holding(self, state: _State, copy: Any, labels: ColumnLabels) -> _State:
        """Return `state`, which must have sums, with a copy of some more rows held back, or summed if that is due."""
        if _place(copy) != _place(state.sums):
            return self._merged(self._summed((copy,)), state, labels)
        state = _State(_total_rows(state.rows, copy.shape[0]), state.sums, labels, (*state.held, copy))
        if sum(piece.shape[0] for piece in state.held) >= _HELD_ROWS_PER_COLUMN * self._columns:
            return self._settled(state)
        return state._replace(held=(self._joined(state.held),)) if len(state.held) == _MOST_HELD_PIECES else state

    def _settled_state(self) -> _State:
        """Return the state with every row in its sums, and keep that unless an update has come in meanwhile."""
        state = self._state.get()
        if (settled := self._settled(state)) is not state:
            self._state.change(lambda latest: settled if latest is state else latest)
        return settled

    def _settled(self, state: _State) -> _State:
        """Return a state with the same rows, none of which is held back."""
        if not state.held:
            return state
        return state._replace(sums=self._added(self._summed(state.held).sums, state.sums), held=())

    def _summed(self, pieces: tuple[Any, ...]) -> _State:
        return _State(*call(SumsOfRows(self._columns), {"rows": self._joined(pieces)}, self._options, self._device))

    def _joined(self, pieces: tuple[Any, ...]) -> Any:
        if len(pieces) == 1:
            return pieces[0]
        given = {f"piece{index}": piece for index, piece in enumerate(pieces)}
        return call(JoinedRows(), given, self._options, self._device)[0]

    def _merged(self, first: _State, second: _State, labels: ColumnLabels) -> _State:
        """Return the state with the rows of both. Its sums lie where the first's do, if that has any.

        The first must hold no rows back.
        """
        rows = _total_rows(first.rows, second.rows)
        if not (first.rows and second.rows):
            return (first if first.rows else second)._replace(labels=labels)
        other, held = second.sums, second.held
        if _place(other) != _place(first.sums):
            other, held = (
                from_numpy(_to_numpy(self._settled(second).sums), first.sums, self._device_for(first.sums)),
                (),
            )
        return _State(rows, self._added(first.sums, other), labels, held)

    def _added(self, first: Any, second: Any) -> Any:
        """Return the total of two arrays of sums that lie in one place."""
        return call(MergedSums(), {"first": first, "second": second}, self._options, self._device_for(first))[0]

    def _device_for(self, sums: Any) -> Any:
        """Return the `device` for a call on these sums. It is None if they lie on a device, so they are used there."""
        return self._device if isinstance(sums, np.ndarray) else None

    def __getstate__(self) -> dict[str, Any]:
        rows, sums, *_ = self._settled_state()
        device = self._device if isinstance(self._device, str) else None
        keywords = {"memory_limit": self._options.memory_limit, "device": device}
        values = {"n_columns": self._columns, "keywords": keywords, "count": rows}
        return packed(values, [_to_numpy(sums).view(np.int64)[_in_use(self._columns)]] if rows else [])

    def __setstate__(self, stored: dict[str, Any]) -> None:
        values, arrays = unpacked("Moments", stored, _from_format_1)
        Moments.__init__(self, values["n_columns"], **values["keywords"])
        if values["count"]:
            sums = np.zeros(sums_shape(self._columns), np.int32)
            sums.view(np.int64)[_in_use(self._columns)] = arrays[0]
            self._state = SharedState(_State(values["count"], sums))


Moments.__module__ = "sdgemm"  # Pickles then refer to the public name, which holds even if this module moves.


def _total_rows(first: int, second: int) -> int:
    if (rows := first + second) > _MOST_ROWS:
        raise OverflowError(f"That makes {rows} rows, and Moments counts up to 2**53. Keep the parts separate.")
    return rows


def _from_format_1(stored: dict[str, Any]) -> Contents:
    """Return the contents of a pickle in format 1, which is a plain dict."""
    return stored, [stored["sums"]]


def _in_use(columns: int) -> tuple[NDArray[Any], ...]:
    """Return the indices of the elements that hold sums, which are all that a pickle keeps."""
    return np.triu_indices(columns + 1, IN_USE.least, columns)


def _place(sums: Any) -> tuple[Any, ...]:
    """Return a value that is equal for two arrays only if one call can take them both.

    pyopencl's arrays have a context, where other libraries' have a device.
    """
    arrays = open_arrays({"sums": sums}, None)
    arrays.finish(None)
    device = arrays.stream and arrays.stream.device
    return type(sums), device, getattr(sums, "device", None), getattr(sums, "context", None)


def _to_numpy(sums: Any) -> NDArray[Any]:
    if isinstance(sums, np.ndarray):
        return sums
    arrays = open_arrays({"sums": sums}, None)
    try:
        return arrays.read(arrays.address(1), arrays.layout(1))
    finally:
        arrays.finish(None)
