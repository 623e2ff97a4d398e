"""The public BLAS routines for general matrices."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Unpack, overload

from numpy.typing import NDArray

from ..core.array_types import AnyArray, ArrayT, HostArray, LibraryArray, Number, Output, RealArray
from ..core.choices import Trans
from ..gemm.functions import Result
from .keywords import BlasKeywords, LibraryResult, RealResult, run
from .products import Gemm, Gemv


# fmt: off
@overload
def gemm(
    a: RealArray, b: RealArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, trans_a: Trans = "n", trans_b: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def gemm(
    a: HostArray, b: HostArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, trans_a: Trans = "n", trans_b: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def gemm(
    a: LibraryArray[ArrayT], b: LibraryArray[ArrayT], alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, trans_a: Trans = "n", trans_b: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def gemm(
    a: AnyArray, b: AnyArray, alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, trans_a: Trans = "n", trans_b: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute `alpha * op(A) @ op(B) + beta * CD`, for general matrices or batches of them.

    Parameters
    ----------
    a : array of shape (..., m, k), or (..., k, m) if it is transposed
        The matrix A.
    b : array of shape (..., k, n), or (..., n, k) if it is transposed
        The matrix B. Its leading dimensions broadcast against those of `a`.
    alpha : number, default 1.0
        The factor of the product, taken as float64. If it is 0, the operands are not read. It may be complex if an
        operand is.
    beta : number, default 0.0
        The factor of the old `cd`, likewise. If it is 0, `cd` is not read.
    cd : array of shape (..., m, n), optional
        A float64 or complex128 array to update in place, which is needed unless `beta` is 0. A JAX array is only read,
        and a new one is returned.
    trans_a, trans_b : {"n", "t", "c"}, default "n"
        Whether op(A), and op(B), is the matrix, its transpose or its conjugate transpose.

    Other Parameters
    ----------------
    c : array of shape (..., m, n), optional
        A float32 or complex64 array that receives `c`, the rounded result.
    outputs : {"both", "cd", "c"}, default "both"
        The results to compute, by default both. One that is left out is None. With "c", `cd` is only read.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`. The default is "double-product".
    path : str, optional
        The family of kernels to force, for tests and benchmarks. The names may change between releases.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr.

    Returns
    -------
    Result
        The result, of shape (..., m, n). Its `cd` is float64 and its `c` float32, or with a complex operand complex128
        and complex64.

    Raises
    ------
    TypeError
        An array has a type that the mode does not take, the arrays are of different kinds, or a keyword is unknown.
    ValueError
        The shapes or labels do not fit, a flag is unknown, `beta` needs a `cd` that is missing, or a number would be
        rounded on input.
    MemoryError
        A result, or the smallest piece of work, does not fit.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    A conjugate transpose needs no copy. CD keeps the last digit of 4096² + 1, which C has no room for.

    >>> import numpy as np
    >>> from sdgemm import blas
    >>> a = np.complex64([[4096j], [1]])
    >>> cd, c = blas.gemm(a, a, trans_a="c")
    >>> cd.item(), c.item()
    ((16777217+0j), (16777216+0j))
    """
    return run(Gemm.of(trans_a, trans_b), {"a": a, "b": b}, alpha, beta, cd, keywords)


@overload
def gemv(
    a: RealArray, x: RealArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def gemv(
    a: HostArray, x: HostArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def gemv(
    a: LibraryArray[ArrayT], x: LibraryArray[ArrayT], alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def gemv(
    a: AnyArray, x: AnyArray, alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute `alpha * op(A) @ x + beta * CD`, for a general matrix A and vectors x and CD.

    Parameters
    ----------
    a : array of shape (m, n), or (n, m) if it is transposed
        The matrix A.
    x : array of shape (n,)
        The vector.
    alpha : number, default 1.0
        The factor of the product, taken as float64. If it is 0, the operands are not read. It may be complex if an
        operand is.
    beta : number, default 0.0
        The factor of the old `cd`, likewise. If it is 0, `cd` is not read.
    cd : array of shape (m,), optional
        A float64 or complex128 array to update in place, which is needed unless `beta` is 0. A JAX array is only read,
        and a new one is returned.
    trans : {"n", "t", "c"}, default "n"
        Whether op(A) is A, its transpose or its conjugate transpose.

    Other Parameters
    ----------------
    c : array of shape (m,), optional
        A float32 or complex64 array that receives `c`, the rounded result.
    outputs : {"both", "cd", "c"}, default "both"
        The results to compute, by default both. One that is left out is None. With "c", `cd` is only read.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`. The default is "double-product".
    path : str, optional
        The family of kernels to force, for tests and benchmarks. The names may change between releases.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.
    progress : bool, default False
        Whether to show a progress bar on stderr.

    Returns
    -------
    Result
        The result, of shape (m,). Its `cd` is float64 and its `c` float32, or with a complex operand complex128 and
        complex64.

    Raises
    ------
    TypeError
        An array has a type that the mode does not take, the arrays are of different kinds, or a keyword is unknown.
    ValueError
        The shapes or labels do not fit, a flag is unknown, `beta` needs a `cd` that is missing, or a number would be
        rounded on input.
    MemoryError
        A result, or the smallest piece of work, does not fit.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    This takes the residual `b - a @ x` in place. It is the rounding error of x, which float32 arithmetic would miss.

    >>> import numpy as np
    >>> from sdgemm import blas
    >>> a, x, b = np.float32([[3]]), np.float32([1 / 3]), np.float64([1])
    >>> result = blas.gemv(a, x, -1.0, 1.0, b)
    >>> result.cd is b, b.item() == -(2.0**-25)
    (True, True)
    """
    return run(Gemv.of(trans), {"a": a, "x": x}, alpha, beta, cd, keywords)
# fmt: on
