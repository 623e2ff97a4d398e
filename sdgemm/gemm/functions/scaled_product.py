"""The public function sdgemm, its Result, and explain, which shows its plan."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any, Generic, Literal, NamedTuple, TypeVar, Unpack, overload

from numpy.typing import NDArray

from ...arrays import any_is_dask, open_arrays
from ...calls.call import call_on, plans_of
from ...calls.options import Options
from ...calls.shortcut import try_shortcut
from ...core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float32Array,
    Float64Array,
    HostArray,
    LibraryArray,
    Number,
    Output,
    ProductKeywords,
    RealArray,
)
from ...core.choices import Mode, Outputs
from ..planning.schedule import ProductPlan
from ..routine import SDGEMM, Product

_CD_co = TypeVar("_CD_co", covariant=True)
_C_co = TypeVar("_C_co", covariant=True)


class Result(NamedTuple, Generic[_CD_co, _C_co]):
    """The two results of `sdgemm` or of a BLAS routine, as a named tuple that unpacks to `cd, c`.

    To a type checker it is generic in the types of both, as in `Result[NDArray[np.float64], NDArray[np.float32]]`.

    Attributes
    ----------
    cd : array or None
        The result in float64, or in complex128 for complex operands. It is None if `outputs` is "c".
    c : array or None
        The same values rounded to float32, or to complex64. It is None if `outputs` is "cd".

    Examples
    --------
    >>> import sdgemm
    >>> result = sdgemm.sdgemm([[2**24, 1]], [[1], [1]])
    >>> result.cd.item(), result.c.item()
    (16777217.0, 16777216.0)
    >>> cd, c = sdgemm.sdgemm([[2**24, 1]], [[1], [1]], outputs="cd")
    >>> c is None
    True
    """

    cd: _CD_co
    c: _C_co


Result.__module__ = "sdgemm"  # Pickles then refer to the public name, which holds even if this module moves.


@overload
def sdgemm(
    a: RealArray,
    b: RealArray,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Literal["both"] = "both",
    **keywords: Unpack[ProductKeywords],
) -> Result[Float64Array, Float32Array]: ...
@overload
def sdgemm(
    a: RealArray,
    b: RealArray,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Literal["cd"],
    **keywords: Unpack[ProductKeywords],
) -> Result[Float64Array, None]: ...
@overload
def sdgemm(
    a: RealArray,
    b: RealArray,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Literal["c"],
    **keywords: Unpack[ProductKeywords],
) -> Result[None, Float32Array]: ...
@overload
def sdgemm(
    a: HostArray,
    b: HostArray,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Literal["both"] = "both",
    **keywords: Unpack[ProductKeywords],
) -> Result[NDArray[Any], NDArray[Any]]: ...
@overload
def sdgemm(
    a: LibraryArray[ArrayT],
    b: LibraryArray[ArrayT],
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Literal["both"] = "both",
    **keywords: Unpack[ProductKeywords],
) -> Result[ArrayT, ArrayT]: ...
@overload
def sdgemm(
    a: AnyArray,
    b: AnyArray,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Outputs,
    **keywords: Unpack[ProductKeywords],
) -> Result[Any, Any]: ...
def sdgemm(
    a: AnyArray,
    b: AnyArray,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Outputs = "both",
    mode: Mode = "float-product",
    device: DeviceLike | None = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Result[Any, Any]:
    """Compute `cd = alpha * a @ b + beta * cd` with float64 sums, and `c = float32(cd)`.

    The result has the same bits on every device. By default each term is `(double)(a*b)`, a product that is rounded to
    float32 before it is added. That removes the error that grows with k, but cancellation, underflow and overflow hurt
    it as they hurt float32. Unless you must match that arithmetic, pass `mode="double-product"`, which is more accurate
    on all hardware, and faster on CPUs and data-centre GPUs.

    Parameters
    ----------
    a, b : arrays of shape (..., m, k) and (..., k, n)
        The operands, whose leading axes broadcast. They may have any strides, so a transpose costs nothing. They are
        numpy arrays, nested lists, tables or stores, or else both from one of torch, CuPy, JAX, pyopencl, Dask or
        another library with DLPack.

        Their type is float32, one that float32 holds without loss, or complex64. In "double-product" it may also be
        float64 or complex128. Wider integers and Python's numbers are read as a type that holds them, or are refused.
    alpha : number, default 1.0
        The factor of the product, taken as float64. If it is 0, `a` and `b` are not read. It may be complex if an
        operand is.
    beta : number, default 0.0
        The factor of the old `cd`, likewise. If it is 0, `cd` is not read, and otherwise `cd` must be given.
    cd : float64 or complex128 array of shape (..., m, n), optional
        The array to update in place. By default a new one is made. If it overlaps an operand, the result is that of a
        copy of the operand. A JAX or Dask array is only read, and a new one is returned.
    c : float32 or complex64 array of shape (..., m, n), optional
        The array to write the rounded result into. By default a new one is made. JAX and Dask arrays are refused.
    outputs : {"both", "cd", "c"}, default "both"
        The results to compute. With "c", a given `cd` is only read.
    mode : {"float-product", "double-product", "float-block", "correctly-rounded"}, default "float-product"
        The arithmetic. "float-product" rounds each product to float32, and "double-product" takes it exactly.
        "float-block" sums 16 products at a time in float32, for GPUs with slow float64. "correctly-rounded" rounds the
        exact sum once, whatever cancels.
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
    Result
        The named tuple `(cd, c)`, with None for an output that was not asked for. Each has shape (..., m, n), and is of
        the operands' library and on their device. Lists, tables and stores give numpy arrays. Dask's are lazy.

    Raises
    ------
    TypeError
        If an array has a type that the mode cannot take exactly, an output has the wrong type, or the arrays are from
        libraries that cannot be mixed. Masked and sparse arrays are refused too.
    ValueError
        If shapes or labels do not match, an integer or a listed number would be rounded, `beta` is not 0 and there is
        no `cd`, or an output is read-only or overlaps itself or the other output.
    MemoryError
        If a result, or the smallest piece of work, does not fit.
    DeviceError
        If there is no usable device, or the device fails.

    See Also
    --------
    matmul : One result, with "double-product" as the default, and for vectors too.

    Notes
    -----
    The arguments are checked before anything is written, except for the blocks of a store or a Dask array, which are
    checked as they arrive.

    Examples
    --------
    A float32 sum would lose the 1 in this product.

    >>> import numpy as np
    >>> import sdgemm
    >>> a, b = np.array([[1e8, 1, -1e8]], np.float32), np.ones((3, 1), np.float32)
    >>> cd, c = sdgemm.sdgemm(a, b)
    >>> cd, c
    (array([[1.]]), array([[1.]], dtype=float32))

    With `beta`, products accumulate in `cd`.

    >>> _ = sdgemm.sdgemm(a, b, alpha=2, beta=1, cd=cd)
    >>> cd
    array([[3.]])

    The default mode rounds each product to float32, which cannot hold 4097².

    >>> sdgemm.sdgemm([[4097]], [[4097]]).cd.item()
    16785408.0
    >>> sdgemm.sdgemm([[4097]], [[4097]], mode="double-product").cd.item()
    16785409.0
    """
    given = {"a": a, "b": b} if cd is None and c is None else _given(a, b, cd, c)
    options, scalars = (outputs, mode, path, memory_limit, progress), (alpha, beta)
    cd, c = try_shortcut(SDGEMM, given, options, device, scalars) or run_product(
        SDGEMM, given, options, device, scalars
    )
    return Result(cd, c)


def explain(
    a: AnyArray,
    b: AnyArray,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    cd: Output | None = None,
    *,
    c: Output | None = None,
    outputs: Outputs = "both",
    mode: Mode = "double-product",
    device: DeviceLike | None = None,
    path: str | None = None,
    memory_limit: int | None = None,
) -> ProductPlan:
    """Return the plan that `sdgemm` would follow with these arguments, and run nothing.

    Print the plan to see the device, the family of kernels, its tiles and where their parameters came from, the number
    of steps and the working memory. The default mode is `matmul`'s, and not `sdgemm`'s.

    Parameters
    ----------
    a, b : arrays of shape (..., m, k) and (..., k, n)
        The operands, as in `sdgemm.sdgemm`. Dask arrays are not taken.
    alpha, beta : numbers, default 1.0 and 0.0
        The factors of the product and of the old `cd`.
    cd, c : arrays of shape (..., m, n), optional
        The float64 and float32 arrays that the product would write into. They are left as they are.
    outputs : {"both", "cd", "c"}, default "both"
        The results to plan for.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.
    path : str, optional
        The family of kernels to force, for tests and benchmarks. The names may change between releases.
    memory_limit : int, optional
        The most bytes of working memory to use, beyond the inputs and outputs. It changes no bit of the result.

    Returns
    -------
    ProductPlan
        The plan, which is meant to be printed. Its fields and its printed form may change between releases.

    Raises
    ------
    TypeError, ValueError
        For an argument that `sdgemm.sdgemm` would refuse.
    MemoryError
        If the smallest piece of work does not fit in `memory_limit`.
    DeviceError
        If there is no usable device.

    Examples
    --------
    The first line of a plan is the same on every machine. The others depend on the device.

    >>> import numpy as np
    >>> import sdgemm
    >>> x = np.ones((1000, 64), np.float32)
    >>> plan = sdgemm.explain(x.T, x)
    >>> str(plan).splitlines()[0]
    'product     64 x 64 x 1000 (m x n x k), double-product'
    >>> [line.split()[0] for line in str(plan).splitlines()[1:]]
    ['device', 'path', 'tiles', 'parameters', 'steps', 'workspace']
    """
    (plan,) = plans_of(SDGEMM, _given(a, b, cd, c), Options(outputs, mode, path, memory_limit), device, (alpha, beta))
    assert isinstance(plan, ProductPlan)
    return plan


def _given(a: Any, b: Any, cd: Any, c: Any) -> dict[str, Any]:
    """Return the arrays that the caller gave, by name."""
    given = {"a": a, "b": b}
    if cd is not None:
        given["cd"] = cd
    if c is not None:
        given["c"] = c
    return given


def run_product(
    routine: Product, given: dict[str, Any], keywords: tuple[Any, ...], device: Any, scalars: tuple[Any, Any]
) -> Any:
    """Run a product on whatever kind of arrays it is given, and return cd and c."""
    options = Options(*keywords)
    if any_is_dask(*given.values()):
        from ..cluster.product import multiply

        return multiply(routine, given, options, device, scalars)
    return call_on(open_arrays(given, device, options.mode), routine, given, options, device, scalars)
