"""Gives the statistics of pandas and xarray data the labels of that data's columns.

Neither library is imported here. If the caller's data came from one, it is already in `sys.modules`.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from ..arrays import kind_of_type
from ..arrays.axis_labels import OTHER_LABELS, by_position, labels_of, name_difference, same_labels

_LABELLED = ("pandas", "xarray")  # the kinds whose results get labels


class ColumnLabels(NamedTuple):
    """The labels of an argument's columns. They hold no reference to its data, so an accumulator may keep them."""

    kind: str | None = None  # the kind of array that the argument is, such as "pandas"
    labels: Any = None  # a pandas index or a list
    dimension: Any = None  # xarray's name for the axis


def columns_of(array: Any) -> ColumnLabels:
    """Return the labels of an array's columns. If it is a ColumnLabels already, return that."""
    if type(array) is ColumnLabels:
        return array
    kind = kind_of_type(type(array))
    if kind in _LABELLED and array.ndim < 2:  # A vector stands for one column.
        name = getattr(array, "name", None)
        return ColumnLabels(kind, None if name is None else [name])
    return ColumnLabels(kind, labels_of(array).get(-1), array.dims[-1] if kind == "xarray" else None)


def same_columns(earlier: ColumnLabels, array: Any, name: str) -> ColumnLabels:
    """Check that `array` labels its columns as the earlier rows did, and return whichever labels say more.

    Labels or dimension names that disagree raise a ValueError, which calls the array `name`.
    """
    columns = columns_of(array)
    difference = name_difference(earlier.dimension, columns.dimension)
    if earlier.labels is not None and columns.labels is not None and not same_labels(earlier.labels, columns.labels):
        difference = difference or OTHER_LABELS
    if difference:
        raise ValueError(
            f"The columns of the earlier rows and those of {name} have {difference}{by_position(name, array)}"
        )
    return max(earlier, columns, key=lambda x: (x.labels is not None, x.kind in _LABELLED))


def labelled(result: Any, x: Any, y: Any = None) -> Any:
    """Return the result with the labels of its arguments, as a pandas or xarray object if x is one, or else if y is.

    `result` has a row for each of x's columns, and if it is a matrix, a column for each of y's, or else of x's.
    `x` and `y` are arguments, or their `ColumnLabels`. An argument that is a vector has no axis in the result, and a
    numpy result with no axes becomes a number.
    """
    if type(result) is np.ndarray and not result.ndim:
        return result[()]
    if type(x) is np.ndarray and (y is None or type(y) is np.ndarray):
        return result
    axes = [columns_of(x), columns_of(x if y is None else y)]
    kind = next((axis.kind for axis in axes if axis.kind in _LABELLED), None)
    if kind is None or type(result) is not np.ndarray:
        return result
    if result.ndim == 1 and y is not None and (x.ndim == 1 if axes[0].kind in _LABELLED else y.ndim == 2):
        axes.reverse()  # x is the vector, so the one axis is y's.
    library, axes = sys.modules[kind], axes[: result.ndim]
    if kind == "pandas":
        make = library.DataFrame if result.ndim == 2 else library.Series
        return make(result, *(axis.labels for axis in axes), copy=False)
    coordinates = {}
    dimensions: list[Any] = []
    for number, axis in enumerate(axes):
        dimension = f"dim_{number}" if axis.dimension is None else axis.dimension
        dimensions.append(f"{dimension}_2" if dimension in dimensions else dimension)
        if axis.labels is not None:
            # The labels go in as a plain array. A MultiIndex would make coordinates of its levels too, whose names
            # would clash between the two axes.
            coordinates[dimensions[-1]] = np.asarray(axis.labels)
    return library.DataArray(result, coordinates, dimensions)
