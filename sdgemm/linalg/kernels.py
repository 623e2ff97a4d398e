"""The kernels of the factorisations and solvers, other than their products (kernels/linalg)."""

from .lstsq_kernels import ADD_DIGITS, CUT_SLICES

KERNELS = (ADD_DIGITS, CUT_SLICES)
from .factor_kernels import FACTOR_KERNELS

KERNELS = (*FACTOR_KERNELS,)
