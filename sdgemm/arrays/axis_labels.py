"""Compares the labels and dimension names of tables and xarray arrays, so that no call pairs unlike axes."""

import re
import sys
from itertools import combinations
from typing import Any

from ..core.layout import Axis
from . import kind_of_type
from .columns import arrow_index, is_one_matrix_column

OTHER_LABELS = "different labels, or the same ones in another order. Align them first"


def labels_of(array: Any) -> dict[int, Any]:
    """Return the labels of each axis that has them: a pandas index, a list, or an Arrow table's index columns.

    The keys are axes counted from the end, so that the last is -1.
    """
    kind = kind_of_type(type(array))
    if kind == "pandas":
        return dict(enumerate(array.axes, -array.ndim))
    if kind == "xarray":
        indexes = getattr(array, "indexes", {})
        return {axis: indexes[dim] for axis, dim in enumerate(array.dims, -array.ndim) if dim in indexes}
    if kind == "polars" and len(array.shape) == 2:
        return {} if is_one_matrix_column(array.dtypes) else {-1: array.columns}
    if kind == "Arrow" and hasattr(array, "column_names"):
        index = arrow_index(array)
        fields = [field for place, field in enumerate(array.schema) if place not in index]
        columns = {} if is_one_matrix_column([x.type for x in fields]) else {-1: [x.name for x in fields]}
        return columns | ({-2: array.select(index)} if index else {})
    return {}


def same_labels(first: Any, second: Any) -> bool:
    """Return whether two axes have the same labels in the same order."""
    if type(first) is type(second) and hasattr(first, "column_names") and first.equals(second):
        return True
    first, second = (_as_pandas(x) if hasattr(x, "column_names") else x for x in (first, second))
    if isinstance(first, list) or isinstance(second, list):
        return list(first) == list(second)
    # `equals` rejects the same labels in some pairs of types, such as nullable and plain integers, so try objects too.
    return bool(first.equals(second) or (first.dtype != second.dtype and first.astype("O").equals(second.astype("O"))))


def _as_pandas(index: Any) -> Any:
    """Return an Arrow table's index columns as the pandas index that they came from, or as a list without pandas."""
    if "pandas" in sys.modules:
        return index.to_pandas().index
    levels = [column.to_pylist() for column in index.columns]
    return levels[0] if len(levels) == 1 else list(zip(*levels, strict=True))


def name_difference(first: Any, second: Any) -> str | None:
    """Return the text that says how two dimension names differ and what to do, or None if their axes may be paired.

    xarray's automatic names do not count, and nor does the suffix that tells apart the two axes of a covariance.
    """
    if any(x is None or re.fullmatch(r"dim_\d+(_2)*", str(x)) for x in (first, second)):
        return None
    if re.sub(r"(_2)+$", "", str(first)) == re.sub(r"(_2)+$", "", str(second)):
        return None
    return f"different dimension names, {first!r} and {second!r}. Transpose or rename one of them"


def by_position(name: str, array: Any = None) -> str:
    """Return the end of the advice for unlike axes, which says how to strip an argument of its labels."""
    # numpy would read an Arrow table's index columns as data, so such a table must go through pandas.
    has_index = kind_of_type(type(array)) == "Arrow" and -2 in labels_of(array)
    return f", or to pair them by position, pass numpy.asarray({name}{'.to_pandas()' * has_index})."


def unlike_axes(given: dict[str, Any]) -> dict[tuple[Axis, Axis], str]:
    """Return each pair of axes, of two different arguments, that must not be paired, with the text of its error."""
    axes = [((name, axis), facts) for name, array in given.items() for axis, facts in _axes_of(array).items()]
    unlike = {}
    for (axis, (dimension, labels)), (other, (other_dimension, others)) in combinations(axes, 2):
        if axis[0] == other[0]:
            continue
        # Axes of different lengths are left to the check of the shapes.
        are_comparable = labels is not None and others is not None and len(labels) == len(others)
        if difference := name_difference(dimension, other_dimension):
            unlike[axis, other] = difference + by_position(other[0])
        elif are_comparable and not same_labels(labels, others):
            unlike[axis, other] = OTHER_LABELS + by_position(other[0], given[other[0]])
    return unlike


def _axes_of(array: Any) -> dict[int, tuple[Any, Any]]:
    """Return the dimension name and the labels of each axis that has either."""
    labels = labels_of(array)
    names = dict(enumerate(array.dims, -array.ndim)) if kind_of_type(type(array)) == "xarray" else {}
    return {axis: (names.get(axis), labels.get(axis)) for axis in sorted(labels.keys() | names.keys())}
