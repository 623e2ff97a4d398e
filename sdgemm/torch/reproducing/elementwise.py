"""The rules for elementwise arithmetic and functions.

torch rounds one +, -, * or / of two tensors as IEEE 754 says. Devices differ where it fuses two of them, divides by
a number, or meets a number or a 0-d tensor in float16 and bfloat16. The rules here leave it none of those cases.
"""

import math
from functools import partial
from typing import Any

import torch

from .moves import are_integers
from .table import AS_USUAL, OPERATORS, UncoveredError, operator
from .tensor_calls import cast, check_floating, each_element, floating, single

_NARROW = (torch.float16, torch.bfloat16)


def _widened(dtype: Any, *operands: Any) -> list[Any]:
    """Return the operands in the type in which a result of `dtype` is computed. Numbers stay as they are."""
    wide = torch.float32 if dtype in _NARROW else dtype
    return [cast(x, wide) if isinstance(x, torch.Tensor) else x for x in operands]


def _on(device: Any, dtype: Any, value: Any) -> Any:
    """Return a tensor or a number as a tensor on `device`, in the type in which a result of `dtype` is computed."""
    if not isinstance(value, torch.Tensor):
        value = torch.full((), value, dtype=torch.float64, device=device)
    return _widened(dtype, value)[0].to(device)


def _device_of(x: Any, y: Any) -> Any:
    """Return the device of an operation's result. A 0-d tensor on the CPU may be combined with one on any device."""
    tensors = [value for value in (x, y) if isinstance(value, torch.Tensor)]
    return next((value for value in tensors if not value.is_cpu), tensors[0] if tensors else torch.empty(0)).device


def _is_plain(x: Any, y: Any) -> bool:
    """Return whether torch's own +, - or * of these operands gives the same bits on every device."""
    if torch.result_type(x, y) not in _NARROW:
        return True
    return all(isinstance(value, torch.Tensor) and value.dim() for value in (x, y)) and x.dtype is y.dtype


def _add(sign: int, x: Any, y: Any, alpha: Any = 1) -> Any:
    """Return x + sign * alpha * y, with the product and the sum rounded separately."""
    if (alpha == 1 and _is_plain(x, y)) or are_integers(x, y):
        return AS_USUAL
    if isinstance(alpha, bool):
        raise RuntimeError(f"alpha is {alpha}, and the result is not boolean. Pass a number.")
    if sign < 0 and any(isinstance(z, bool) or getattr(z, "dtype", None) is torch.bool for z in (x, y)):
        raise RuntimeError("An operand of the subtraction is boolean. Convert it to a numeric type.")
    x, y = _widened(dtype := torch.result_type(x, y), x, y)
    return cast(x + y * (sign * alpha), dtype)


OPERATORS.update(add=partial(_add, 1), sub=partial(_add, -1))


@operator("rsub")
def _subtract_from(x: Any, y: Any, alpha: Any = 1) -> Any:
    return _add(-1, y, x, alpha)


@operator("mul")
def _multiply(x: Any, y: Any) -> Any:
    if _is_plain(x, y):
        return AS_USUAL
    x, y = _widened(dtype := torch.result_type(x, y), x, y)
    return cast(x * y, dtype)


