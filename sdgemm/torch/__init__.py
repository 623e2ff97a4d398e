"""sdgemm inside torch: `matmul`, an operator for autograd and the compilers, and `reproducible`, for whole models."""

from .operator import matmul
from .reproducing import reproducible

__all__ = ["matmul", "reproducible"]
