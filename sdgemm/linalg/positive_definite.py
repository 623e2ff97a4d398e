"""The Cholesky factorisation, by halves of the columns, so that nearly all its work is in products."""

from __future__ import annotations  # so that help() shows the names of types, and not their expansions

from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from ..blas.solves import solve_in_place
from ..calls.call import call
from ..calls.options import Options
from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, part, transposed
from ..core.arithmetic import DOUBLE_PRODUCT, SOLVE_ROWS, round_up
from ..core.array_types import (
    AnyArray,
    ArrayT,
    DeviceLike,
    Float64Array,
    LibraryArray,
    RealArray,
    Table,
)
from ..core.triangle import LOWER, UPPER
from ..gemm.forms import BEFORE, Factor
from ..gemm.operation import multiply
from ..statistics.labels import columns_of
from .host import Doubles, check_finite, host_cpu, like, view_matrices
from .kernels import CHOLESKY_BLOCK
from .labels import check_symmetric_labels, column_name, with_axes_of


@overload
def cholesky(
    a: RealArray, *, upper: bool = False, device: DeviceLike | None = None, progress: bool = False
) -> Float64Array: ...
@overload
def cholesky(a: Table, *, upper: bool = False, device: DeviceLike | None = None, progress: bool = False) -> Any: ...
@overload
def cholesky(
    a: LibraryArray[ArrayT], *, upper: bool = False, device: DeviceLike | None = None, progress: bool = False
) -> ArrayT: ...
def cholesky(a: AnyArray, *, upper: bool = False, device: DeviceLike | None = None, progress: bool = False) -> Any:
    """Return the Cholesky factor of a symmetric positive definite matrix, with the same bits on every machine.

    Parameters
    ----------
    a : array of shape (n, n)
        A real matrix. It may be of float64 or a narrower type, and of any kind that `sdgemm.matmul` takes but Dask's.
        As in numpy, only its lower triangle is read, or with `upper` its upper one.
    upper : bool, default False
        Whether to return U, for which `U.T @ U = a`, instead of L, for which `L @ L.T = a`.
    device : str, Device, or pyopencl device or queue, optional
        As in `sdgemm.matmul`, but the work always runs on the host's CPU, so only a choice among CPUs has any effect.
        An array on a GPU is copied to the host, and the results are copied back.
    progress : bool, default False
        Whether to show a progress bar on stderr.

    Returns
    -------
    array of shape (n, n)
        The factor in float64, of the same kind as `a` and on its device. Its other triangle is 0. pandas and xarray
        data keeps its labels, and lists, other tables and stores give a numpy array.

    Raises
    ------
    numpy.linalg.LinAlgError
        `a` is not positive definite to working precision. The message names the column.
    ValueError
        `a` is not square, has NaN or Inf in the triangle that is read, or has its labels in two orders.
    TypeError
        `a` is complex, or a Dask array.

    Examples
    --------
    >>> import sdgemm
    >>> sdgemm.linalg.cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    (matrix,) = view_matrices({"a": a}, device)
    check_symmetric_labels(a)
    factor = unchecked_factor(matrix, bool(upper), host_cpu(device), progress)
    # Any NaN or Inf that was read reaches the diagonal. No root is subnormal, so flushing cannot affect this test.
    roots = factor.diagonal()
    if not (are_sound := (roots > 0) & (roots < np.inf)).all():
        check_finite("a", np.triu(matrix) if upper else np.tril(matrix))
        column = column_name(int(are_sound.argmin()), columns_of(a).labels)
        raise np.linalg.LinAlgError(
            f"a is not positive definite: the pivot of {column} is not positive. Drop that row and "
            "column if they depend on earlier ones, or add a small multiple of the identity to a."
        )
    return with_axes_of(a, like(factor, a, device))


def unchecked_factor(matrix: Doubles, upper: bool, cpu: Any, progress: bool = False) -> Doubles:
    """Return the Cholesky factor of a numpy matrix. If there is none, some element of the diagonal is 0 or NaN."""
    factor: Doubles = call(_Cholesky(upper), {"a": matrix}, Options(progress=progress), cpu)[0]
    return factor


@dataclass(frozen=True)
class _Cholesky(Routine):
    upper: bool
    activity = "Factorising"

    def record(self, recorder: Recorder) -> list[View]:
        matrix, triangle = recorder.views["a"], UPPER if self.upper else LOWER
        factor = recorder.new(matrix.shape, "float64")
        recorder.convert(matrix, factor, triangle)
        recorder.fill(factor, 0.0, triangle.complement())
        _factorise(recorder, transposed(factor) if self.upper else factor)
        return [factor]


def _factorise(recorder: Recorder, panel: View) -> None:
    """Record the factorisation in place of some columns, from their diagonal down."""
    rows, width = panel.shape
    if width <= SOLVE_ROWS:
        block = part(panel, slice(width))
        recorder.launch(CHOLESKY_BLOCK, block=block)
        if rows > width:
            solve_in_place(recorder, Factor(block, form=BEFORE), transposed(part(panel, slice(width, None))), None)
        return
    middle = round_up(width // 2, SOLVE_ROWS)
    left, right = slice(middle), slice(middle, None)
    _factorise(recorder, part(panel, slice(None), left))
    factors = Factor(part(panel, right, left)), Factor(transposed(part(panel, slice(middle, width), left)))
    multiply(recorder, *factors, part(panel, right, right), mode=DOUBLE_PRODUCT, scalars=(-1.0, 1.0), triangle=LOWER)
    _factorise(recorder, part(panel, right, right))
