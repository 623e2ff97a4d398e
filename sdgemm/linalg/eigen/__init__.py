"""The eigenvalues and eigenvectors of a symmetric matrix. docs/reference/eigh.md has the method."""

from math import isnan
from typing import Any, NamedTuple

import numpy as np

from ...calls.call import call
from ...calls.options import Options
from ..host import check_finite, host_cpu, like, view_matrices
from ..labels import check_symmetric_labels, with_variables_of
from .routine import Eigh

_EIGH = Eigh()


class EighResult(NamedTuple):
    """The eigenvalues in ascending order, and a matrix whose columns are their eigenvectors."""

    eigenvalues: Any
    eigenvectors: Any


EighResult.__module__ = "sdgemm.linalg"  # Pickles then refer to the public name.


def eigh(a: Any, *, device: Any = None, progress: bool = False) -> EighResult:
    """Return the eigenvalues and eigenvectors of a real symmetric matrix, with the same bits on every machine.

    The backward error is a small multiple of float64's precision times the norm of `a`, as LAPACK's is. The vectors
    are orthonormal to that precision too, even where eigenvalues are repeated or clustered.

    Args:
        a: An (n, n) matrix of float64, float32 or a narrower type, of any kind that `matmul` takes but Dask's. Only
            its lower triangle is used.
        device: As for `matmul`. The work is done on the host's CPU even if this names a GPU.
        progress: Whether to show a progress bar on stderr.

    Returns:
        ``EighResult(eigenvalues, eigenvectors)``, as float64 arrays of `a`'s kind and in its place. The eigenvalues
        have shape (n,) and ascend. Column i of the (n, n) eigenvectors belongs to eigenvalue i. It has length 1, and
        its element of largest magnitude is positive: the first such, if there is a tie. With pandas or xarray data, the
        eigenvectors' rows have the labels of a's columns, and the eigenvalues are a numpy array.

    Raises:
        numpy.linalg.LinAlgError: An iteration does not converge, which no known matrix causes.
        ValueError: `a` is not square, has NaN or Inf in its lower triangle, or has its labels in two orders.
        TypeError: `a` is complex, or a Dask array.

    >>> values, vectors = eigh([[2, 0], [0, 1]])
    >>> values.tolist(), vectors.tolist()
    ([1.0, 2.0], [[0.0, 1.0], [1.0, 0.0]])
    """
    matrix = a if type(a) is np.ndarray else view_matrices({"a": a}, device)[0]
    check_symmetric_labels(a)
    values, vectors = call(_EIGH, {"a": matrix}, Options(progress=progress), host_cpu(device))
    if len(values) and isnan(values[0]):
        check_finite("a", np.tril(view_matrices({"a": matrix}, device)[0]))
        raise np.linalg.LinAlgError("The eigenvalues of a did not converge. Please report this, with the matrix.")
    return EighResult(like(values, a, device), with_variables_of(a, like(vectors, a, device)))
