"""Factorisations and solvers whose results have the same bits on every device. See docs/reference/linalg.md."""

from .eigen.function import EighResult, eigh
from .least_squares.function import LeastSquares, lstsq
from .positive_definite import cholesky
from .square_systems import solve

__all__ = ["EighResult", "LeastSquares", "cholesky", "eigh", "lstsq", "solve"]
