"""Arrays in, the same kind out. A kind's module is imported only when its arrays turn up."""

import sys
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module
from typing import Any

from ..core.arithmetic import DOUBLE_PRODUCT
from .advice import masked_refusal, not_an_array, sparse_refusal
from .base import Arrays

# A base class's top package and name, and the kind that it belongs to.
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
_TABLES = ("pandas", "polars", "Arrow", "xarray", "HDF5", "zarr", "host")  # They mix with each other, and with numpy.
_MASKED = ("MaskedArray", "MaskedNDArray", "MaskedTensor")  # numpy's, astropy's and torch's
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

    `given` has each array argument that is not None, by name. Results take after the first.
    """
    opener = None
    for array in given.values():
        this = _openers_by_type.get(type(array))
        if this is None or (opener and this is not opener):
            return _opener(common_kind(given))(given, device, consumer)
        opener = this
    return opener(given, device, consumer)  # type: ignore[misc]


def common_kind(given: dict[str, Any], takes_dask: bool = False) -> str:
    kinds = {name: "Dask" if takes_dask and any_is_dask(x) else _kind(x, name, given) for name, x in given.items()}
    (first, kind), *others = kinds.items()
    for name, other in others:
        if other != kind and not {kind, other} <= {"numpy", *_TABLES}:
            raise TypeError(f"{first} is a {kind} array and {name} is a {other} array. Convert them to one kind.")
    return next((other for other in kinds.values() if other != "numpy"), kind)


def _kind(array: Any, name: str, names: Collection[str]) -> str:
    array_type: type = type(array)
    if not (kind := kind_of_type(array_type)):
        return _foreign_kind(array, name, names)
    _openers_by_type[array_type] = _opener(kind)
    return kind


def any_is_dask(*arrays: Any) -> bool:
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and any(isinstance(array, dask_array.Array) for array in arrays)


def kind_of_type(array_type: type) -> str | None:
    for base in array_type.__mro__:
        if base.__name__ in _MASKED:
            return None
        if kind := _KINDS.get((base.__module__.partition(".")[0], base.__name__)):
            return kind
    return None


def _foreign_kind(array: Any, name: str, names: Collection[str]) -> str:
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
    module, name = _OPENERS.get(kind, ("foreign", "open_foreign"))
    return getattr(import_module(f"{__name__}.{module}"), name)  # type: ignore[no-any-return]
