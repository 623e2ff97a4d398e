"""Sums, means, Gram matrices, covariances and correlations: of whole arrays, or of rows that come in pieces.

functions.py                        gram, cov and corr
routines.py                         the checks of their arguments
covariance.py                       the method of cov and corr, for one machine and for a cluster
row_sums.py, recomputation.py       that method's operations, on one machine
running_gram.py                     the accumulator Gram
moments.py, exact_moments.py        the accumulator Moments, and its routines
sums.py, named_axes.py              sum and mean, and their labels
sum_routines.py, summation.py       the checks of their arguments, and their operations
cluster/                            the Dask graphs
"""

from .functions import corr, cov, gram
from .moments import Moments
from .running_gram import Gram
from .sums import mean, sum

__all__ = ["Gram", "Moments", "corr", "cov", "gram", "mean", "sum"]
