"""Finds an inverse Cholesky factor of an exact Gram matrix, which may be far too ill-conditioned for float64.

For a Gram matrix G with a diagonal near 1, it is an upper triangular X for which XᵀGX is near the identity. A float64
factorisation gives one if G is well-conditioned. If not, a shifted factorisation gives an X that takes some 2⁴⁵ from
the condition number, and the same is done again to XᵀGX, which is computed exactly.
"""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from ...blas import trsm
from ..host import Doubles
from ..positive_definite import unchecked_factor
from .digits import Digits, host_product

MOST_GROWTH = 2.0**44  # in the norm of a column of X, beyond which a's column counts as dependent
_ROUNDS = 8
_GRID_BITS = 32  # X is rounded to this many binary places, so that it has few digits.
_LEAST_ROOT = 2.0**-26  # of a pivot, below which it is lost in the rounding errors


class DependentColumnError(Exception):
    """Says that a column is a combination of the earlier ones, to working precision. Its argument is the index."""


def squared_norms(matrix: Doubles) -> Doubles:
    """Return the sum of the squares of each column."""
    return host_product(np.ones(len(matrix)), matrix * matrix)


def inverse_factor(gram: Digits, scales: NDArray[np.int32]) -> Doubles:
    """Return X for the matrix gram[i, j] / 2 ** (scales[i] + scales[j]), or raise a DependentColumnError."""
    size, matrix, factor = len(scales), gram.doubles(-scales[:, None] - scales), None
    for _ in range(_ROUNDS):
        if not (diagonal := matrix.diagonal()).all():
            raise DependentColumnError(int(diagonal.argmin()))
        lengths = np.sqrt(diagonal)
        matrix = matrix / lengths[:, None] / lengths
        step = _inverse_cholesky(matrix, 0.0)
        # The step's error is about 2⁻⁵³ √size times its squared norm, which is at most size times its worst column's.
        is_accurate = step is not None and squared_norms(step).max() * size * sqrt(size) < 2.0**46
        shift = size * 2.0**-50
        while not is_accurate and (step := _inverse_cholesky(matrix, shift)) is None:
            shift *= 16
        assert step is not None
        step /= lengths[:, None]
        if factor is None and is_accurate:
            return step
        whole_numbers = np.rint((step if factor is None else host_product(factor, step)) * 2.0**_GRID_BITS)
        factor = whole_numbers / 2.0**_GRID_BITS
        if (has_grown := squared_norms(factor) > MOST_GROWTH**2).any():
            raise DependentColumnError(int(has_grown.argmax()))
        exact = Digits.of(whole_numbers, -scales - _GRID_BITS)
        matrix = (exact.transposed() @ (gram @ exact)).doubles()
        if squared_norms((matrix - np.eye(size)).reshape(-1, 1))[0] < 1 / 64:
            return factor
    assert factor is not None
    raise DependentColumnError(int(squared_norms(factor).argmax()))


def _inverse_cholesky(matrix: Doubles, shift: float) -> Doubles | None:
    """Return R⁻¹, where RᵀR = matrix + shift * I, or None if a pivot is lost in the rounding errors."""
    identity = np.eye(len(matrix))
    upper = unchecked_factor(matrix + shift * identity, upper=True, cpu="cpu")
    if not (upper.diagonal() > _LEAST_ROOT).all():
        return None
    inverse: Doubles = trsm(upper, identity, outputs="cd", device="cpu").cd
    return inverse
