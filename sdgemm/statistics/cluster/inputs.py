"""Lets an array in host memory, a table or a store stand beside Dask arrays."""

from typing import Any

import dask.array as da
import numpy as np

from ...arrays import any_is_dask, kind_of_type, rule
from ...arrays.source import Source
from ...arrays.tables import readable
from ...runtime.native.library import standard_arithmetic


def as_lazy(name: str, array: Any) -> Any:
    """Return an argument as a Dask array. One of a kind that cannot become one is left for `check` to refuse.

    Weights in a store are read at once, since a worker may not be able to open it. Data in a store may be too large.
    """
    kind = kind_of_type(type(array))
    if kind == "xarray" and array.chunks is not None and any_is_dask(array.data):
        return array.data
    values = readable(name, array)
    if isinstance(values, Source):
        if name != "weights" and kind in ("xarray", "HDF5", "zarr") and all(values.shape):
            return array.chunk("auto").data if kind == "xarray" else da.from_array(array)
        source, values = values, np.empty(values.shape, values.dtype)
        if values.size:
            with standard_arithmetic():
                source.read_into(values, tuple(slice(0, length) for length in values.shape))
    elif kind is None or not isinstance(values, np.ndarray):
        return array
    is_numeric = values.dtype.name in rule.NUMBERS  # Dask cannot choose chunks for every other type.
    return da.from_array(np.asarray(values), chunks="auto" if values.size and is_numeric else -1)
