"""The library's arithmetic, restated in plain numpy. The tests hold every kernel to it, bit for bit.

These functions are slow, and the library never answers a call through them. They take numpy arrays and nested lists,
and check few of their arguments, so give them only inputs that the library's own function accepts.
"""

from .contractions import einsum, tensordot
from .distances import sqdist
from .eigen import eigh
from .factorisations import cholesky
from .least_squares import lstsq
from .products import int8_gemm, sdgemm
from .solves import trsm, trsv
from .square_systems import solve
from .statistics import corr, cov, gram
from .sums import mean
from .sums import sum as sum

__all__ = [
    "cholesky",
    "corr",
    "cov",
    "eigh",
    "einsum",
    "gram",
    "int8_gemm",
    "lstsq",
    "mean",
    "sdgemm",
    "solve",
    "sqdist",
    "tensordot",
    "trsm",
    "trsv",
]
