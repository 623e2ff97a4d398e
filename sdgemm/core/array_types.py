"""The types with which the public functions describe their arrays to a type checker. Nothing here affects a call.

Other libraries' arrays are recognised by their methods, so that no optional library need be installed or imported.

A function's overloads go from the most certain result to the least: `RealArray`, `HostArray`, `LibraryArray`, and then
a given output. xarray's and pandas' classes define `__getattr__`, by which they fit almost any protocol, so that order
also keeps them from being taken for a `LibraryArray`.

Write a result of unknown dtype as `NDArray[Any]` in place. mypy does not treat an `Any` inside an alias as unknown when
it chooses an overload, and would take such a result for a `RealArray` in the next call.
"""

from collections.abc import Sequence
from enum import Enum
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from .choices import Mode
from .device import Device

_T_co = TypeVar("_T_co", covariant=True)
_T = TypeVar("_T")

# Lists or tuples, nested up to six deep. A recursive alias would take in str, which is a sequence of itself.
Nested: TypeAlias = Sequence[_T | Sequence[_T | Sequence[_T | Sequence[_T | Sequence[_T | Sequence[_T]]]]]]


class _Columns(Protocol):
    """A pandas, polars or xarray object, or an Arrow array."""

    def to_numpy(self) -> object: ...


class _ArrowTable(Protocol):
    @property
    def column_names(self) -> object: ...


class _Store(Protocol):
    """An HDF5 dataset or a zarr array."""

    @property
    def attrs(self) -> object: ...
    @property
    def shape(self) -> object: ...


# Each of the next protocols takes the type of a result from a method that makes a new array. That is right for a
# subclass too: the product of two torch Parameters is a Tensor.


class _TorchTensor(Protocol[_T_co]):
    def detach(self) -> _T_co: ...
    def data_ptr(self) -> int: ...


class _JaxArray(Protocol[_T_co]):
    def block_until_ready(self) -> _T_co: ...


class _CupyArray(Protocol[_T_co]):
    @property
    def __cuda_array_interface__(self) -> object: ...
    def copy(self) -> _T_co: ...


class _OpenCLArray(Protocol[_T_co]):
    def with_queue(self, queue: Any, /) -> object: ...
    def __neg__(self) -> _T_co: ...


class _DaskArray(Protocol[_T_co]):
    @property
    def numblocks(self) -> object: ...

    # None of Dask's methods declares that it returns an array.
    @property  # type: ignore[misc]
    def __class__(self) -> type[_T_co]: ...  # type: ignore[override]


class _StandardArray(Protocol[_T_co]):
    """An array that follows the array API standard. numpy's does not fit, since it names its device by a plain int."""

    def __array_namespace__(self) -> object: ...
    def __dlpack_device__(self) -> tuple[Enum, int]: ...
    def __neg__(self) -> _T_co: ...


class DataArray(_Columns, Protocol[_T_co]):
    """An xarray DataArray, whose statistics keep its labels."""

    @property
    def dims(self) -> tuple[object, ...]: ...
    @property
    def coords(self) -> object: ...
    def copy(self) -> _T_co: ...


class DataFrame(_Columns, Protocol[_T_co]):
    """A pandas DataFrame, whose statistics keep its labels. A type checker knows it only through pandas-stubs."""

    @property
    def iloc(self) -> object: ...
    def itertuples(self) -> object: ...
    def copy(self) -> _T_co: ...


class _OpenCLObject(Protocol):
    """A pyopencl device or queue."""

    @property
    def int_ptr(self) -> int: ...


# Arguments

RealScalar: TypeAlias = np.floating[Any] | np.integer[Any] | np.bool_
RealNumber: TypeAlias = float | RealScalar
Number: TypeAlias = complex | np.number[Any] | np.bool_

# Real numbers in a numpy array or in nested lists. They give numpy results of a known type.
RealArray: TypeAlias = NDArray[RealScalar] | Nested[RealNumber | NDArray[RealScalar]]
# A table or a store, of pandas, polars, Arrow, xarray, h5py or zarr.
Table: TypeAlias = _Columns | _ArrowTable | _Store
# Whatever is read on the host as numpy's arrays are. It may be complex.
HostArray: TypeAlias = NDArray[np.number[Any] | np.bool_] | Nested[Number | NDArray[np.number[Any] | np.bool_]] | Table

ArrayT = TypeVar("ArrayT")
# An array of torch, JAX, CuPy, pyopencl, Dask or the array API standard, whose library's results are `ArrayT`.
LibraryArray: TypeAlias = (
    _TorchTensor[ArrayT]
    | _JaxArray[ArrayT]
    | _CupyArray[ArrayT]
    | _OpenCLArray[ArrayT]
    | _DaskArray[ArrayT]
    | _StandardArray[ArrayT]
)
AnyArray: TypeAlias = HostArray | LibraryArray[object]

# An array that a call writes into, and then returns.
Output: TypeAlias = NDArray[Any] | LibraryArray[object]
OutputT = TypeVar("OutputT", bound=Output)

DeviceLike: TypeAlias = str | Device | _OpenCLObject
Float32Type: TypeAlias = type[np.float32] | np.dtype[np.float32] | Literal["float32"]
Float64Type: TypeAlias = type[np.float64] | np.dtype[np.float64] | Literal["float64"]

# Results

Float64Array: TypeAlias = NDArray[np.float64]
Float32Array: TypeAlias = NDArray[np.float32]
# A result with no axes is a numpy scalar, and a type checker seldom knows how many axes there are. A union with `Any`
# has the result checked as an array, without claiming that it is one or making every caller rule the scalar out.
Float64Result: TypeAlias = Float64Array | Any
Float32Result: TypeAlias = Float32Array | Any

# Keywords, for overloads to take as `**keywords: Unpack[...]`


class Keywords(TypedDict, total=False):
    """The keywords that say where and how a call runs."""

    device: DeviceLike | None
    memory_limit: int | None
    progress: bool


class ModeKeywords(Keywords, total=False):
    mode: Mode


class ProductKeywords(ModeKeywords, total=False):
    path: str | None
