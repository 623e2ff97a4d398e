"""Reads pandas, polars and Arrow tables, and their single columns, as matrices and vectors.

Data that is one block in memory becomes a numpy view. Anything else becomes a Source (source.py), which gathers a block
at a time. A missing value is read as NaN. The libraries are never imported: only their objects' methods are used.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .base import dtype_name
from .rule import FLOAT64, NUMBERS, WIDE_INTEGERS, common_float, integer_type, not_numbers
from .source import Source

_ROWS_AT_ONCE = 1 << 16
# These are numpy's names for the types that polars or Arrow name otherwise.
_NUMPY_NAMES = {"boolean": "bool", "halffloat": "float16", "float": "float32", "double": "float64"}


class _Column(NamedTuple):
    """One column of any of these libraries, and the means to read its rows."""

    what: str  # how a message names it
    dtype: np.dtype[Any]  # the type of the values that are not missing
    has_missing: bool
    read: Callable[[slice], NDArray[Any]]  # consecutive rows, with NaN or None where one is missing
    present: Callable[[slice], NDArray[Any]]  # the values of those rows that are not missing, in their own type


class _Columns(Source):
    """A table whose columns lie apart in memory, and are gathered a block at a time."""

    def __init__(self, name: str, columns: list[_Column], shape: tuple[int, ...], consumer: str) -> None:
        self._columns = columns
        super().__init__(shape, _common_type(name, columns, shape[0], _ROWS_AT_ONCE, consumer), by_columns=True)

    def read_into(self, target: NDArray[Any], slices: tuple[slice, ...]) -> None:
        rows = range(self.shape[0])[slices[0]]
        columns, targets = (self._columns[slices[1]], target.T) if len(slices) > 1 else (self._columns, target[None])
        count = max(1, _ROWS_AT_ONCE // rows.step)
        for column, values in zip(columns, targets, strict=True):
            for first in range(0, len(rows), count):
                piece = rows[first : first + count]
                values[first : first + count] = column.read(slice(piece[0], piece[-1] + 1))[:: rows.step]


class _Vectors(Source):
    """One column whose every value is a vector of the same length, and so a row of a matrix."""

    def __init__(self, name: str, column: _Column, shape: tuple[int, int], consumer: str) -> None:
        self._column, self._rows_at_once = column, max(1, _ROWS_AT_ONCE // max(1, shape[1]))
        super().__init__(shape, _common_type(name, [column], shape[0], self._rows_at_once, consumer))

    def read_into(self, target: NDArray[Any], slices: tuple[slice, ...]) -> None:
        rows = range(self.shape[0])[slices[0]]
        count = max(1, self._rows_at_once // rows.step)
        for first in range(0, len(rows), count):
            piece = rows[first : first + count]
            target[first : first + count] = self._column.read(slice(piece[0], piece[-1] + 1))[:: rows.step, slices[1]]


def _common_type(name: str, columns: list[_Column], rows: int, rows_at_once: int, consumer: str) -> np.dtype[Any]:
    """Return the type that holds the values of all the columns, and NaN if one is missing."""
    cuts = [slice(first, first + rows_at_once) for first in range(0, rows, rows_at_once)]
    dtypes = {
        integer_type(name, map(x.present, cuts), consumer, x.what) if dtype_name(x.dtype) in WIDE_INTEGERS else x.dtype
        for x in columns
    }
    is_uniform = len(dtypes) == 1 and not any(column.has_missing for column in columns)
    return dtypes.pop() if is_uniform else common_float(dtypes)


def _numeric_type(what: str, its_type: object, numpy_name: str) -> np.dtype[Any]:
    """Return the numpy type called `numpy_name`, or refuse a column whose own type, `its_type`, is not numeric."""
    if numpy_name not in NUMBERS:
        is_matrix = _vector_length(its_type) is not None and what.startswith("Column ")
        cure = "Pass that column alone, as a matrix" if is_matrix else "Leave it out, or convert it to float64"
        raise not_numbers(what, its_type, cure)
    return np.dtype(numpy_name)


def _column_name(name: str, label: object) -> str:
    return f"Column {label!r} of {name}"


def from_pandas(name: str, table: Any, consumer: str) -> NDArray[Any] | Source:
    """Return a DataFrame or a Series as a numpy view if it is one block in memory, and otherwise as a Source."""
    if table.ndim == 2 and not _is_one_block(table):
        columns = [_pandas_column(_column_name(name, label), series) for label, series in table.items()]
        return _Columns(name, columns, table.shape, consumer)
    if table.ndim == 2 or _is_plain(table.dtype):
        return np.asarray(table.to_numpy())
    return _Columns(name, [_pandas_column(name, table)], table.shape, consumer)


def _is_plain(dtype: object) -> bool:
    """Return whether values of this type can be used as they lie, with no conversion."""
    return isinstance(dtype, np.dtype) and dtype_name(dtype) in NUMBERS and dtype_name(dtype) not in WIDE_INTEGERS


def _is_one_block(frame: Any) -> bool:
    """Return whether a DataFrame is one block of a plain type, so that `to_numpy` copies nothing.

    Only the first row is tried, in case it does copy.
    """
    dtypes = set(frame.dtypes)
    if len(dtypes) != 1 or not _is_plain(dtypes.pop()):
        return False
    head = frame.iloc[:1]
    return np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy())


def _pandas_column(what: str, series: Any) -> _Column:
    dtype = getattr(series.dtype, "numpy_dtype", series.dtype)  # Nullable and Arrow-backed types have a numpy_dtype.
    dtype = _numeric_type(what, series.dtype, dtype_name(dtype) if isinstance(dtype, np.dtype) else "")
    if isinstance(series.dtype, np.dtype):
        read = series.to_numpy().__getitem__
        return _Column(what, dtype, False, read, read)
    values, has_missing = series.array, bool(series.hasnans)

    def present(rows: slice) -> Any:
        return values[rows].dropna().to_numpy(dtype)

    if not has_missing:
        return _Column(what, dtype, False, lambda rows: values[rows].to_numpy(dtype), present)
    wide = dtype if dtype.kind == "f" else FLOAT64
    return _Column(what, dtype, True, lambda rows: values[rows].to_numpy(wide, na_value=np.nan), present)


def _vector_length(its_type: Any) -> int | None:
    """Return the length of each value of a polars Array or an Arrow fixed-size list, and None for any other type."""
    return getattr(its_type, "size" if type(its_type).__name__ == "Array" else "list_size", None)


def is_one_matrix_column(types: Sequence[Any]) -> bool:
    """Return whether a table whose columns have these types is one column of vectors, and so a matrix."""
    return len(types) == 1 and _vector_length(types[0]) is not None


def _with_missing_rows(values: NDArray[Any], is_present: NDArray[Any], length: int) -> NDArray[Any]:
    """Return the elements of the vectors that are present as a matrix, with a row of NaN for each that is missing."""
    if is_present.all():
        return values.reshape(-1, length)
    matrix = np.full((len(is_present), length), np.nan)
    matrix[is_present] = values.reshape(-1, length)
    return matrix


def from_polars(name: str, table: Any, consumer: str) -> NDArray[Any] | Source:
    """Return a DataFrame or a Series as a numpy view if it is one block in memory, and otherwise as a Source."""

    def column(what: str, series: Any) -> _Column:
        def present(rows: slice) -> Any:
            return series[rows].drop_nulls().to_numpy()

        dtype = _numpy_type_of(what, series.dtype)
        return _Column(what, dtype, series.has_nulls(), lambda rows: series[rows].to_numpy(), present)

    is_series = len(table.shape) == 1
    if is_one_matrix_column([table.dtype] if is_series else table.dtypes):
        return _polars_vectors(name, table if is_series else table.to_series(), consumer)
    if is_series:
        columns = [column(name, table)]
    else:
        columns = [column(_column_name(name, series.name), series) for series in table.get_columns()]
    if columns and len(table) and all(_is_plain(x.dtype) and x.dtype == columns[0].dtype for x in columns):
        with suppress(RuntimeError):  # polars raises this if the columns are not one block.
            return np.asarray(table.to_numpy(allow_copy=False))
    return _Columns(name, columns, table.shape, consumer)


def _polars_vectors(name: str, series: Any, consumer: str) -> NDArray[Any] | Source:
    """Return a Series of fixed-length vectors as a matrix, with a row for each vector."""

    def elements(rows: slice) -> Any:
        return series[rows].drop_nulls().reshape((-1,))

    def read(rows: slice) -> NDArray[Any]:
        return _with_missing_rows(elements(rows).to_numpy(), series[rows].is_not_null().to_numpy(), length)

    dtype, length = _numpy_type_of(f"An element of {name}", series.dtype.inner), series.dtype.size
    has_missing = series.has_nulls() or any(chunk.reshape((-1,)).has_nulls() for chunk in series.get_chunks())
    if _is_plain(dtype) and dtype.kind != "b" and not has_missing and series.n_chunks() == 1:
        return np.asarray(series.to_numpy())
    column = _Column(name, dtype, has_missing, read, lambda rows: elements(rows).drop_nulls().to_numpy())
    return _Vectors(name, column, (len(series), length), consumer)


def arrow_index(table: Any) -> list[int]:
    """Return the positions of the columns of an Arrow table in which pandas has stored its index."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", ())
    # A RangeIndex has no column, only a description. That is ignored, since sorting or filtering does not update it.
    return [place for name in stored if isinstance(name, str) for place in table.schema.get_all_field_indices(name)]


