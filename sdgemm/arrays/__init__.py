"""Reads the arrays of any supported library, and makes results of the same kind.

`open_arrays` finds the kind of a call's arrays from their types, and returns that kind's `Arrays` (base.py). The module
for a kind is imported only when such an array turns up, so every array library but numpy is optional. rule.py decides
the type in which lists, integers and lazy arrays are read.
"""

import sys
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module
from typing import Any

from ..core.arithmetic import DOUBLE_PRODUCT
from .advice import masked_refusal, not_an_array, sparse_refusal
from .base import Arrays

# The kind of each array class, keyed by the class's top-level package and its name. Subclasses have the same kind.
_KINDS = {
    ("numpy", "ndarray"): "numpy",
    ("builtins", "list"): "numpy",
    ("builtins", "tuple"): "numpy",
    ("pyopencl", "Array"): "pyopencl",
    ("torch", "Tensor"): "torch",
    ("cupy", "ndarray"): "CuPy",
    ("jax", "Array"): "JAX",
    ("jax", "Tracer"): "JAX",
    ("jaxlib", "ArrayImpl"): "JAX",
    ("pandas", "DataFrame"): "pandas",
    ("pandas", "Series"): "pandas",
    ("polars", "DataFrame"): "polars",
    ("polars", "Series"): "polars",
    ("pyarrow", "Table"): "Arrow",
    ("pyarrow", "RecordBatch"): "Arrow",
    ("pyarrow", "ChunkedArray"): "Arrow",
    ("pyarrow", "Array"): "Arrow",
    ("xarray", "DataArray"): "xarray",
    ("xarray", "Variable"): "xarray",
    ("h5py", "Dataset"): "HDF5",
    ("h5py", "AsTypeView"): "HDF5",
    ("zarr", "Array"): "zarr",
    ("sdgemm", "Source"): "host",
}
# One call may mix these kinds with each other and with numpy. "host" is the kind of a Source (source.py).
_TABLES = ("pandas", "polars", "Arrow", "xarray", "HDF5", "zarr", "host")
_MASKED = ("MaskedArray", "MaskedNDArray", "MaskedTensor")  # the masked classes of numpy, astropy and torch
# For each kind, the module of this package that opens its arrays, and the class or function in it that does so.
_OPENERS = {
    "numpy": ("host", "HostArrays"),
    "pyopencl": ("opencl", "OpenCLArrays"),
    "torch": ("torch", "open_torch"),
    "CuPy": ("cupy", "CupyArrays"),
    "JAX": ("jax", "open_jax"),
    **dict.fromkeys(_TABLES, ("tables", "TableArrays")),
}


_openers_by_type: dict[type, Callable[[dict[str, Any], object, str], Arrays]] = {}


def open_arrays(given: dict[str, Any], device: object, consumer: str = DOUBLE_PRODUCT) -> Arrays:
    """Open a call's arrays, reading lists and integers by the rule for `consumer`, which rule.py explains.

    `given` has each array argument that is not None, by name. Results are made like the first of them.
    """
    opener = None
    for array in given.values():
        this = _openers_by_type.get(type(array))
        if this is None or (opener and this is not opener):
            return _opener(common_kind(given))(given, device, consumer)
        opener = this
    return opener(given, device, consumer)  # type: ignore[misc]


def common_kind(given: dict[str, Any], takes_dask: bool = False) -> str:
    """Return the kind of a call's arrays, or raise a TypeError if they are of kinds that cannot be mixed."""
    kinds = {name: "Dask" if takes_dask and any_is_dask(x) else _kind(x, name, given) for name, x in given.items()}
    (first, kind), *others = kinds.items()
    for name, other in others:
        if other != kind and not {kind, other} <= {"numpy", *_TABLES}:
            one, two = ("list" if type(given[x]) is list else f"{kinds[x]} array" for x in (first, name))
            raise TypeError(f"{first} is a {one} and {name} is a {two}. Convert them to one kind.")
    return next((other for other in kinds.values() if other != "numpy"), kind)


def _kind(array: Any, name: str, names: Collection[str]) -> str:
    """Return the kind of one argument, and remember its type's opener. `names` are the call's arrays."""
    array_type: type = type(array)
    if not (kind := kind_of_type(array_type)):
        return _foreign_kind(array, name, names)
    _openers_by_type[array_type] = _opener(kind)
    return kind


def any_is_dask(*arrays: Any) -> bool:
    """Return whether any of these is a Dask array, without importing Dask."""
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and any(isinstance(array, dask_array.Array) for array in arrays)


def kind_of_type(array_type: type) -> str | None:
    """Return the kind that an array class belongs to, or None if it is masked or unknown."""
    for base in array_type.__mro__:
        if base.__name__ in _MASKED:
            return None
        if kind := _KINDS.get((base.__module__.partition(".")[0], base.__name__)):
            return kind
    return None


def _foreign_kind(array: Any, name: str, names: Collection[str]) -> str:
    """Return the kind of an unknown array that offers DLPack or the CUDA Array Interface. Refuse anything else."""
    array_type = type(array)
    if any(base.__name__ in _MASKED for base in array_type.__mro__):
        raise masked_refusal(name, array, names)
    if any_is_dask(array):
        raise TypeError(f"{name} is a Dask array, which this call does not take. Pass {name}.compute().")
    if "sparse" in array_type.__module__ and hasattr(array, "todense"):
        raise sparse_refusal(name, array)
    if not (hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__")):
        raise not_an_array(name, array)
    return array_type.__module__.partition(".")[0] + " DLPack"


@cache
def _opener(kind: str) -> Callable[[dict[str, Any], object, str], Arrays]:
    """Import and return the class or function that opens arrays of a kind."""
    module, name = _OPENERS.get(kind, ("foreign", "open_foreign"))
    return getattr(import_module(f"{__name__}.{module}"), name)  # type: ignore[no-any-return]
