"""The public BLAS routines that multiply by a triangular matrix, or solve with one."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Unpack, overload

from numpy.typing import NDArray

from ..core.array_types import AnyArray, ArrayT, HostArray, LibraryArray, Number, RealArray
from ..core.choices import Diag, Side, Trans, Uplo
from ..gemm.functions import Result
from .keywords import BlasKeywords, LibraryResult, RealResult, SolveKeywords, run
from .products import Trmm, Trmv
from .solves import Trsm, Trsv


# fmt: off
@overload
def trmm(
    a: RealArray, b: RealArray, alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def trmm(
    a: HostArray, b: HostArray, alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def trmm(
    a: LibraryArray[ArrayT], b: LibraryArray[ArrayT], alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def trmm(
    a: AnyArray, b: AnyArray, alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute `alpha * op(A) @ B`, where A is triangular.

    Parameters
    ----------
    a : array of shape (m, m), or (n, n) if A is on the right
        The triangular matrix A.
    b : array of shape (m, n)
        The matrix B.
    alpha : number, default 1.0
        The factor of the product. It may be complex if an operand is.
    side : {"left", "right"}, default "left"
        Whether the product is `op(A) @ B` or `B @ op(A)`.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A. The other takes no part, even if it holds NaN.
    trans : {"n", "t", "c"}, default "n"
        Whether op(A) is A, its transpose or its conjugate transpose.
    diag : {"non-unit", "unit"}, default "non-unit"
        With "unit", the diagonal of `a` is taken to hold ones, whatever it holds.

    Other Parameters
    ----------------
    c : array of shape (m, n), optional
        A float32 or complex64 array that receives `c`, the rounded result.
    outputs : {"both", "cd", "c"}, default "both"
        The results to compute, by default both. One that is left out is None.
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
        The product, of shape (m, n). Its `cd` is float64 and its `c` float32, or with a complex operand complex128 and
        complex64.

    Raises
    ------
    TypeError
        An array has a type that the mode does not take, the arrays are of different kinds, or a keyword is unknown.
    ValueError
        The shapes or labels do not fit, a flag is unknown, or a number would be rounded on input.
    MemoryError
        A result, or the smallest piece of work, does not fit.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    One array holds both factors of an LU factorisation, and this multiplies them back together.

    >>> import numpy as np
    >>> from sdgemm import blas
    >>> lu = np.float32([[4, 2], [0.5, 3]])
    >>> blas.trmm(lu, np.triu(lu), uplo="lower", diag="unit").cd.tolist()
    [[4.0, 2.0], [2.0, 4.0]]
    """
    return run(Trmm.of(side, uplo, trans, diag), {"a": a, "b": b}, alpha, 0.0, None, keywords)


