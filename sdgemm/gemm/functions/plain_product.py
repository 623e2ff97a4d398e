"""The public function matmul, and the check of its `dtype`, which the contractions share."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ...arrays.base import dtype_name
from ...calls.shortcut import try_shortcut
from ...core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float32Result,
    Float32Type,
    Float64Result,
    Float64Type,
    HostArray,
    LibraryArray,
    Output,
    OutputT,
    ProductKeywords,
    RealArray,
)
from ...core.choices import Mode
from ..routine import MATMUL_NARROW, MATMUL_WIDE
from .scaled_product import run_product

_REAL, _COMPLEX = ("float64", "float32"), ("complex128", "complex64")
_NARROW = ("float32", "complex64")


@overload
def matmul(
    a: RealArray,
    b: RealArray,
    *,
    dtype: Float64Type | None = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> Float64Result: ...
@overload
def matmul(
    a: RealArray, b: RealArray, *, dtype: Float32Type, out: None = None, **keywords: Unpack[ProductKeywords]
) -> Float32Result: ...
@overload
def matmul(
    a: HostArray, b: HostArray, *, dtype: object = None, out: None = None, **keywords: Unpack[ProductKeywords]
) -> NDArray[Any] | Any: ...
@overload
def matmul(
    a: LibraryArray[ArrayT],
    b: LibraryArray[ArrayT],
    *,
    dtype: object = None,
    out: None = None,
    **keywords: Unpack[ProductKeywords],
) -> ArrayT: ...
@overload
def matmul(
    a: AnyArray, b: AnyArray, *, dtype: object = None, out: OutputT, **keywords: Unpack[ProductKeywords]
) -> OutputT: ...
def matmul(
    a: AnyArray,
    b: AnyArray,
    *,
    dtype: object = None,
    out: Output | None = None,
    mode: Mode = "double-product",
    device: DeviceLike | None = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return `a @ b` with float64 sums, and with the same bits on every device.

    It follows all of `numpy.matmul`'s rules for shapes, and makes no float64 copy of an operand.

    Parameters
    ----------
    a, b : arrays of shape (..., m, k) and (..., k, n), or (k,)
        The operands, whose leading axes broadcast. They may have any strides, so a transpose costs nothing. They are
        numpy arrays, nested lists, tables or stores, or else both from one of torch, CuPy, JAX, pyopencl, Dask or
        another library with DLPack.

        Their type is float32, one that float32 holds without loss, or complex64. In "double-product" it may also be
        float64 or complex128. Wider integers and Python's numbers are read as a type that holds them, or are refused.
    dtype : data type, optional
        The result's type: float64 or float32, as numpy, torch or the array API names it. Complex operands give the
        complex type of that precision, which may also be named. The default is `out`'s type, or else float64. A float32
        result is the float64 one, rounded.
    out : array, optional
        An array of the result's shape and type to write into. JAX and Dask arrays are refused.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic. "double-product" takes each product of float32 values exactly, and adds it in float64.
        "correctly-rounded" rounds the exact sum once, whatever cancels. "float-product" rounds each product to float32
        first. "float-block" sums 16 products at a time in float32, for GPUs with slow float64.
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
    array of shape (..., m, n)
        `out`, or a new array of the operands' library and on their device. Lists, tables and stores give a numpy array,
        and Dask arrays a lazy one. An operand that is a vector has no axis in the result, so two vectors give a numpy
        scalar, or in another library an array with no axes.

    Raises
    ------
    TypeError
        If an operand has a type that the mode cannot take exactly, `dtype` or `out`'s type is not one of those above,
        or the arrays are from libraries that cannot be mixed. Masked and sparse arrays are refused too.
    ValueError
        If shapes or labels do not match, an integer or a listed number would be rounded, or `out` is read-only or
        overlaps itself. JAX arrays also need `jax_enable_x64` for a float64 result.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    See Also
    --------
    sdgemm : The product with `alpha` and `beta`, which gives the float64 and the float32 result at once.

    Examples
    --------
    >>> import numpy as np
    >>> import sdgemm
    >>> a = np.array([[1e8, 1, -1e8], [1, 2, 3]], np.float32)
    >>> sdgemm.matmul(a, np.ones(3, np.float32))
    array([1., 6.])
    >>> sdgemm.matmul(a, np.ones(3, np.float32), dtype=np.float32)
    array([1., 6.], dtype=float32)

    Enough cancellation defeats float64 sums too, but not a correctly rounded one.

    >>> x = np.array([1e30, 1, -1e30], np.float32)
    >>> sdgemm.matmul(x, [1, 1, 1])
    np.float64(0.0)
    >>> sdgemm.matmul(x, [1, 1, 1], mode="correctly-rounded")
    np.float64(1.0)
    """
    wide = (dtype is None and out is None) or is_result_wide(dtype, out, a, b)
    given = {"a": a, "b": b} if out is None else {"a": a, "b": b, "out": out}
    routine, outputs = (MATMUL_WIDE, "cd") if wide else (MATMUL_NARROW, "c")
    arguments = routine, given, (outputs, mode, path, memory_limit, progress), device, (1.0, 0.0)
    cd, c = try_shortcut(*arguments) or run_product(*arguments)
    result = cd if wide else c
    return result[()] if out is None and isinstance(result, np.ndarray) and not result.ndim else result


def is_result_wide(dtype: Any, out: Any, *operands: Any) -> bool:
    """Check matmul's `dtype`, and return whether it and `out` ask for float64 or complex128."""
    if dtype is None:
        return out is None or _type_name(getattr(out, "dtype", None), out) not in _NARROW
    if (name := _type_name(dtype, operands[0])) in _REAL or (name in _COMPLEX and _any_complex(*operands)):
        return name not in _NARROW
    raise TypeError(f"dtype is {name}. Pass float64 or float32, or for complex operands their complex types.")


def _any_complex(*operands: Any) -> bool:
    return any("complex" in _type_name(x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype, x) for x in operands)


def _type_name(dtype: Any, array: Any) -> str:
    """Return the name of a type from numpy, torch or the array API.

    The array API's types have no names, so such a type is compared with those in the namespace of `array`.
    """
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    try:
        return dtype_name(np.dtype(dtype))
    except TypeError:
        namespace = array.__array_namespace__() if hasattr(array, "__array_namespace__") else None
        names = (name for name in (*_REAL, *_COMPLEX) if hasattr(namespace, name))
        return next((name for name in names if getattr(namespace, name) == dtype), repr(dtype))
