"""Reads HDF5 datasets, zarr arrays and xarray arrays, each of which gives a numpy array for a tuple of slices."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import any_is_dask, rule
from .advice import numpy_mask_cure
from .base import dtype_name
from .lazy import with_checked_blocks
from .source import Source


class _Store(Source):
    """An array whose values cannot be seen beforehand, so that each block is checked as it arrives."""

    def __init__(self, name: str, array: Any, read: Callable[[tuple[slice, ...]], Any], consumer: str) -> None:
        self._name, self._read, self._consumer = name, read, consumer
        dtype = _checked_type(name, array.dtype)
        if dtype_name(dtype) in rule.WIDE_INTEGERS:
            dtype = rule.unseen_integer_type(name, dtype_name(dtype), consumer)
        super().__init__(tuple(array.shape or ()), dtype)  # An HDF5 dataset with no dataspace has the shape None.

    def read_into(self, target: NDArray[Any], slices: tuple[slice, ...]) -> None:
        cure = numpy_mask_cure(self._name, ())
        target[...] = rule.checked_block(self._read(slices), self._name, self.dtype, self._consumer, cure)


def _checked_type(name: str, dtype: Any) -> np.dtype[Any]:
    """Return a store's type in the machine's byte order, or refuse one that is not numeric."""
    is_enum = isinstance(dtype, np.dtype) and "enum" in (dtype.metadata or ())  # HDF5 stores categories as integers.
    if is_enum or not isinstance(dtype, np.dtype) or dtype_name(dtype) not in rule.NUMBERS:
        raise rule.not_numbers(name, "enum" if is_enum else dtype, "Convert it to float64")
    return np.dtype(dtype_name(dtype))


def from_store(name: str, array: Any, consumer: str) -> Source:
    """Return an HDF5 dataset or a zarr array as a Source."""
    return _Store(name, array, array.__getitem__, consumer)


def from_xarray(name: str, array: Any, names: Collection[str], consumer: str) -> NDArray[Any] | Source:
    """Return an xarray array's values if they are in memory, or else a Source. `names` are the call's arrays."""
    variable = getattr(array, "variable", array)  # Without its coordinates, it is quicker to slice.
    _checked_type(name, variable.dtype)
    if _is_in_memory(variable):
        return np.asarray(variable.to_numpy())
    if variable.chunks is not None and any_is_dask(variable.data):
        lazy = with_checked_blocks(name, variable.data, names, consumer, ".data")
        return _Store(name, lazy, lambda slices: lazy[slices].compute(), consumer)
    return _Store(name, variable, lambda slices: variable[slices].to_numpy(), consumer)


def _is_in_memory(variable: Any) -> bool:
    """Return whether an xarray variable's values are in memory.

    xarray has no public way to ask, so one element is read twice. If it comes from a file, it lands in a new place each
    time.
    """
    if variable.chunks is not None:
        return False
    corner = (slice(1),) * variable.ndim
    return np.may_share_memory(variable[corner].to_numpy(), variable[corner].to_numpy())