def from_arrow(name: str, table: Any, consumer: str) -> NDArray[Any] | Source:
    """Return an Arrow table or array as a numpy view if it is one block in memory, and otherwise as a Source."""

    def column(what: str, values: Any) -> _Column:
        def present(rows: slice) -> Any:
            return _arrow_numbers(values[rows].drop_null())

        dtype = _numpy_type_of(what, values.type)
        return _Column(what, dtype, values.null_count > 0, lambda rows: _arrow_numbers(values[rows]), present)

    if hasattr(table, "column_names"):
        index = arrow_index(table)
        data = [
            pair for place, pair in enumerate(zip(table.column_names, table.columns, strict=True)) if place not in index
        ]
        if is_one_matrix_column([values.type for _, values in data]):
            return _arrow_vectors(name, data[0][1], consumer)
        columns = [column(_column_name(name, label), values) for label, values in data]
        return _Columns(name, columns, (len(table), len(columns)), consumer)
    if is_one_matrix_column([table.type]):
        return _arrow_vectors(name, table, consumer)
    only = column(name, table)
    if _is_arrow_block(only, table):
        return only.read(slice(None))
    return _Columns(name, [only], (len(table),), consumer)


def _arrow_vectors(name: str, vectors: Any, consumer: str) -> NDArray[Any] | Source:
    """Return an Arrow array of fixed-size lists as a matrix, with a row for each list."""

    def elements(rows: slice) -> Any:
        return _one_chunk(vectors[rows]).flatten()  # This leaves out the vectors that are missing.

    def read(rows: slice) -> NDArray[Any]:
        return _with_missing_rows(_arrow_numbers(elements(rows)), _arrow_numbers(vectors[rows].is_valid()), length)

    dtype, length = _numpy_type_of(f"An element of {name}", vectors.type.value_type), vectors.type.list_size
    has_missing = any(x.null_count or x.flatten().null_count for x in getattr(vectors, "chunks", [vectors]))
    column = _Column(name, dtype, has_missing, read, lambda rows: _arrow_numbers(elements(rows).drop_null()))
    if _is_arrow_block(column, vectors):
        return _arrow_numbers(elements(slice(None))).reshape(len(vectors), length)
    return _Vectors(name, column, (len(vectors), length), consumer)


def _one_chunk(values: Any) -> Any:
    """Return an Arrow array in one piece, joining its chunks if it has several."""
    if not hasattr(values, "chunks"):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _is_arrow_block(column: _Column, values: Any) -> bool:
    """Return whether numpy can view the values where they lie. Arrow keeps booleans as single bits."""
    is_whole = not column.has_missing and getattr(values, "num_chunks", 1) == 1
    return is_whole and _is_plain(column.dtype) and column.dtype != bool


def _arrow_numbers(values: Any) -> NDArray[Any]:
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _numpy_type_of(what: str, its_type: object) -> np.dtype[Any]:
    """Return the numpy type for a polars or Arrow type, found by its name, or refuse one that is not numeric."""
    name = str(its_type).lower()
    return _numeric_type(what, its_type, _NUMPY_NAMES.get(name, name))
