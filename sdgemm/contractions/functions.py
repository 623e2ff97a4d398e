"""The public functions einsum and tensordot, which differ only in their notation (notation.py)."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from collections.abc import Sequence
from typing import Any, SupportsIndex, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ..arrays import any_is_dask, rule
from ..calls.call import call, from_numpy
from ..calls.options import Options
from ..core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float32Result,
    Float32Type,
    Float64Result,
    Float64Type,
    HostArray,
    LibraryArray,
    Number,
    Output,
    OutputT,
    ProductKeywords,
    RealArray,
    RealNumber,
)
from ..core.choices import Mode
from ..gemm.functions import is_result_wide
from ..runtime.native.library import standard_arithmetic
from .notation import Notation, read_axes, read_einsum
from .routine import Contraction

_Sublist = Sequence[object]  # an operand's axes, as integers and `...`, in the form of einsum that has no string
_PairedAxes = SupportsIndex | Sequence[SupportsIndex | Sequence[SupportsIndex]]


@overload
def einsum(
    subscripts: str,
    *operands: RealArray | RealNumber,
    dtype: Float64Type | None = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> Float64Result: ...
@overload
def einsum(
    subscripts: str,
    *operands: RealArray | RealNumber,
    dtype: Float32Type,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> Float32Result: ...
@overload
def einsum(
    subscripts: str,
    *operands: HostArray | Number,
    dtype: object = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> NDArray[Any] | Any: ...
@overload
def einsum(
    subscripts: str,
    *operands: LibraryArray[ArrayT] | Number,
    dtype: object = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> ArrayT: ...
@overload
def einsum(
    subscripts: str,
    *operands: AnyArray | Number,
    dtype: object = None,
    out: OutputT,
    **keywords: Unpack[ProductKeywords],
) -> OutputT: ...
@overload
def einsum(
    subscripts: AnyArray | Number,
    *operands: AnyArray | Number | _Sublist,
    dtype: object = None,
    out: Output | None = None,
    **keywords: Unpack[ProductKeywords],
) -> Any: ...
def einsum(
    subscripts: str | AnyArray | Number,
    *operands: AnyArray | Number | _Sublist,
    dtype: object = None,
    out: Output | None = None,
    mode: Mode = "double-product",
    device: DeviceLike | None = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the contraction that `numpy.einsum` means, with float64 sums and the same bits on every device.

    Operands are multiplied from left to right, so their order decides the cost, and there is no `optimize`.
    Intermediate results are float64.

    Parameters
    ----------
    subscripts : str
        The axes of the operands and of the result, such as "bij,bjk->bik" or "...ii". In numpy's other form,
        `einsum(a, [0, 1], b, [1, 2], [0, 2])`, it is the first operand.
    *operands : arrays or numbers
        Arrays of any library and type that `sdgemm.matmul` takes, each with one axis for each of its letters. An axis
        of length 1 is broadcast. Python's and numpy's scalars go with arrays of any library.
    dtype : data type, optional
        The result's type: float64 or float32, as in `sdgemm.matmul`. The default is `out`'s type, or else float64, for
        integer operands too. Complex operands give the complex type of that precision.
    out : array, optional
        An array of the result's shape and type to write into. JAX and Dask arrays are refused.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`. Only "double-product" multiplies float64, so the other modes are refused
        if there is an intermediate result. There is one with three or more operands, or with two and an index that is
        summed in only one of them.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    path : str, optional
        The family of kernels to force, for tests and benchmarks. The names may change between releases.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    array
        `out`, or a new array of the operands' library and on their device, which is never a view of an operand. Lists,
        tables and stores give a numpy array with no labels, and Dask arrays a lazy one. A numpy result with no axes is
        a scalar.

    Raises
    ------
    TypeError
        For a type, or a mix of libraries, that `sdgemm.matmul` would refuse.
    ValueError
        If the subscripts are malformed or do not suit the shapes, paired axes have different labels, or the mode is
        refused.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    Notes
    -----
    The axes that one product sums are flattened in the order in which the subscripts first name them. So the bits
    depend on the subscripts and the values, and never on strides or chunks.

    Examples
    --------
    These are the dot products of corresponding rows, and the trace of a matrix.

    >>> import sdgemm
    >>> sdgemm.einsum("ij,ij->i", [[1, 2], [3, 4]], [[5, 6], [7, 8]])
    array([17., 53.])
    >>> sdgemm.einsum("ii", [[2**24, 0], [0, 1]])
    np.float64(16777217.0)
    """
    notation, arrays = read_einsum(subscripts, operands)
    given = {f"operands[{place}]": array for place, array in enumerate(arrays)}
    return _contract(notation, given, dtype, out, Options("", mode, path, memory_limit, progress), device)


