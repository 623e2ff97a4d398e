"""The Cholesky factorisation, by halves of the columns, so that nearly all its work is in products."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blas.solves import solve_in_place
from ..calls.call import call
from ..calls.options import Options
from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, part, transposed
from ..core.arithmetic import DOUBLE_PRODUCT, SOLVE_ROWS, round_up
from ..core.triangle import LOWER, UPPER
from ..gemm.forms import BEFORE, Factor
from ..gemm.operation import multiply
from ..statistics.labels import columns_of
from .host import Doubles, check_finite, host_cpu, like, view_matrices
from .kernels import CHOLESKY_BLOCK
from .labels import check_symmetric_labels, column_name, with_axes_of


def cholesky(a: Any, *, upper: bool = False, device: Any = None, progress: bool = False) -> Any:
    """Return the Cholesky factor of a symmetric positive definite matrix, with the same bits on every device.

    Args:
        a: A real matrix of shape (n, n). As in numpy, only its lower triangle is read, or with `upper` its upper one.
        upper: Whether to return U, for which Uᵀ U = a, and not L, for which L Lᵀ = a.
        device: As for `matmul`. The factorisation itself always runs on the host's CPU.
        progress: Whether to show a progress bar on stderr.

    Returns:
        A float64 array of shape (n, n), of a's kind and in its place. Its other triangle is 0. It keeps pandas' and
        xarray's labels.

    Raises:
        numpy.linalg.LinAlgError: `a` is not positive definite to working precision.
        ValueError: `a` is not square, has NaN or Inf in the triangle that is read, or has its labels in two orders.
        TypeError: `a` is complex, or a Dask array.

    >>> cholesky([[4, 2], [2, 10]])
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
