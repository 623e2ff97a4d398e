"""Ten BLAS routines with float64 sums. Each returns a `Result`, which holds CD in float64 and its float32 rounding C.

The operands are float32 or complex64, or of a type that those hold. In double-product, and in the solves, they may
also be float64 or complex128. They may be any arrays that `sdgemm.sdgemm` takes, except Dask's, and the results are of
the same kind and on the same device. Lists, tables and stores give numpy arrays. Unlike in BLAS, an operand is never
overwritten, unless you also pass it as an output.
"""

from .general import gemm, gemv
from .symmetric import symm, symv, syr2k, syrk
from .triangular import trmm, trmv, trsm, trsv

__all__ = ["gemm", "gemv", "symm", "symv", "syr2k", "syrk", "trmm", "trmv", "trsm", "trsv"]
