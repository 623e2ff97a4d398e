"""The public BLAS routines in which an operand or the result is symmetric."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Unpack, overload

from numpy.typing import NDArray

from ..core.array_types import AnyArray, ArrayT, HostArray, LibraryArray, Number, Output, RealArray
from ..core.choices import Side, Trans, Uplo
from ..gemm.functions import Result
from .keywords import BlasKeywords, LibraryResult, RealResult, run
from .products import Symm, Symv, Syr2k, Syrk


# fmt: off
@overload
def symm(
    a: RealArray, b: RealArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, side: Side = "left", uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def symm(
    a: HostArray, b: HostArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, side: Side = "left", uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def symm(
    a: LibraryArray[ArrayT], b: LibraryArray[ArrayT], alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, side: Side = "left", uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def symm(
    a: AnyArray, b: AnyArray, alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, side: Side = "left", uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute `alpha * A @ B + beta * CD`, where A is symmetric and is given by one triangle.

    Parameters
    ----------
    a : array of shape (m, m), or (n, n) if A is on the right
        The matrix A. If it is complex, it is still taken as symmetric, and not as Hermitian.
    b : array of shape (m, n)
        The matrix B.
    alpha : number, default 1.0
        The factor of the product, taken as float64. If it is 0, the operands are not read. It may be complex if an
        operand is.
    beta : number, default 0.0
        The factor of the old `cd`, likewise. If it is 0, `cd` is not read.
    cd : array of shape (m, n), optional
        A float64 or complex128 array to update in place, which is needed unless `beta` is 0. A JAX array is only read,
        and a new one is returned.
    side : {"left", "right"}, default "left"
        Whether the product is `A @ B` or `B @ A`.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A. The other takes no part, even if it holds NaN.

    Other Parameters
    ----------------
    c : array of shape (m, n), optional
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
        The result, of shape (m, n). Its `cd` is float64 and its `c` float32, or with a complex operand complex128 and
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
    >>> from sdgemm import blas
    >>> a = [[1, 2], [float("nan"), 3]]
    >>> blas.symm(a, [[1, 0], [0, 10]]).cd.tolist()
    [[1.0, 20.0], [2.0, 30.0]]
    """
    return run(Symm.of(side, uplo), {"a": a, "b": b}, alpha, beta, cd, keywords)


