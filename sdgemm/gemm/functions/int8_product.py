"""The public function int8_gemm."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ...arrays.rule import numbers_from_lists
from ...calls.call import call
from ...calls.options import Options
from ...core.array_types import AnyArray, ArrayT, DeviceLike, HostArray, Keywords, LibraryArray, Output, OutputT
from ..routine import INT8_GEMM


@overload
def int8_gemm(
    a: HostArray, b: HostArray, c: None = None, *, path: str | None = None, **keywords: Unpack[Keywords]
) -> NDArray[np.int32] | Any: ...
@overload
def int8_gemm(
    a: LibraryArray[ArrayT],
    b: LibraryArray[ArrayT],
    c: None = None,
    *,
    path: str | None = None,
    **keywords: Unpack[Keywords],
) -> ArrayT: ...
@overload
def int8_gemm(
    a: AnyArray, b: AnyArray, c: OutputT, *, path: str | None = None, **keywords: Unpack[Keywords]
) -> OutputT: ...
def int8_gemm(
    a: AnyArray,
    b: AnyArray,
    c: Output | None = None,
    *,
    device: DeviceLike | None = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return `a @ b` for int8 arrays as int32, or add it into `c`.

    The result is exact modulo 2³². It wraps past 2³¹, which a product with k up to 131,071 cannot reach. The rules for
    shapes are `numpy.matmul`'s.

    Parameters
    ----------
    a, b : int8 arrays of shape (..., m, k) and (..., k, n), or (k,)
        The operands, with any strides, in host memory or on a device. Nested lists of integers from -128 to 127 are
        taken too. Dask arrays are not.
    c : int32 array of shape (..., m, n), optional
        The array to add the product into. A JAX array is only read, and a new one is returned.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    path : str, optional
        The family of kernels to force, for tests and benchmarks. The names may change between releases.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr.

    Returns
    -------
    int32 array of shape (..., m, n)
        `c`, or a new array of the operands' library and on their device. Two numpy vectors give a numpy scalar.

    Raises
    ------
    TypeError
        If an operand is not int8, `c` is not int32, or the arrays are from libraries that cannot be mixed.
    ValueError
        If the shapes do not match, a list holds a number that is not an int8, or `c` is read-only.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    Examples
    --------
    >>> import numpy as np
    >>> import sdgemm
    >>> a = np.array([[1, -2, 3, -128]], np.int8)
    >>> c = sdgemm.int8_gemm(a, a.T)
    >>> c
    array([[16398]], dtype=int32)
    >>> sdgemm.int8_gemm(a, a.T, c)
    array([[32796]], dtype=int32)
    """
    given = {"a": _as_int8("a", a), "b": _as_int8("b", b)} | ({} if c is None else {"c": c})
    options = Options("cd", path=path, memory_limit=memory_limit, progress=progress)
    result = call(INT8_GEMM, given, options, device, (1.0, float(c is not None)))[0]
    return result[()] if c is None and isinstance(result, np.ndarray) and not result.ndim else result


def _as_int8(name: str, operand: Any) -> Any:
    """Return nested lists as an int8 array, and any other operand as it is."""
    if not isinstance(operand, list | tuple):
        return operand
    values = numbers_from_lists(name, operand, ("a", "b"))
    if not np.isin(values, range(-128, 128)).all():
        raise ValueError(f"{name} holds a number that is not an int8. Pass integers from -128 to 127.")
    return values.real.astype(np.int8)
