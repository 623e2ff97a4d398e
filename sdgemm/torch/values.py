"""Computes the values of the torch operator. In every mode, its derivatives may pass it float64 factors."""

from typing import Any

import torch

from ..core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT
from ..core.choices import Mode
from ..gemm.functions import matmul

_PARTS = 3  # It takes three float32 numbers to hold the 53 bits of a float64.


def product(a: Any, b: Any, dtype: Any, mode: Mode) -> Any:
    """Return a @ b in the given mode, or in double-product if a factor is float64.

    The exception is correctly-rounded with one float64 factor, which is split into float32 parts to keep its accuracy.
    """
    a, b = a.detach(), b.detach()
    wide = [x.dtype == torch.float64 for x in (a, b)]
    if mode == CORRECTLY_ROUNDED and sum(wide) == 1 and a.shape[-1]:
        return (_despite_cancellation(a, b) if wide[0] else _despite_cancellation(b.mT, a.mT).mT).to(dtype).contiguous()
    return matmul(a, b, dtype=dtype, mode=DOUBLE_PRODUCT if any(wide) else mode)


def _despite_cancellation(wide: Any, narrow: Any) -> Any:
    """Return wide @ narrow, as one correctly-rounded sum over the float32 parts of `wide`.

    Each row is first scaled to the top of float32's range. Its parts then hold every element down to 2⁻²²² of its
    largest. What they leave goes through double-product, and so do sums with Inf or NaN.
    """
    shift = (127 - torch.frexp(wide.abs().amax(-1, keepdim=True)).exponent).clamp(-1022, 1022).long()
    up, down = (((1023 + exponent) << 52).view(torch.float64) for exponent in (shift, -shift))
    parts, rest = [], wide
    for _ in range(_PARTS):
        parts.append((rest * up).float())
        rest = rest - parts[-1] * down
    exact = matmul(torch.cat(parts, -1), torch.cat([narrow] * _PARTS, -2), mode=CORRECTLY_ROUNDED)
    sums = exact * down + matmul(rest, narrow)
    return torch.where(sums.isfinite(), sums, matmul(wide, narrow))
