"""The product as a torch operator, with its derivatives and its rule for vmap.

The custom operator is what compilers and tracers record. torch.func.grad cannot differentiate such an operator, so
it is called through an autograd.Function, which every transform can.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod
from typing import Any

import torch
from torch.autograd.forward_ad import make_dual, unpack_dual

from ..arrays.torch_unofficial import is_functionalizing
from ..calls.views import check_operand_type
from ..core.arithmetic import MODES
from ..core.choices import Mode
from ..core.errors import check_choice
from .values import product


def matmul(
    a: torch.Tensor, b: torch.Tensor, *, dtype: torch.dtype = torch.float64, mode: Mode = "double-product"
) -> torch.Tensor:
    """Return `a @ b` with the bits of `sdgemm.matmul`, as an operator that torch can differentiate, map and compile.

    It has derivatives of every order, in both directions, and works under `torch.func`, `torch.compile` and
    `torch.export`. It needs torch 2.11 or later.

    Parameters
    ----------
    a : torch.Tensor of shape (..., m, k) or (k,)
        A real tensor on a CPU or an NVIDIA GPU, of float32 or a type that float32 holds. In double-product it may also
        be float64.
    b : torch.Tensor of shape (..., k, n) or (k,)
        Another such tensor on the same device, whose dtype may differ. Leading dimensions broadcast, as in
        `torch.matmul`.
    dtype : {torch.float64, torch.float32}, default torch.float64
        The type of the result. The sums are float64 either way.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic, as in `sdgemm.matmul`.

    Returns
    -------
    torch.Tensor of shape (..., m, n)
        The product, on the operands' device. A vector operand has no m or n axis in it.

    Raises
    ------
    TypeError
        An operand is not a tensor, is complex or has a dtype that the mode does not take, or `dtype` is another type.
    ValueError
        An operand has no dimensions, the shapes do not multiply, or the mode is unknown.
    DeviceError
        The tensors' device is not usable, or it fails.

    Notes
    -----
    Each gradient is one product with float64 sums, also over the axes along which its operand was broadcast, and is
    then rounded to that operand's dtype. It is computed in the call's mode, except that float-product and float-block
    give way to double-product where the incoming gradient is float64.

    Examples
    --------
    The gradient of `w` sums a column of `x`. In float32, a sum from left to right would lose both ones.

    >>> import torch
    >>> import sdgemm.torch
    >>> x = torch.tensor([[2.0**24], [1.0], [1.0]])
    >>> w = torch.ones(1, requires_grad=True)
    >>> y = sdgemm.torch.matmul(x, w)
    >>> y.sum().backward()
    >>> y.dtype, w.grad.dtype, w.grad.item()
    (torch.float64, torch.float32, 16777218.0)
    """
    check_choice("mode", mode, MODES)
    for name, operand in (("a", a), ("b", b)):
        if not isinstance(operand, torch.Tensor):
            raise TypeError(f"{name} is a {type(operand).__name__}. Pass a torch tensor, or use sdgemm.matmul.")
        if operand.is_complex():
            raise TypeError(f"{name} is complex, for which there is no backward pass. Use sdgemm.matmul.")
        if not operand.dim():
            raise ValueError(f"{name} has shape (), and needs 1 or more dimensions. To scale by it, use *.")
        check_operand_type(name, str(operand.dtype).removeprefix("torch."), mode)
    if dtype not in (torch.float64, torch.float32):
        raise TypeError(f"dtype is {dtype}. Pass torch.float64 or torch.float32.")
    left, right = a[None] if a.dim() == 1 else a, b[:, None] if b.dim() == 1 else b
    # torch.jit.trace cannot save an autograd.Function, and torch.func.functionalize refuses one.
    if torch.jit.is_tracing() or is_functionalizing():
        result = _operator(left, right, dtype, mode)
    else:
        result = _SumOfProducts.apply(dtype, mode, left, right)
    if a.dim() == 1:
        result = result.squeeze(-2)
    return result.squeeze(-1) if b.dim() == 1 else result


# Dynamo cannot read a Function that has a jvp. As a decorator, this call would hide the signature from type checkers.
torch.compiler.allow_in_graph(matmul)


def _pairs(values: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(values[::2], values[1::2], strict=True)


def _sum_of_products(dtype: Any, mode: Mode, factors: Sequence[Any]) -> Any:
    if len(factors) == 2:
        return _operator(*factors, dtype, mode)
    first, *others = (_operator(a, b, torch.float64, mode) for a, b in _pairs(factors))
    return sum(others, first).to(dtype)


def _factors_of_tangent(factors: Sequence[Any], tangents: Sequence[Any]) -> list[Any]:
    """Return the factors of the tangent of a sum of products, by the product rule. A tangent of None adds no term."""
    found: list[Any] = []
    for (a, b), (of_a, of_b) in zip(_pairs(factors), _pairs(tangents), strict=True):
        found += () if of_a is None else (of_a, b)
        found += () if of_b is None else (a, of_b)
    return found


class _SumOfProducts(torch.autograd.Function):  # type: ignore[misc]
    """The differentiable sum a₁ @ b₁ + a₂ @ b₂ + ..., given the factors a₁, b₁, a₂, b₂, ...

    The tangent of such a sum is another one. That matters, since torch turns forward mode off inside `jvp`: an
    ordinary addition there would drop the tangents of an outer `jvp`.
    """

    @staticmethod
    def forward(dtype: Any, mode: Mode, *factors: Any) -> Any:
        return _sum_of_products(dtype, mode, factors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.dtype, ctx.mode, *factors = inputs
        ctx.set_materialize_grads(False)  # A gradient of zeros would cost a product, and turn an Inf into NaN.
        ctx.save_for_backward(*factors)
        ctx.save_for_forward(*factors)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        return None, None, *_gradients(ctx, gradient, ctx.needs_input_grad[2:])

    @staticmethod
    def jvp(ctx: Any, _dtype: None, _mode: None, *tangents: Any) -> Any:
        return _SumOfProducts.apply(ctx.dtype, ctx.mode, *_factors_of_tangent(ctx.saved_tensors, tangents))

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], dtype: Any, mode: Mode, *factors: Any) -> tuple[Any, int]:
        return _SumOfProducts.apply(dtype, mode, *_mapped_axis_first(factors, axes[2:])), 0


def _mapped_axis_first(factors: Sequence[Any], axes: Sequence[int | None]) -> list[Any]:
    """Return the factors with vmap's axis as their first batch axis. Those that lack it broadcast along it."""
    rank = max(x.dim() - (axis is not None) for x, axis in zip(factors, axes, strict=True))
    return [
        x if axis is None else x.movedim(axis, 0)[(slice(None), *[None] * (rank + 1 - x.dim()))]
        for x, axis in zip(factors, axes, strict=True)
    ]