@overload
def trmv(
    a: RealArray, x: RealArray,
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def trmv(
    a: HostArray, x: HostArray,
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def trmv(
    a: LibraryArray[ArrayT], x: LibraryArray[ArrayT],
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def trmv(
    a: AnyArray, x: AnyArray,
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute `op(A) @ x`, for a triangular matrix A and a vector x.

    Parameters
    ----------
    a : array of shape (n, n)
        The triangular matrix A.
    x : array of shape (n,)
        The vector.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A. The other takes no part, even if it holds NaN.
    trans : {"n", "t", "c"}, default "n"
        Whether op(A) is A, its transpose or its conjugate transpose.
    diag : {"non-unit", "unit"}, default "non-unit"
        With "unit", the diagonal of `a` is taken to hold ones, whatever it holds.

    Other Parameters
    ----------------
    c : array of shape (n,), optional
        A float32 or complex64 array that receives `c`, the rounded result.
    outputs : {"both", "cd", "c"}, default "both"
        The results to compute, by default both. One that is left out is None.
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
        The product, of shape (n,). Its `cd` is float64 and its `c` float32, or with a complex operand complex128 and
        complex64.

    Raises
    ------
    TypeError
        An array has a type that the mode does not take, the arrays are of different kinds, or a keyword is unknown.
    ValueError
        The shapes or labels do not fit, a flag is unknown, or a number would be rounded on input.
    MemoryError
        A result, or the smallest piece of work, does not fit.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    >>> from sdgemm import blas
    >>> blas.trmv([[1, 2], [float("nan"), 3]], [1, 10]).cd.tolist()
    [21.0, 30.0]
    """
    return run(Trmv.of("left", uplo, trans, diag), {"a": a, "x": x}, 1.0, 0.0, None, keywords)


@overload
def trsm(
    a: RealArray, b: RealArray, alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[SolveKeywords],
) -> RealResult: ...
@overload
def trsm(
    a: HostArray, b: HostArray, alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[SolveKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def trsm(
    a: LibraryArray[ArrayT], b: LibraryArray[ArrayT], alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[SolveKeywords],
) -> LibraryResult[ArrayT]: ...
def trsm(
    a: AnyArray, b: AnyArray, alpha: Number = 1.0,
    *, side: Side = "left", uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit",
    **keywords: Unpack[SolveKeywords],
) -> Result[Any, Any]:
    """Solve `op(A) @ X = alpha * B` for X, where A is triangular.

    The unknowns are kept in float64 throughout. A is not tested for singularity, so a 0 on its diagonal gives Inf or
    NaN.

    Parameters
    ----------
    a : array of shape (m, m), or (n, n) if A is on the right
        The triangular matrix A.
    b : array of shape (m, n)
        The right-hand sides B.
    alpha : number, default 1.0
        The factor of B. It may be complex if an operand is.
    side : {"left", "right"}, default "left"
        Whether the system is `op(A) @ X = alpha * B` or `X @ op(A) = alpha * B`.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A. The other takes no part, even if it holds NaN.
    trans : {"n", "t", "c"}, default "n"
        Whether op(A) is A, its transpose or its conjugate transpose.
    diag : {"non-unit", "unit"}, default "non-unit"
        With "unit", the diagonal of `a` is taken to hold ones, whatever it holds.

    Other Parameters
    ----------------
    c : array of shape (m, n), optional
        A float32 or complex64 array that receives `c`, the rounded result.
    outputs : {"both", "cd", "c"}, default "both"
        The results to compute, by default both. One that is left out is None.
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
        The solution X, of shape (m, n). Its `cd` is float64 and its `c` float32, or with a complex operand complex128
        and complex64.

    Raises
    ------
    TypeError
        An array has a type that would lose bits, the arrays are of different kinds, or a keyword is unknown.
    ValueError
        The shapes or labels do not fit, a flag is unknown, or a number would be rounded on input.
    MemoryError
        A result, or the smallest piece of work, does not fit.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    Two solves with a Cholesky factor solve `L @ L.T @ X = B`. The first one's `cd` goes into the second with no
    rounding in between.

    >>> from sdgemm import blas
    >>> factor, b = [[2, 0], [1, 3]], [[8, 4], [22, 2]]
    >>> y = blas.trsm(factor, b, uplo="lower").cd
    >>> blas.trsm(factor, y, uplo="lower", trans="t").cd.tolist()
    [[1.0, 1.0], [2.0, 0.0]]
    """
    return run(Trsm.of(side, uplo, trans, diag), {"a": a, "b": b}, alpha, 0.0, None, keywords)


@overload
def trsv(
    a: RealArray, x: RealArray,
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[SolveKeywords],
) -> RealResult: ...
@overload
def trsv(
    a: HostArray, x: HostArray,
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[SolveKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def trsv(
    a: LibraryArray[ArrayT], x: LibraryArray[ArrayT],
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[SolveKeywords],
) -> LibraryResult[ArrayT]: ...
def trsv(
    a: AnyArray, x: AnyArray,
    *, uplo: Uplo = "upper", trans: Trans = "n", diag: Diag = "non-unit", **keywords: Unpack[SolveKeywords],
) -> Result[Any, Any]:
    """Solve `op(A) @ y = x` for the vector y, where A is triangular.

    The unknowns are kept in float64 throughout. A is not tested for singularity, so a 0 on its diagonal gives Inf or
    NaN.

    Parameters
    ----------
    a : array of shape (n, n)
        The triangular matrix A.
    x : array of shape (n,)
        The right-hand side.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A. The other takes no part, even if it holds NaN.
    trans : {"n", "t", "c"}, default "n"
        Whether op(A) is A, its transpose or its conjugate transpose.
    diag : {"non-unit", "unit"}, default "non-unit"
        With "unit", the diagonal of `a` is taken to hold ones, whatever it holds.

    Other Parameters
    ----------------
    c : array of shape (n,), optional
        A float32 or complex64 array that receives `c`, the rounded result.
    outputs : {"both", "cd", "c"}, default "both"
        The results to compute, by default both. One that is left out is None.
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
        The solution y, of shape (n,). Its `cd` is float64 and its `c` float32, or with a complex operand complex128 and
        complex64.

    Raises
    ------
    TypeError
        An array has a type that would lose bits, the arrays are of different kinds, or a keyword is unknown.
    ValueError
        The shapes or labels do not fit, a flag is unknown, or a number would be rounded on input.
    MemoryError
        A result, or the smallest piece of work, does not fit.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    >>> from sdgemm import blas
    >>> cd, c = blas.trsv([[3, 1], [0, 1]], [2, 1])
    >>> cd.tolist(), c.tolist()
    ([0.3333333333333333, 1.0], [0.3333333432674408, 1.0])
    """
    return run(Trsv.of("left", uplo, trans, diag), {"a": a, "x": x}, 1.0, 0.0, None, keywords)
# fmt: on
