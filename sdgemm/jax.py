"""sdgemm inside JAX: `matmul`, which works under jit, grad, jvp and vmap.

It is one primitive, a contraction of two operands whose axes have integer labels, as in einsum's sublists. Each label
is in at least two of the operands and the result. A gradient is then the same primitive with the labels exchanged, and
vmap only adds a label, so neither needs a transposed copy or a sum of JAX's own.
"""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from numpy.typing import NDArray

from .arrays import rule
from .arrays.jax_cpu import check_available
from .calls.views import check_operand_type
from .contractions import einsum
from .core.arithmetic import DOUBLE_PRODUCT, MODES
from .core.array_types import Nested, Number
from .core.choices import Mode
from .core.errors import check_choice
from .core.layout import WIDE_TYPES
from .gemm.functions import is_result_wide
from .gemm.problem import result_shape, result_types

__all__ = ["matmul"]

_Operand: TypeAlias = jax.Array | NDArray[Any] | Nested[Number | NDArray[Any]]
_Labels = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]  # of the axes of a, of b and of the result
_ROW, _COLUMN, _SUMMED, _FIRST_BATCH = range(4)
_DLPACK_CPU = 1


def matmul(
    a: _Operand, b: _Operand, *, dtype: jax.typing.DTypeLike | None = None, mode: Mode = "double-product"
) -> jax.Array:
    """Return `a @ b` with the bits of `sdgemm.matmul`, as an operation that JAX can compile, differentiate and map.

    Parameters
    ----------
    a : jax.Array of shape (..., m, k) or (k,)
        An array or a tracer, on a CPU or an NVIDIA GPU. It may have any type that `sdgemm.matmul` takes in this mode,
        complex ones too, except 64-bit integers. A numpy array or a nested list is taken as a constant.
    b : jax.Array of shape (..., k, n) or (k,)
        Another such array. Leading dimensions broadcast, as in `numpy.matmul`.
    dtype : dtype, optional
        The type of the result: float64 or float32, or for complex operands their complex types. The default is float64
        if `jax_enable_x64` is set, and otherwise float32. The sums are float64 either way.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`.

    Returns
    -------
    jax.Array of shape (..., m, n)
        The product, on the operands' device. A vector operand has no m or n axis in it.

    Raises
    ------
    TypeError
        An operand is not an array or has a type that the mode does not take, or `dtype` is another type.
    ValueError
        The shapes do not multiply, the mode is unknown, or a 64-bit type is needed without `jax_enable_x64`. Under
        `jit`, these errors are raised as the call is traced.

    Notes
    -----
    Each gradient is one product with float64 sums, also over the axes along which its operand was broadcast or mapped.
    It is computed in the call's mode, or in double-product if the incoming gradient is float64.

    Examples
    --------
    The gradient of `w` sums a column of `x`. In float32, a sum from left to right would lose both ones.

    >>> import jax
    >>> import sdgemm.jax
    >>> x = jax.numpy.array([[2.0**24], [1.0], [1.0]], "float32")
    >>> gradient = jax.jit(jax.grad(lambda w: sdgemm.jax.matmul(x, w).sum()))
    >>> gradient(jax.numpy.ones(1, "float32")).tolist()
    [16777218.0]
    """
    check_choice("mode", mode, MODES)
    x, y = _operand("a", a, mode), _operand("b", b, mode)
    is_wide = is_result_wide(jax.dtypes.canonicalize_dtype("float64") if dtype is None else dtype, None, x, y)
    check_available(result_type := _float_type(is_wide, x, y))
    shape = result_shape(x.shape, y.shape)
    rows, columns = (_ROW,) * (x.ndim > 1), (_COLUMN,) * (y.ndim > 1)
    batch = dict(enumerate(shape[: len(shape) - len(rows + columns)], _FIRST_BATCH))
    (x, a_batch), (y, b_batch) = _without_broadcast_axes(x, batch), _without_broadcast_axes(y, batch)
    labels = (*a_batch, *rows, _SUMMED), (*b_batch, _SUMMED, *columns), (*batch, *rows, *columns)
    return _contraction.bind(x, y, labels=labels, dtype=result_type, mode=mode)


def _operand(name: str, x: Any, mode: str) -> Any:
    """Return an operand as a JAX array of the type that arrays/rule.py gives it, or refuse it."""
    if not isinstance(x, jax.Array):
        if type(x) not in (np.ndarray, np.memmap, list, tuple):
            raise TypeError(f"{name} is a {type(x).__name__}. Pass a JAX array, a numpy array or a list.")
        x = rule.as_array(name, x, mode)
    dtype = x.dtype.name
    if dtype in ("int32", "uint32"):  # 64-bit ones are refused below, since a tracer's values cannot be checked.
        dtype = rule.unseen_integer_type(name, dtype, mode).name
    check_operand_type(name, dtype, mode)
    check_available(dtype, f"The type that holds {name}")
    if not x.ndim:
        raise ValueError(f"{name} has shape (), and needs 1 or more dimensions. To scale an array by a number, use *.")
    return jnp.asarray(x, dtype)


