"""The matmul family, in double-product. What is added to a product joins it in float64, before its one rounding."""

from typing import Any

import torch

from ...api.product import matmul, sdgemm
from ...core.arithmetic import DOUBLE_PRODUCT
from .kernels import cast, linear
from .table import AS_USUAL, UncoveredError, layer, operator


def check_one_type(first: Any, *others: Any) -> None:
    for other in others:
        if other is not None and other.dtype is not first.dtype:
            raise RuntimeError(f"The operands have dtypes {first.dtype} and {other.dtype}. Convert them to one.")


@operator("mm.default", "mm.out", "bmm.default", "bmm.out", "mv", "dot", "vdot")
def _product(a: Any, b: Any) -> Any:
    if not a.is_floating_point():
        return AS_USUAL
    check_one_type(a, b)
    return cast(matmul(a, b, dtype=torch.float64 if a.dtype is torch.float64 else torch.float32), a.dtype)


@operator("addmm.default", "addmm.out", "baddbmm.default", "baddbmm.out")
def _add_product(added: Any, a: Any, b: Any, beta: float = 1.0, alpha: float = 1.0) -> Any:
    if not a.is_floating_point():
        return AS_USUAL
    check_one_type(a, b, added)
    old, wide = added.double().expand(*a.shape[:-1], b.shape[-1]), a.dtype is torch.float64
    if wide:
        return sdgemm(a, b, alpha, beta, old.clone(), outputs="cd", mode=DOUBLE_PRODUCT).cd
    return cast(sdgemm(a, b, alpha, beta, old, outputs="c", mode=DOUBLE_PRODUCT).c, a.dtype)


@operator("addmv")
def _add_vector_product(added: Any, a: Any, x: Any, beta: float = 1.0, alpha: float = 1.0) -> Any:
    result = _add_product(added[..., None], a, x[:, None], beta, alpha)
    return result if result is AS_USUAL else result[:, 0]


@layer(torch.nn.functional.linear, torch.ops.aten.linear.default)
def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """torch adds the bias within the product or after it, by whether the input is contiguous."""
    if not input.is_floating_point():
        raise UncoveredError("with integers")
    if bias is None:
        return _product(input, weight.t())
    is_usual = input.dim() > 1 and bias.dim() == 1 and weight.shape == (*bias.shape, input.shape[-1])
    if is_usual and input.dtype is weight.dtype is bias.dtype is not torch.float64:  # One call saves the host's time.
        return cast(linear(input, weight, bias), input.dtype)
    if weight.dim() == 1:
        return _linear(input, weight[None], bias[..., None])[..., 0]
    return _add_product(bias, input, weight.t()) if input.dim() > 1 else _add_product(bias, input[None], weight.t())[0]