@operator("div")
def divide(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    """Return x / y by true division.

    Both are made tensors on one device, because CUDA divides by a number by multiplying by its reciprocal.
    """
    if rounding_mode:
        if are_integers(x, y):
            return AS_USUAL
        raise UncoveredError("with a rounding_mode and floating-point numbers")
    dtype, device = floating(torch.result_type(x, y)), _device_of(x, y)
    return cast(_on(device, dtype, x) / _on(device, dtype, y), dtype)


@operator("reciprocal")
def _reciprocal(x: Any) -> Any:
    return divide(1, x)


@operator("addcmul")
def _add_product(x: Any, y: Any, z: Any, value: Any = 1) -> Any:
    if (dtype := torch.result_type(x, y * z)) is torch.bool:
        raise RuntimeError("addcmul's operands all have dtype torch.bool. Convert one to a numeric type.")
    x, y, z = _widened(dtype, x, y, z)
    return cast(x + y * z * value, dtype)


@operator("addcdiv")
def _add_quotient(x: Any, y: Any, z: Any, value: Any = 1) -> Any:
    if are_integers(y, z):
        raise RuntimeError(f"addcdiv would divide {y.dtype} by {z.dtype}. Convert one to a floating-point type.")
    dtype = torch.result_type(x, y / z)
    x, y, z = _widened(dtype, x, y, z)
    return cast(x + divide(y, z) * value, dtype)


def _function(name: str, x: Any) -> Any:
    """Return the named function of each element, computed by our kernel, in the dtype that torch would give."""
    return cast(each_element(name, single(x)), floating(x.dtype))


for _name in ("exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "sin", "cos", "erf", "tanh", "sigmoid"):
    OPERATORS[_name] = partial(_function, _name)


@operator("pow")
def _power(x: Any, y: Any) -> Any:
    if are_integers(x, y):
        return AS_USUAL
    dtype, device = torch.result_type(x, y), _device_of(x, y)
    if not isinstance(y, torch.Tensor) and y == 2:
        return (x := cast(x, dtype)) * x
    if dtype is torch.float64:
        raise UncoveredError("with float64")
    base = _on(device, dtype, x)
    if not isinstance(y, torch.Tensor):
        return cast(_power_by_number(base, y), dtype)
    power = cast(each_element("pow", base, _on(device, dtype, y)), dtype)
    return power if isinstance(x, torch.Tensor) else power.contiguous()


def _power_by_number(x: Any, y: float) -> Any:
    """Return x ** y for a float32 tensor x and a number y.

    The magnitude comes from y rounded to float32. The sign and the special cases come from y itself.
    """
    rounded = _on("cpu", torch.float32, y).item()
    if rounded == y or math.isnan(y) or (math.isfinite(rounded) and rounded % 1):
        power = each_element("pow", x, _on(x.device, x.dtype, y))
        if abs(y) == 0.5:  # torch takes these as sqrt and rsqrt, which differ from C's pow at -0 and -Inf.
            return torch.where(x > 0, power, each_element("sqrt" if y > 0 else "rsqrt", x))
        return power
    # Rounding has made an odd exponent even, a fraction whole, or a tiny exponent 0.
    size = each_element("pow", x.abs(), _on(x.device, x.dtype, rounded or math.copysign(2.0**-126, y)))
    if y % 1:
        return size.masked_fill_((x < 0) & x.isfinite(), math.nan)
    return size.copysign_(x) if y % 2 else size


@operator("silu")
def _silu(x: Any) -> Any:
    return _function("silu", check_floating(x))


@operator("relu")
def _relu(x: Any) -> Any:
    return AS_USUAL if are_integers(x) else _function("relu", x)


@operator("gelu")
def _gelu(x: Any, approximate: str = "none") -> Any:
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"approximate is {approximate!r}. Pass 'none' or 'tanh'.")
    return _function("gelu" if approximate == "none" else "gelu_tanh", check_floating(x))


@operator("leaky_relu")
def _leaky_relu(x: Any, negative_slope: float = 0.01) -> Any:
    return torch.where(x > 0, x, cast(single(check_floating(x)) * negative_slope, x.dtype))


@operator("elu")
def _elu(x: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    wide = single(check_floating(x))
    return cast(torch.where(x > 0, wide * scale, each_element("expm1", wide * input_scale) * (alpha * scale)), x.dtype)


@operator("softplus")
def _softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    scaled = single(check_floating(x)) * beta
    return torch.where(scaled > threshold, x, cast(divide(each_element("softplus", scaled), beta), x.dtype))


@operator("mish")
def _mish(x: Any) -> Any:
    return cast(x * each_element("tanh", each_element("softplus", single(check_floating(x)))), x.dtype)


@operator("hardsigmoid")
def _hardsigmoid(x: Any) -> Any:
    return cast(divide((single(check_floating(x)) + 3).clamp(0, 6), 6), x.dtype)


@operator("hardswish")
def _hardswish(x: Any) -> Any:
    return cast(x * _hardsigmoid(single(check_floating(x))), x.dtype)


@operator("glu")
def _glu(x: Any, dim: int = -1) -> Any:
    values, gates = single(check_floating(x)).unflatten(dim, (2, -1)).unbind(dim % x.dim())
    return cast(values * each_element("sigmoid", gates), x.dtype)