def _without_broadcast_axes(x: Any, batch: dict[int, int]) -> tuple[Any, list[int]]:
    """Drop the batch axes along which x is broadcast, and return it with the labels of its other batch axes.

    `batch` has the result's length for each label.
    """
    own = list(batch)[len(batch) - len(x.shape[:-2]) :]
    kept = [label for label, length in zip(own, x.shape[:-2], strict=True) if length == batch[label]]
    return x.reshape(*(batch[label] for label in kept), *x.shape[-2:]), kept


def _float_type(is_wide: bool, a: Any, b: Any) -> str:
    """Return the type of that width for a product of a and b."""
    return result_types(1 + ("c" in (a.dtype.kind, b.dtype.kind)), DOUBLE_PRODUCT)[not is_wide]


# Running the primitive


def _shape(a: Any, b: Any, labels: _Labels) -> tuple[int, ...]:
    lengths = dict(zip(labels[0] + labels[1], a.shape + b.shape, strict=True))
    return tuple(lengths[label] for label in labels[2])


def _abstract_result(a: Any, b: Any, *, labels: _Labels, dtype: str, mode: str) -> Any:
    return jax.core.ShapedArray(_shape(a, b, labels), np.dtype(dtype))


def _by_callback(a: Any, b: Any, *, labels: _Labels, dtype: str, mode: Mode) -> Any:
    """Return the contraction as a call from the compiled program to us, on XLA's own buffers."""
    shape, types = _shape(a, b, labels), (a.dtype, b.dtype, np.dtype(dtype))
    if not (a.size and b.size):
        return jnp.zeros(shape, dtype)

    def run(context: Any, out: Any, *operands: Any) -> None:
        buffers = zip((*operands, out), types, strict=True)
        if out.__dlpack_device__()[0] == _DLPACK_CPU:
            device, arrays = "cpu", list[Any](np.asarray(x).view(its_type) for x, its_type in buffers)
        else:
            device, arrays = None, [_CudaBuffer(x, its_type, context.stream) for x, its_type in buffers]
        einsum(arrays[0], labels[0], arrays[1], labels[1], labels[2], out=arrays[2], mode=mode, device=device)

    # XLA cannot describe bfloat16 by the CUDA Array Interface, so its bits travel as integers.
    operands = (jax.lax.bitcast_convert_type(x, "uint16") if x.dtype == jnp.bfloat16 else x for x in (a, b))
    return buffer_callback(run, jax.ShapeDtypeStruct(shape, dtype))(*operands)


class _CudaBuffer:
    """One of XLA's buffers on a GPU. It names XLA's stream, so our work is ordered with that by events alone."""

    def __init__(self, buffer: Any, dtype: np.dtype[Any], stream: int) -> None:
        self.dtype = dtype
        typestr = dtype.name if dtype == jnp.bfloat16 else dtype.str
        self.__cuda_array_interface__ = buffer.__cuda_array_interface__ | {
            "version": 3,
            "stream": stream,
            "typestr": typestr,
        }


# Its rules


def _gradient(cotangent: Any, other: Any, operand: Any, labels: _Labels, mode: str) -> Any:
    """Return the cotangent of an operand, of which only the type is known. `labels` follow these three arguments."""
    dtype = operand.aval.dtype
    mode = DOUBLE_PRODUCT if cotangent.dtype.name in WIDE_TYPES else mode
    sums_type = _float_type(dtype.name in WIDE_TYPES, cotangent, other)
    sums = _contraction.bind(cotangent, other, labels=labels, dtype=sums_type, mode=mode)
    return (sums if dtype.kind == "c" else sums.real).astype(dtype)


def _transpose(cotangent: Any, a: Any, b: Any, *, labels: _Labels, dtype: str, mode: str) -> tuple[Any, Any]:
    """Return the cotangent of the operand in which the product is linear here, and None for the other."""
    of_a, of_b, of_result = labels
    if isinstance(cotangent, ad.Zero):
        return None, None
    if ad.is_undefined_primal(a):
        return _gradient(cotangent, b, a, (of_result, of_b, of_a), mode), None
    return None, _gradient(cotangent, a, b, (of_result, of_a, of_b), mode)


def _map(operands: Any, axes: Any, *, labels: _Labels, **others: Any) -> tuple[Any, int]:
    """Give the mapped axes a new label, which comes first in the result."""
    new = 1 + max(labels[0] + labels[1], default=-1)
    mapped = (x if at is None else (*x[:at], new, *x[at:]) for x, at in zip(labels, (*axes, 0), strict=True))
    return _contraction.bind(*operands, labels=tuple(mapped), **others), 0


_contraction = Primitive("sdgemm_contraction")
_contraction.def_abstract_eval(_abstract_result)
_contraction.def_impl(jax.jit(_by_callback, static_argnames=("labels", "dtype", "mode")))
mlir.register_lowering(_contraction, mlir.lower_fun(_by_callback, multiple_results=False))
ad.defjvp(
    _contraction,
    lambda tangent, a, b, **others: _contraction.bind(tangent, b, **others),
    lambda tangent, a, b, **others: _contraction.bind(a, tangent, **others),
)
ad.primitive_transposes[_contraction] = _transpose
batching.primitive_batchers[_contraction] = _map