def _gradients(ctx: Any, gradient: Any, needed: Sequence[bool]) -> list[Any]:
    """Return the gradient of each saved factor, or None where it is not needed."""
    if gradient is None:
        return [None] * len(needed)
    gradients = []
    for (a, b), (for_a, for_b) in zip(_pairs(ctx.saved_tensors), _pairs(needed), strict=True):
        gradients.append(_gradient_of(a, gradient, b.mT, ctx.mode) if for_a else None)
        gradients.append(_gradient_of(b, a.mT, gradient, ctx.mode) if for_b else None)
    return gradients


def _gradient_of(operand: Any, left: Any, right: Any, mode: Mode) -> Any:
    """Return an operand's gradient: left @ right, summed over the batch axes along which the operand was broadcast.

    Those axes are folded into k, so that one product does the whole sum.
    """
    rank = max(left.dim(), right.dim())
    left, right = (x[(None,) * (rank - x.dim())] for x in (left, right))
    own = (1,) * (rank - operand.dim()) + tuple(operand.shape)
    folded = [axis for axis in range(rank - 2) if own[axis] == 1]
    kept = [axis for axis in range(rank - 2) if axis not in folded]
    lengths = [right.shape[axis] if left.shape[axis] == 1 else left.shape[axis] for axis in folded]

    def fold(lines: Any) -> Any:
        """Reshape (*batch, lines, k) to (*kept, lines, all the terms), as a view where the strides allow it."""
        lines = lines.permute(*kept, rank - 2, *folded, rank - 1)
        outer, k = lines.shape[: len(kept) + 1], lines.shape[-1]
        return lines.expand(*outer, *lengths, k).reshape(*outer, prod(lengths) * k)

    dtype = torch.float32 if operand.dtype == torch.float32 else torch.float64
    sums = _SumOfProducts.apply(dtype, mode, fold(left), fold(right.mT).mT)
    return sums.reshape(operand.shape).to(operand.dtype)


def _shape_only(a: Any, b: Any, dtype: Any, mode: Mode) -> Any:
    """Return an empty tensor of the result's shape and dtype, for tracing with fake tensors."""
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return a.new_empty((*batch, a.shape[-2], b.shape[-1]), dtype=dtype)


# A graph that was exported or traced holds the bare operator, so that needs rules of its own.


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    a, b, _, ctx.mode = inputs
    ctx.save_for_backward(a, b)


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    return *_gradients(ctx, gradient, ctx.needs_input_grad[:2]), None, None


def _vmap(info: Any, axes: tuple[int | None, ...], a: Any, b: Any, dtype: Any, mode: Mode) -> tuple[Any, int]:
    return _operator(*_mapped_axis_first((a, b), axes[:2]), dtype, mode), 0


def _with_tangent(kernel: Any, keys: Any, a: Any, b: Any, dtype: Any, mode: Mode) -> Any:
    """Run the operator with forward-mode derivatives.

    This wraps `kernel`, torch's autograd kernel for a custom operator, which silently drops tangents.
    """
    primals, tangents = zip(unpack_dual(a), unpack_dual(b), strict=True)
    if not (factors := _factors_of_tangent(primals, tangents)):
        return kernel.call_boxed(keys, a, b, dtype, mode)
    return make_dual(_operator(*primals, dtype, mode), _sum_of_products(dtype, mode, factors))


_operator = torch.library.custom_op(
    "sdgemm::matmul", product, mutates_args=(), schema="(Tensor a, Tensor b, ScalarType dtype, str mode) -> Tensor"
)
_operator.register_fake(_shape_only)
_operator.register_autograd(_backward, setup_context=_remember)
_operator.register_vmap(_vmap)
_library = torch.library.Library("sdgemm", "IMPL")  # Its registrations last as long as it does.
for _key in ("AutogradCPU", "AutogradCUDA"):
    _library.impl(
        "matmul", partial(_with_tangent, torch.library.get_kernel("sdgemm::matmul", _key)), _key, with_keyset=True
    )