@overload
def tensordot(
    a: RealArray | RealNumber,
    b: RealArray | RealNumber,
    axes: _PairedAxes = 2,
    *,
    dtype: Float64Type | None = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> Float64Result: ...
@overload
def tensordot(
    a: RealArray | RealNumber,
    b: RealArray | RealNumber,
    axes: _PairedAxes = 2,
    *,
    dtype: Float32Type,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> Float32Result: ...
@overload
def tensordot(
    a: HostArray | Number,
    b: HostArray | Number,
    axes: _PairedAxes = 2,
    *,
    dtype: object = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> NDArray[Any] | Any: ...
@overload
def tensordot(
    a: LibraryArray[ArrayT] | Number,
    b: LibraryArray[ArrayT] | Number,
    axes: _PairedAxes = 2,
    *,
    dtype: object = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> ArrayT: ...
@overload
def tensordot(
    a: AnyArray | Number,
    b: AnyArray | Number,
    axes: _PairedAxes = 2,
    *,
    dtype: object = None,
    out: OutputT,
    **keywords: Unpack[ProductKeywords],
) -> OutputT: ...
def tensordot(
    a: AnyArray | Number,
    b: AnyArray | Number,
    axes: _PairedAxes = 2,
    *,
    dtype: object = None,
    out: Output | None = None,
    mode: Mode = "double-product",
    device: DeviceLike | None = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the sum of products over pairs of axes, as `numpy.tensordot` does, with the bits of one `matmul`.

    Parameters
    ----------
    a, b : arrays or numbers
        Arrays with any number of axes, of any library and type that `sdgemm.matmul` takes.
    axes : int, or a pair of ints or of sequences of ints, default 2
        The axes to sum over. A count n pairs the last n axes of `a` with the first n of `b`. A pair lists the axes of
        `a` and those of `b`, which are flattened in the order in which they are listed.
    dtype : data type, optional
        The result's type: float64 or float32, as in `sdgemm.matmul`. The default is `out`'s type, or else float64, for
        integer operands too. Complex operands give the complex type of that precision.
    out : array, optional
        An array of the result's shape and type to write into. JAX and Dask arrays are refused.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    path : str, optional
        The family of kernels to force, for tests and benchmarks. The names may change between releases.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr. It is refused with Dask arrays.

    Returns
    -------
    array
        `out`, or a new array of the operands' library and on their device. It has the other axes of `a`, and then those
        of `b`. Lists, tables and stores give a numpy array with no labels, and Dask arrays a lazy one. A numpy result
        with no axes is a scalar.

    Raises
    ------
    TypeError
        If `axes` is not made of integers, or for a type or a mix of libraries that `sdgemm.matmul` would refuse.
    ValueError
        If an axis is named twice, or two that are paired differ in length or in labels. For an axis that does not exist
        it is numpy's `AxisError`, which is also an `IndexError`.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    Examples
    --------
    Each of five images is scored against each of three filters.

    >>> import numpy as np
    >>> import sdgemm
    >>> images, filters = np.ones((5, 28, 28), np.float32), np.ones((3, 28, 28), np.float32)
    >>> scores = sdgemm.tensordot(images, filters, ([1, 2], [1, 2]))
    >>> scores.shape, scores[0]
    ((5, 3), array([784., 784., 784.]))
    """
    options = Options("", mode, path, memory_limit, progress)
    return _contract(read_axes(axes), {"a": a, "b": b}, dtype, out, options, device)


def _contract(notation: Notation, operands: dict[str, Any], dtype: Any, out: Any, options: Options, device: Any) -> Any:
    """Run a contraction on whatever kind of arrays it is given. `dtype` and `out` decide the options' outputs."""
    routine, given = Contraction(notation), operands if out is None else operands | {"out": out}
    is_lazy = any_is_dask(*given.values())
    if scalars := [name for name, x in operands.items() if isinstance(x, int | float | complex | np.generic)]:
        like = next((x for name, x in given.items() if name not in scalars), ())
        given = given | {name: scalar_array(name, given[name], options.mode) for name in scalars}
        if not (is_lazy or isinstance(like, np.ndarray | list | tuple)):
            given |= {name: from_numpy(given[name], like, device) for name in scalars}
    options = options._replace(outputs="cd" if is_result_wide(dtype, out, *map(given.get, operands)) else "c")
    if is_lazy:
        from .cluster import lazy_contraction

        return lazy_contraction(routine, given, options, device)
    (result,) = call(routine, given, options, device)
    return result[()] if out is None and isinstance(result, np.ndarray) and not result.ndim else result


@standard_arithmetic()
def scalar_array(name: str, number: Any, mode: str) -> Any:
    """Return a number as a floating-point numpy array with no axes. Python's are read like those in a list."""
    values = rule.as_array(name, number if isinstance(number, np.generic) else [number], mode)
    if values.dtype.name in rule.NUMBERS:
        values = values.astype(rule.common_float([values.dtype]))
    return values.reshape(())