@overload
def symv(
    a: RealArray, x: RealArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def symv(
    a: HostArray, x: HostArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def symv(
    a: LibraryArray[ArrayT], x: LibraryArray[ArrayT], alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def symv(
    a: AnyArray, x: AnyArray, alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, uplo: Uplo = "upper", **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute `alpha * A @ x + beta * CD`, for vectors x and CD, where A is symmetric and is given by one triangle.

    Parameters
    ----------
    a : array of shape (n, n)
        The matrix A. If it is complex, it is still taken as symmetric, and not as Hermitian.
    x : array of shape (n,)
        The vector.
    alpha : number, default 1.0
        The factor of the product, taken as float64. If it is 0, the operands are not read. It may be complex if an
        operand is.
    beta : number, default 0.0
        The factor of the old `cd`, likewise. If it is 0, `cd` is not read.
    cd : array of shape (n,), optional
        A float64 or complex128 array to update in place, which is needed unless `beta` is 0. A JAX array is only read,
        and a new one is returned.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of `a` that holds A. The other takes no part, even if it holds NaN.

    Other Parameters
    ----------------
    c : array of shape (n,), optional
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
        The result, of shape (n,). Its `cd` is float64 and its `c` float32, or with a complex operand complex128 and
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
    >>> from sdgemm import blas
    >>> blas.symv([[1, 0], [2, 3]], [1, 10], uplo="lower").cd.tolist()
    [21.0, 32.0]
    """
    return run(Symv.of("left", uplo), {"a": a, "x": x}, alpha, beta, cd, keywords)


@overload
def syrk(
    a: RealArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def syrk(
    a: HostArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def syrk(
    a: LibraryArray[ArrayT], alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def syrk(
    a: AnyArray, alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute one triangle of `alpha * A @ A.T + beta * CD`, the symmetric rank-k update.

    Parameters
    ----------
    a : array of shape (n, k), or (k, n) if it is transposed
        The matrix A.
    alpha : number, default 1.0
        The factor of the product, taken as float64. If it is 0, the operands are not read. It may be complex if an
        operand is.
    beta : number, default 0.0
        The factor of the old `cd`, likewise. If it is 0, `cd` is not read.
    cd : array of shape (n, n), optional
        A float64 or complex128 array to update in place, which is needed unless `beta` is 0. Only its triangle `uplo`
        is written. A JAX array is only read, and a new one is returned.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of the results that is computed, with the diagonal.
    trans : {"n", "t", "c"}, default "n"
        Whether the product is `A @ A.T`, `A.T @ A` or `A.conj().T @ A`.

    Other Parameters
    ----------------
    c : array of shape (n, n), optional
        A float32 or complex64 array that receives `c`, the rounded result. Only its triangle `uplo` is written.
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
        The result, of shape (n, n). The other triangle of a new array is 0. Its `cd` is float64 and its `c` float32, or
        with a complex operand complex128 and complex64.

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
    With `beta=1`, a Gram matrix grows by one block of rows at a time.

    >>> from sdgemm import blas
    >>> cd = blas.syrk([[4096, 1]], trans="t").cd
    >>> blas.syrk([[1, 2]], 1.0, 1.0, cd, trans="t").cd.tolist()
    [[16777217.0, 4098.0], [0.0, 5.0]]
    """
    return run(Syrk.of(uplo, trans), {"a": a}, alpha, beta, cd, keywords)


@overload
def syr2k(
    a: RealArray, b: RealArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> RealResult: ...
@overload
def syr2k(
    a: HostArray, b: HostArray, alpha: Number = 1.0, beta: Number = 0.0, cd: NDArray[Any] | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def syr2k(
    a: LibraryArray[ArrayT], b: LibraryArray[ArrayT], alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> LibraryResult[ArrayT]: ...
def syr2k(
    a: AnyArray, b: AnyArray, alpha: Number = 1.0, beta: Number = 0.0, cd: Output | None = None,
    *, uplo: Uplo = "upper", trans: Trans = "n", **keywords: Unpack[BlasKeywords],
) -> Result[Any, Any]:
    """Compute one triangle of `alpha * (A @ B.T + B @ A.T) + beta * CD`, the symmetric rank-2k update.

    The terms of both products go into one sum.

    Parameters
    ----------
    a, b : array of shape (n, k), or (k, n) if they are transposed
        The matrices A and B, which have the same shape.
    alpha : number, default 1.0
        The factor of the product, taken as float64. If it is 0, the operands are not read. It may be complex if an
        operand is.
    beta : number, default 0.0
        The factor of the old `cd`, likewise. If it is 0, `cd` is not read.
    cd : array of shape (n, n), optional
        A float64 or complex128 array to update in place, which is needed unless `beta` is 0. Only its triangle `uplo`
        is written. A JAX array is only read, and a new one is returned.
    uplo : {"upper", "lower"}, default "upper"
        The triangle of the results that is computed, with the diagonal.
    trans : {"n", "t", "c"}, default "n"
        With "t" or "c", the products are `op(A) @ B + op(B) @ A`, where op is the transpose or the conjugate transpose.

    Other Parameters
    ----------------
    c : array of shape (n, n), optional
        A float32 or complex64 array that receives `c`, the rounded result. Only its triangle `uplo` is written.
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
        The result, of shape (n, n). The other triangle of a new array is 0. Its `cd` is float64 and its `c` float32, or
        with a complex operand complex128 and complex64.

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
    >>> from sdgemm import blas
    >>> blas.syr2k([[1], [2]], [[10], [100]], uplo="lower").cd.tolist()
    [[20.0, 0.0], [120.0, 400.0]]
    """
    return run(Syr2k.of(uplo, trans), {"a": a, "b": b}, alpha, beta, cd, keywords)
# fmt: on
