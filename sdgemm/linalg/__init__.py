"""Factorisations and solvers whose results have the same bits on every device. docs/linalg.md has their methods."""

from .eigen import EighResult, eigh

__all__ = ["EighResult", "LeastSquares", "eigh", "lstsq"]
from .least_squares import LeastSquares, lstsq
