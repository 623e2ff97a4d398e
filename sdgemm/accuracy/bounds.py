"""Computes the bounds on a product's error. docs/internals/error-bounds.md derives them in the same names."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.rule import as_array
from ..core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, GROUP, SEGMENT, ceil_div, sums_per_level
from ..core.array_types import DeviceLike, Float64Array, RealArray, RealNumber
from ..core.choices import Mode
from ..gemm.functions import explain, matmul
from ..runtime.native.library import standard_arithmetic
from .modes import MODE_FACTS

Doubles = NDArray[np.float64]

UNIT_64, UNIT_32 = 2.0**-53, 2.0**-24  # the most that one rounding loses, relative to the value
UNDERFLOW_32 = 2.0**-150  # the most that one rounding to a subnormal float loses
# This is twice the most that one rounding to a subnormal double loses. It is made from its bits, since a power would
# come to 0 if the importing thread flushes subnormals.
_SMALLEST_64 = float(np.uint64(1).view(np.float64))
_LARGEST_32 = float(np.finfo(np.float32).max)
_MARGIN = 1 + 2.0**-39  # This covers the rounding of Σ|a||b|, below 2^-40, and of the few operations on it.


@standard_arithmetic()
def error_bound(
    a: RealArray,
    b: RealArray,
    alpha: RealNumber = 1.0,
    beta: RealNumber = 0.0,
    cd: Float64Array | None = None,
    *,
    mode: Mode = "double-product",
    device: DeviceLike | None = None,
) -> Float64Array:
    """Return the most that each element of `sdgemm(a, b, alpha, beta, cd, mode=mode).cd` can be off by.

    The bound is proved, allows for underflow, and holds on every device. It costs one product, and a copy of `a` and of
    `b`.

    Parameters
    ----------
    a : ndarray or nested list of shape (..., m, k)
        The left operand, as `sdgemm` takes it in this mode. It must be real.
    b : ndarray or nested list of shape (..., k, n)
        The right operand, likewise. Its leading dimensions broadcast against those of `a`.
    alpha : float, default 1.0
        The factor of the product.
    beta : float, default 0.0
        The factor of `cd`.
    cd : float64 ndarray of shape (..., m, n), optional
        The values of CD before the call, which are needed unless `beta` is 0. They are only read.
    mode : {"double-product", "float-product", "float-block", "correctly-rounded"}, default "double-product"
        The arithmetic whose error is bounded. The default is `matmul`'s, and not `sdgemm`'s.
    device : str, Device, or pyopencl device or queue, optional
        Where to compute: "cpu", "gpu", or one of `sdgemm.devices()` or its `id`. The default is where the arrays are,
        else the device that `SDGEMM_DEVICE` names, else the one that should be fastest.

    Returns
    -------
    ndarray of shape (..., m, n)
        The bound on each element's absolute error, in float64. It is inf where an input that is read is not finite, or
        where something may overflow. Rounding to C adds at most `2**-24 * abs(cd) + 2**-150`.

    Raises
    ------
    TypeError
        An argument is complex or is not a numpy array, or an operand has a type that the mode does not take.
    ValueError
        The shapes do not fit, the mode is unknown, `beta` needs a `cd` that is missing, or a list holds a number that
        would be rounded.
    DeviceError
        There is no usable device, or it fails.

    Examples
    --------
    The bound is relative to the sum of the terms' magnitudes, so it warns of cancellation. The exact result here is 1,
    and double-product gives 0.

    >>> import sdgemm
    >>> a, b = [[2**60, 1, -(2**60)]], [[1], [1], [1]]
    >>> sdgemm.matmul(a, b).item()
    0.0
    >>> round(sdgemm.accuracy.error_bound(a, b).item())
    512
    """
    for name, value in (("a", a), ("b", b), ("cd", cd)):
        if not isinstance(value, np.ndarray | list | tuple | None):
            raise TypeError(f"{name} is a {type(value).__name__}, and error_bound takes numpy arrays. Convert it.")
    # This checks the arguments as the call itself would.
    explain(a, b, alpha, beta, cd, outputs="c", mode=mode, device=device)
    x, y = _values("a", a, mode), _values("b", b, mode)
    with np.errstate(all="ignore"):
        kept = None if beta == 0 else abs(float(beta)) * np.abs(np.asarray(cd, np.float64))
        if alpha == 0 or x.shape[-1] == 0:
            nothing = np.zeros((*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1]))
            return _after_epilogue(nothing, nothing, 1.0, kept)
        magnitude = magnitudes(x, y, device)
        if np.float64 in (x.dtype, y.dtype):
            error = _fused_bound(x.shape[-1], magnitude)
        else:
            error = sum_bound(mode, x.shape[-1], magnitude, largest_products(x, y))
        return _after_epilogue(error, magnitude, abs(float(alpha)), kept)


def _values(name: str, operand: RealArray, mode: str) -> NDArray[Any]:
    """Return the operand as the product reads it, in float32 or float64."""
    values = as_array(name, operand, mode)
    if np.iscomplexobj(values):
        raise TypeError(f"{name} is complex, and error_bound covers real products. Pass real operands.")
    return np.asarray(values, np.float64 if values.dtype.name == "float64" else np.float32)


def magnitudes(a: NDArray[Any], b: NDArray[Any], device: Any) -> Doubles:
    """Return Σ|a||b|, the sum of the magnitudes of its products, for each element of a @ b."""
    result: Doubles = matmul(np.abs(a), np.abs(b), mode=DOUBLE_PRODUCT, device=device)
    return result


def largest_products(a: NDArray[np.float32], b: NDArray[np.float32]) -> Doubles:
    """Return for each element of a @ b a number that none of its products exceeds in magnitude."""
    rows, columns = np.abs(a).max(-1, keepdims=True), np.abs(b).max(-2, keepdims=True)
    result: Doubles = rows.astype(np.float64) * columns
    return result


def sum_bound(mode: str, k: int, magnitude: Doubles, largest_product: Doubles) -> Doubles:
    """Return the bound on the error of a mode's sum of k products, which is CD where alpha = 1 and beta = 0."""
    if mode == CORRECTLY_ROUNDED:
        return rounding_bound(k, 0, int(k > 1), magnitude, largest_product)
    run = min(k, MODE_FACTS[mode].float_run)
    depth = ceil_div(min(k, SEGMENT), max(1, run)) - 1 + _tree_depth(k)
    return rounding_bound(k, run, depth, magnitude, largest_product)


