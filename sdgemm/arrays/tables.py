"""Opens the arrays of a call on tables and stores, among which there may be numpy arrays. Results are numpy's."""

from collections.abc import Collection
from typing import Any

from ..core.arithmetic import DOUBLE_PRODUCT
from . import kind_of_type
from .advice import full_name
from .axis_labels import unlike_axes
from .base import OUTPUT_NAMES
from .columns import from_arrow, from_pandas, from_polars
from .host import HostArrays, by_the_rule
from .stores import from_store, from_xarray

_READERS = {"pandas": from_pandas, "polars": from_polars, "Arrow": from_arrow, "HDF5": from_store, "zarr": from_store}


def readable(name: str, array: Any, consumer: str = DOUBLE_PRODUCT) -> Any:
    """Return an input that is not on a device as a numpy array or a Source, of the type that the rule gives it.

    Either has `shape` and `dtype`, gives a numpy array for ``[start:stop]``, and can be an argument of a call, which
    then need not look at its values again. Another library's array is returned as it is.
    """
    return by_the_rule(name, _opened(name, array, (name,), consumer), {name: array}, consumer)


def _opened(name: str, array: Any, names: Collection[str], consumer: str) -> Any:
    """Return a table or a store as a numpy view, if it is one block in memory, or else as a Source."""
    kind = kind_of_type(type(array))
    if kind != "xarray" and kind not in _READERS:
        return array
    if name in OUTPUT_NAMES:
        raise TypeError(f"{name} is a {full_name(array)}, which sdgemm does not write into. Pass a numpy array.")
    return from_xarray(name, array, names, consumer) if kind == "xarray" else _READERS[kind](name, array, consumer)


class TableArrays(HostArrays):
    """Host arrays that also know which of their axes have different labels or dimension names."""

    def __init__(self, given: dict[str, Any], device: object, consumer: str) -> None:
        super().__init__({name: _opened(name, x, given, consumer) for name, x in given.items()}, device, consumer)
        self.unlike_axes = unlike_axes(given)
        self.signature = self.signature, *self.unlike_axes
