"""The public products: sdgemm, matmul and int8_gemm, and explain, which shows a product's plan."""

from typing import Any, Generic, NamedTuple, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ..arrays import any_is_dask, open_arrays
from ..arrays.base import dtype_name
from ..arrays.rule import numbers_from_lists
from ..calls.call import call, call_on, plans_of
from ..calls.options import Options
from ..calls.shortcut import try_shortcut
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
    Output,
    OutputT,
    ProductKeywords,
    RealArray,
)
from ..core.choices import Mode, Outputs
from .planning.schedule import ProductPlan
from .routine import INT8_GEMM, MATMUL_NARROW, MATMUL_WIDE, SDGEMM, Product

_REAL, _COMPLEX = ("float64", "float32"), ("complex128", "complex64")
_NARROW = ("float32", "complex64")
_CD_co = TypeVar("_CD_co", covariant=True)
_C_co = TypeVar("_C_co", covariant=True)


class Result(NamedTuple, Generic[_CD_co, _C_co]):
    """The float64 result and its float32 rounding. One that was not asked for is None."""

    cd: _CD_co
    c: _C_co


Result.__module__ = "sdgemm"  # Pickles then refer to the public name, which holds even if this module moves.


def _given(a: Any, b: Any, cd: Any, c: Any) -> dict[str, Any]:
    """Return the arrays that the caller gave, by name."""
    given = {"a": a, "b": b}
    if cd is not None:
        given["cd"] = cd
    if c is not None:
        given["c"] = c
    return given


def _multiply(
    routine: Product, given: dict[str, Any], keywords: tuple[Any, ...], device: Any, scalars: tuple[Any, Any]
) -> Any:
    """Run a product on whatever kind of arrays it is given, and return cd and c."""
    options = Options(*keywords)
    if any_is_dask(*given.values()):
        from .cluster.product import multiply

        return multiply(routine, given, options, device, scalars)
    return call_on(open_arrays(given, device, options.mode), routine, given, options, device, scalars)


def sdgemm(
    a: Any,
    b: Any,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    cd: Any = None,
    *,
    c: Any = None,
    outputs: Outputs = "both",
    mode: Mode = "float-product",
    device: Any = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Result[Any, Any]:
    """Compute ``cd = alpha * a @ b + beta * cd`` with float64 sums, and ``c = float32(cd)``.

    The result has the same bits on every device. Choose the mode by what you need::

        cd, c = sdgemm(a, b)                          # each term is (double)(a*b), rounded to float first
        cd, c = sdgemm(a, b, mode="double-product")   # each term is (double)a * (double)b, which is exact

    "double-product" is more accurate on all hardware and faster on CPUs and data-centre GPUs: pick it unless
    you must match the arithmetic ``c += (double)(a*b)``, which is the default, "float-product". That removes
    the error that grows with k, but cancellation, underflow and overflow hurt it as they hurt float32.
    "float-block" sums 16 products at a time in float, for GPUs with slow float64. "correctly-rounded" rounds the
    exact sum once, whatever cancels.

    Args:
        a, b: Arrays of two or more dimensions; leading ones broadcast. Any strides. float32, or a type that it
            holds without loss, or complex64, which gives complex128 and complex64. numpy, pyopencl, torch, CuPy,
            JAX, Dask or other DLPack arrays, tables, stores or nested lists. In double-product they may also be
            float64 or complex128; each term is then added by one fused multiply-add. Integers and Python's floats
            are never rounded: they are read as a type that holds them, or refused. In the other modes a Python
            float may also be the shortest decimal that names a float32, such as 0.1.
        alpha, beta: Numbers, taken as float64. alpha = 0 never reads a or b; beta = 0 never reads cd.
        cd, c: A float64 and a float32 array to write into; otherwise they are made. beta != 0 needs cd.
        outputs: "both", or "cd" or "c" to compute only that one. With "c", cd is only read.
        mode: "float-product", "double-product", "float-block" or "correctly-rounded".
        device: "cpu", "gpu", one of `devices()` or its id, or a pyopencl device or queue. The default is where
            the arrays are, else SDGEMM_DEVICE, else the fastest.
        path: Forces a kernel family, for tests and benchmarks. The names may change.
        memory_limit: Bytes of working memory, beyond the inputs and outputs.
        progress: Whether to show a progress bar on stderr.

    Returns:
        ``Result(cd, c)``, of the inputs' kind and on their device.

    Raises:
        TypeError, ValueError: For a bad argument, before anything is written.
        MemoryError: If a result or the smallest piece of work does not fit.
        DeviceError: If there is no usable device, or it fails.
    """
    given = {"a": a, "b": b} if cd is None and c is None else _given(a, b, cd, c)
    options, scalars = (outputs, mode, path, memory_limit, progress), (alpha, beta)
    cd, c = try_shortcut(SDGEMM, given, options, device, scalars) or _multiply(SDGEMM, given, options, device, scalars)
    return Result(cd, c)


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
    """Return ``a @ b`` with float64 sums, by all of numpy.matmul's shape rules, vectors included.

    `dtype` is float64 or float32; by default it is `out`'s, or else float64. The other arguments are `sdgemm`'s.
    """
    wide = (dtype is None and out is None) or is_result_wide(dtype, out, a, b)
    given = {"a": a, "b": b} if out is None else {"a": a, "b": b, "out": out}
    routine, outputs = (MATMUL_WIDE, "cd") if wide else (MATMUL_NARROW, "c")
    arguments = routine, given, (outputs, mode, path, memory_limit, progress), device, (1.0, 0.0)
    cd, c = try_shortcut(*arguments) or _multiply(*arguments)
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


def int8_gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    device: Any = None,
    path: str | None = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return ``a @ b`` for int8 arrays, as int32, by numpy.matmul's shape rules. If `c` is given, add it into `c`.

    The result is exact modulo 2³²: it wraps past 2³¹, which a product with k up to 131,071 cannot reach.
    A JAX `c` is only read, and a new array returned. The keywords are `sdgemm`'s.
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


def explain(
    a: Any,
    b: Any,
    alpha: complex = 1.0,
    beta: complex = 0.0,
    cd: Any = None,
    *,
    c: Any = None,
    outputs: Outputs = "both",
    mode: Mode = "double-product",
    device: Any = None,
    path: str | None = None,
    memory_limit: int | None = None,
) -> ProductPlan:
    """Return the plan that `sdgemm` would follow in this mode: device, path, tiles and workspace. Nothing is run.

    The default mode is `matmul`'s, and not `sdgemm`'s. The plan is meant to be printed.
    Its fields may change between releases.
    """
    (plan,) = plans_of(SDGEMM, _given(a, b, cd, c), Options(outputs, mode, path, memory_limit), device, (alpha, beta))
    assert isinstance(plan, ProductPlan)
    return plan