def _tree_depth(k: int) -> int:
    """Return the most additions that a segment's sum passes through as the segments are joined."""
    return sum(min(count, GROUP) - 1 for count in sums_per_level(k))


def _fused_bound(k: int, magnitude: Doubles) -> Doubles:
    """Return the bound on the error of a sum with a float64 operand, whose terms join by fused multiply-adds.

    A segment's first term is then rounded too, and any term can underflow.

    `magnitude` was summed in the same order, and rounding is monotonic, so it overflows if the sum can.
    """
    bound = _gamma(min(k, SEGMENT) + _tree_depth(k), UNIT_64) * magnitude * _MARGIN + (k + 2) * _SMALLEST_64
    return np.where(np.isfinite(bound), bound, np.inf)


def rounding_bound(k: int, run: int, depth: int, magnitude: Doubles, largest_product: Doubles) -> Doubles:
    """Return the bound on a sum whose products each take at most `run` roundings in float, then `depth` in double."""
    with np.errstate(invalid="ignore"):
        terms = np.zeros_like(magnitude)
        if run:
            growth = _gamma(run, UNIT_32)
            terms = growth * magnitude + (1 + growth) * np.minimum(magnitude, k * UNDERFLOW_32)
            peak = np.minimum(magnitude, run * largest_product) * (1 + growth) * _MARGIN
            terms = np.where(peak <= _LARGEST_32, terms, np.inf)
        bound = (terms + _gamma(depth, UNIT_64) * (magnitude + terms)) * _MARGIN
    return np.where(np.isfinite(bound), bound, np.inf)


def narrowed_bound(bound: Doubles, exact: Doubles) -> Doubles:
    """Return the bound on the error of C, from the bound on CD and the exact result rounded to float64."""
    size = (np.abs(exact) + bound) * _MARGIN
    return np.where(size <= _LARGEST_32, (bound + UNIT_32 * size + UNDERFLOW_32) * _MARGIN, np.inf)


def _after_epilogue(error: Doubles, magnitude: Doubles, scale: float, kept: Doubles | None) -> Doubles:
    """Return the bound on alpha * sum + beta * CD, from the bound `error` on the sum.

    `scale` is |alpha|, and `kept` is |beta * CD|, or None if beta is 0.
    """
    if scale == 1 and kept is None:
        return error
    size = scale * (magnitude + error)
    bound = scale * error + (scale != 1) * UNIT_64 * size
    if kept is not None:
        bound = bound + UNIT_64 * kept + UNIT_64 * (1 + UNIT_64) * (size + kept)
        size = size + kept
    underflows = 8 * _SMALLEST_64  # 16 roundings to a subnormal double: the epilogue's two, and the bound's own
    return np.where(np.isfinite(size * _MARGIN), bound * _MARGIN + underflows, np.inf)


def _gamma(roundings: int, unit: float) -> float:
    """Return Higham's gamma, a bound on (1 + unit) ** roundings - 1."""
    lost = roundings * unit
    return lost / (1 - lost) if lost < 1 else np.inf
