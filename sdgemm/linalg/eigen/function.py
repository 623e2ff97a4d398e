"""The public function `eigh`, and its result."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from math import isnan
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np

from ...calls.call import call
from ...calls.options import Options
from ...core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float64Array,
    LibraryArray,
    RealArray,
    Table,
)
from ..host import check_finite, host_cpu, like, view_matrices
from ..labels import check_symmetric_labels, with_variables_of
from .routine import Eigh

_EIGH = Eigh()
_Values_co = TypeVar("_Values_co", covariant=True)
_Vectors_co = TypeVar("_Vectors_co", covariant=True)


class EighResult(NamedTuple, Generic[_Values_co, _Vectors_co]):
    """The eigenvalues and eigenvectors that `eigh` returns, as a named tuple.

    To a type checker it is generic in the types of both.

    Attributes
    ----------
    eigenvalues : array of shape (n,)
        The eigenvalues in ascending order, in float64. One that is beyond float64's range is Inf.
    eigenvectors : array of shape (n, n)
        A float64 matrix whose column i belongs to eigenvalue i. Each column has length 1, and its element of largest
        magnitude is positive: the first such, if there is a tie.

    Examples
    --------
    >>> import sdgemm
    >>> result = sdgemm.linalg.eigh([[2, 0], [0, 1]])
    >>> result.eigenvalues.tolist(), result.eigenvectors[:, 0].tolist()
    ([1.0, 2.0], [0.0, 1.0])
    """

    eigenvalues: _Values_co
    eigenvectors: _Vectors_co


EighResult.__module__ = "sdgemm.linalg"  # Pickles then refer to the public name.


@overload
def eigh(
    a: RealArray, *, device: DeviceLike | None = None, progress: bool = False
) -> EighResult[Float64Array, Float64Array]: ...
@overload
def eigh(a: Table, *, device: DeviceLike | None = None, progress: bool = False) -> EighResult[Float64Array, Any]: ...
@overload
def eigh(
    a: LibraryArray[ArrayT], *, device: DeviceLike | None = None, progress: bool = False
) -> EighResult[ArrayT, ArrayT]: ...
def eigh(a: AnyArray, *, device: DeviceLike | None = None, progress: bool = False) -> EighResult[Any, Any]:
    """Return the eigenvalues and eigenvectors of a real symmetric matrix, with the same bits on every machine.

    The backward error is a small multiple of float64's precision times the norm of `a`, as LAPACK's is, so an
    eigenvalue that is far smaller than the largest has fewer correct digits. The vectors are orthonormal to that
    precision too, even where eigenvalues are repeated or clustered.

    Parameters
    ----------
    a : array of shape (n, n)
        A real matrix. It may be of float64 or a narrower type, and of any kind that `sdgemm.matmul` takes but Dask's.
        As in numpy, only its lower triangle is used.
    device : str, Device, or pyopencl device or queue, optional
        As in `sdgemm.matmul`, but the work always runs on the host's CPU, so only a choice among CPUs has any effect.
        An array on a GPU is copied to the host, and the results are copied back.
    progress : bool, default False
        Whether to show a progress bar on stderr.

    Returns
    -------
    EighResult
        The ascending `eigenvalues`, of shape (n,), and the `eigenvectors`, as the columns of an (n, n) matrix. They are
        float64, of the same kind as `a` and on its device. Lists, tables and stores give numpy arrays, except that with
        pandas or xarray data the eigenvectors' rows have the labels of the columns of `a`.

    Raises
    ------
    ValueError
        `a` is not square, has NaN or Inf in its lower triangle, or has its labels in two orders.
    TypeError
        `a` is complex, or a Dask array.
    numpy.linalg.LinAlgError
        An iteration does not converge, which no known matrix causes.

    Examples
    --------
    The last eigenvector of a covariance matrix is the first principal axis. Its sign is the same on every machine.

    >>> import sdgemm
    >>> variances, axes = sdgemm.linalg.eigh(sdgemm.cov([[1, 2], [2, 1], [3, 4], [4, 3]]))
    >>> variances
    array([0.66666667, 2.66666667])
    >>> axes[:, -1]
    array([0.70710678, 0.70710678])
    """
    matrix = a if type(a) is np.ndarray else view_matrices({"a": a}, device)[0]
    check_symmetric_labels(a)
    values, vectors = call(_EIGH, {"a": matrix}, Options(progress=progress), host_cpu(device))
    if len(values) and isnan(values[0]):
        check_finite("a", np.tril(view_matrices({"a": matrix}, device)[0]))
        raise np.linalg.LinAlgError("The eigenvalues of a did not converge. Please report this, with the matrix.")
    return EighResult(like(values, a, device), with_variables_of(a, like(vectors, a, device)))
