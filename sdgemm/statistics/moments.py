"""The accumulator Moments, which finds statistics from exact sums, in one pass over the rows."""

from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import any_is_dask, open_arrays
from ..calls.call import call, from_numpy
from ..calls.options import Options, checked_options, count
from ..core.errors import format_bytes
from ..core.memory import AFFORDABLE_BYTES, free_host_memory
from .exact_moments import IN_USE, ExactStatistic, MergedSums, StatisticName, SumsOfRows, sums_shape
from .labels import ColumnLabels, labelled, same_columns
from .shared_state import SharedState
from .stored_state import Contents, packed, unpacked

_MOST_ROWS = 2**53  # The kernels get the count as a float64.


class _State(NamedTuple):
    """All that a Moments has summed. It is replaced whole and never changed, so a failed update leaves no trace."""

    rows: int = 0
    sums: Any = None  # as statistics/exact_moments.py lays them out; None while there are no rows
    labels: ColumnLabels = ColumnLabels()


class Moments:
    """The mean, Gram matrix, covariance and correlation of float32 rows that come in pieces.

    The sums are exact, so no bit of a result depends on the order of the rows, the pieces, the merges or the device.
    They take 160 * n_columns² bytes, and lie where the last rows did. Results are float64 arrays of those rows' kind.
    Several threads may update it at once. It can be pickled; labels are left behind, and so is `device`, unless it is
    a string. The keywords are `sdgemm`'s.
    """

    def __init__(self, n_columns: int, *, device: Any = None, memory_limit: int | None = None) -> None:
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
        """The number of rows so far."""
        return self._state.get().rows

    def update(self, rows: Any) -> Self:
        """Add rows, of shape (any, n_columns), and return this object. A Dask array is computed at once."""
        same_columns(self._state.get().labels, rows, "rows")  # Wrong labels are refused before the slow summing.
        if any_is_dask(rows):
            from .cluster.moments import moment_sums

            added = moment_sums(rows, self._columns, self._options, self._device)
        else:
            added = call(SumsOfRows(self._columns), {"rows": rows}, self._options, self._device)
        self._state.change(lambda state: self._merged(_State(*added), state, same_columns(state.labels, rows, "rows")))
        return self

    def __add__(self, other: "Moments") -> "Moments":
        """Return a new Moments with the rows of both. It has the keywords of the left one."""
        if not isinstance(other, Moments):
            return NotImplemented
        if other._columns != self._columns:
            raise ValueError(f"These Moments have {self._columns} and {other._columns} columns. Add two of one width.")
        total = Moments(self._columns, device=self._device, memory_limit=self._options.memory_limit)
        first, second = self._state.get(), other._state.get()
        try:
            labels = same_columns(first.labels, second.labels, "")
        except ValueError:
            raise ValueError("These Moments label their columns differently. Add two of the same columns.") from None
        total._state = SharedState(self._merged(first, second, labels))
        return total

    def mean(self) -> Any:
        """Return each column's true mean, rounded once."""
        return self._statistic("mean", 0)

    def gram(self) -> Any:
        """Return the true XᵀX, rounded once."""
        return self._statistic("gram", 0) if self.count else np.zeros((self._columns, self._columns))

    def cov(self, ddof: int = 1) -> Any:
        """Return the true covariance, rounded once. Its divisor is the number of rows less `ddof`."""
        return self._statistic("cov", count("ddof", ddof))

    def corr(self) -> Any:
        """Return Pearson's r, within 2 ulps. It is NaN for a constant column."""
        return self._statistic("corr", 0)

    def _statistic(self, name: StatisticName, ddof: int) -> Any:
        rows, sums, labels = self._state.get()
        if rows <= ddof:
            cause = f"has {rows} rows and ddof is {ddof}" if ddof else "has no rows"
            raise ValueError(f"This Moments {cause}, which leaves nothing to divide by. Pass more rows to update.")
        device = self._device_for(sums)
        result = call(ExactStatistic(name), {"sums": sums}, self._options, device, (rows, rows - ddof))[0]
        return labelled(result, labels)

    def _merged(self, first: _State, second: _State, labels: ColumnLabels) -> _State:
        """Return the state with the rows of both. Its sums lie where the first's do, if that has any."""
        if (rows := first.rows + second.rows) > _MOST_ROWS:
            raise OverflowError(f"That makes {rows} rows, and Moments counts up to 2**53. Keep the parts separate.")
        if not (first.rows and second.rows):
            return (first if first.rows else second)._replace(labels=labels)
        other, device = second.sums, self._device_for(first.sums)
        if _place(other) != _place(first.sums):
            other = from_numpy(_to_numpy(other), first.sums, device)
        (sums,) = call(MergedSums(), {"first": first.sums, "second": other}, self._options, device)
        return _State(rows, sums, labels)

    def _device_for(self, sums: Any) -> Any:
        """Return the `device` for a call on these sums. It is None if they lie on a device, so they are used there."""
        return self._device if isinstance(sums, np.ndarray) else None

    def __getstate__(self) -> dict[str, Any]:
        rows, sums, _ = self._state.get()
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
