"""Finds the axes of sum and mean by their names, pairs labelled weights with the data, and labels the result.

Neither pandas nor xarray is imported here. If the caller's data came from one, it is already in `sys.modules`.
"""

import sys
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import common_kind, kind_of_type
from ..arrays.axis_labels import OTHER_LABELS, by_position, labels_of, same_labels
from .sum_routines import checked_axes


def _names_of(array: Any) -> tuple[Any, ...]:
    """Return the names by which an array's own library knows its axes."""
    kind = kind_of_type(type(array))
    return array.dims if kind == "xarray" else ("index", "columns")[: array.ndim] if kind == "pandas" else ()


def numbered_axes(axis: Any, x: Any) -> tuple[int, ...] | None:
    """Return the argument `axis` as a tuple of numbers, or as None for all axes."""
    if axis is None:
        return None
    names, numbers = _names_of(x), []
    for item in axis if isinstance(axis, tuple | list) else (axis,):
        if isinstance(item, Integral) and not isinstance(item, bool):
            numbers.append(int(item))
        elif not names or isinstance(item, bool | float | np.ndarray):
            common_kind({"x": x}, takes_dask=True)  # It may be x that is at fault, as an xarray Dataset is.
            raise TypeError(f"axis is {axis!r}. Pass an integer, a name of one of x's dimensions, or a tuple of them.")
        elif item in names:
            numbers.append(names.index(item))
        else:
            raise ValueError(f"axis has {item!r}, and x's dimensions are {names}. Pass some of those.")
    return tuple(numbers)


def axes_of_weights(weights: Any, x: Any, axes: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """Return x's axis for each axis of the weights, or None if they broadcast. Refuse labels that disagree."""
    kinds = kind_of_type(type(x)), kind_of_type(type(weights))
    theirs, ours = labels_of(weights), labels_of(x)
    found = None
    if kinds == ("xarray", "xarray"):
        found = tuple(_axis_named(name, length, x) for name, length in weights.sizes.items()) or None
    elif kinds == ("pandas", "pandas") and (x.ndim, weights.ndim) == (2, 1):
        # A Series goes with the axis that has its labels. If both or neither have them, it goes with a summed one.
        summed = checked_axes(axes, 2)
        found = (max((0, 1), key=lambda axis: (same_labels(x.axes[axis], weights.index), axis in summed)),)
    for own, labels in theirs.items():
        axis = found[own] - x.ndim if found else own
        if axis in ours and not same_labels(ours[axis], labels):
            where = repr(names[axis]) if (names := _names_of(x)) else f"axis {axis}"
            raise ValueError(f"Along {where}, x and weights have {OTHER_LABELS}{by_position('weights', weights)}")
    return found


def _axis_named(name: Any, length: int, x: Any) -> int:
    """Return the axis of an xarray array that goes with a dimension of its weights."""
    if name not in x.dims:
        raise ValueError(f"weights has the dimension {name!r}, and x's are {x.dims}. Rename it{by_position('weights')}")
    if length != x.sizes[name]:
        raise ValueError(f"Along {name!r}, x has length {x.sizes[name]} and weights has {length}. Align them first.")
    return int(x.dims.index(name))


def with_kept_labels(result: Any, x: Any, axes: tuple[int, ...] | None) -> Any:
    """Return the result with the labels of x's other axes. Without labels, a numpy result with no axes is a number."""
    kind = kind_of_type(type(x))
    if kind == "xarray":
        summed = {x.dims[axis] for axis in checked_axes(axes, x.ndim)}
        xarray, kept = sys.modules[kind], [name for name in x.dims if name not in summed]
        if isinstance(x, xarray.Variable):
            return xarray.Variable(kept, result, x.attrs)
        lost = [name for name, coordinate in x.coords.items() if summed & set(coordinate.dims)]
        made = xarray.DataArray(result, x.drop_vars(lost).coords, kept, attrs=x.attrs)
        made.name = x.name  # Left to itself, an array with no name would take that of a Dask array.
        return made
    if type(result) is not np.ndarray:
        return result
    if not result.ndim:
        return result[()]
    if kind != "pandas":
        return result
    pandas, numbers = sys.modules[kind], checked_axes(axes, x.ndim)
    labels = [index for axis, index in enumerate(x.axes) if axis not in numbers]
    if result.ndim == 2:
        return pandas.DataFrame(result, *labels, copy=False)
    return pandas.Series(result, *labels, name=x.name if x.ndim == 1 else None, copy=False)
