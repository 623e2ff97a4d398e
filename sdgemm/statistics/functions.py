"""The public functions gram, cov and corr. They hand Dask arrays to cluster/, and all others to routines.py."""

from typing import Any, get_args

from ..arrays import any_is_dask, open_arrays
from ..calls.call import call, call_on
from ..calls.options import Options, count
from ..core.choices import Missing, Mode
from ..core.errors import check_choice
from .labels import labelled
from .routines import Covariance, GramMatrix, refuse_negative_weights


def gram(
    x: Any,
    y: Any = None,
    *,
    weights: Any = None,
    mode: Mode = "double-product",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return XᵀWY in float64. Rows are observations, and `weights` has one for each.

    A vector is one column, whose axis is dropped from the result.

    With no `y` it is XᵀWX, exactly symmetric, at half the cost. Unweighted, it has the bits of ``matmul(x.T, y)``.
    Weights are float32 or float64, and are applied in float64 as the data is read; there is then no choice of mode.
    In double-product the data may be float64. The other arguments are `sdgemm`'s.
    """
    given, options = _given(x, y, weights), Options("cd", mode, None, memory_limit, progress)
    if any_is_dask(x, y, weights):
        from . import cluster

        return cluster.gram(given, options, device)
    return labelled(call(GramMatrix(), given, options, device)[0], x, y)


def cov(
    x: Any,
    y: Any = None,
    *,
    ddof: int = 1,
    weights: Any = None,
    missing: Missing = "propagate",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the covariance of each column of `x` with each of `y` (by default, of `x`), in float64.

    The data is float32 or float64, and its rows are observations. A vector is one column, whose axis is dropped from
    the result. Sums are divided by the number of rows less `ddof`. With ``missing="pairwise"``, NaN is a missing value,
    and each pair uses the rows that have both.

    `weights` are numpy's `aweights`, and a row of weight 0 does not count, whatever it holds. A negative weight raises
    a ValueError; with device arrays, for which the call does not wait, it makes every result NaN.
    """
    return _covariance(_given(x, y, weights), count("ddof", ddof), missing, device, memory_limit, progress)


def corr(
    x: Any,
    y: Any = None,
    *,
    weights: Any = None,
    missing: Missing = "propagate",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Return Pearson's r, which is within [-1, 1], and is NaN for a constant column. The arguments are `cov`'s."""
    return _covariance(_given(x, y, weights), None, missing, device, memory_limit, progress)


def _given(x: Any, y: Any, weights: Any) -> dict[str, Any]:
    return {"x": x} | {name: array for name, array in (("y", y), ("weights", weights)) if array is not None}


def _covariance(
    given: dict[str, Any], ddof: int | None, missing: str, device: Any, memory_limit: int | None, progress: bool
) -> Any:
    """Return the covariance, or with no `ddof` the correlation."""
    check_choice("missing", missing, get_args(Missing))
    options, pairwise = Options(outputs="cd", memory_limit=memory_limit, progress=progress), missing == "pairwise"
    if any_is_dask(*given.values()):
        from . import cluster

        return cluster.covariance(given, ddof, pairwise, options, device)
    arrays = open_arrays(given, device, options.mode)
    # A result is doubtful if it may have lost digits (covariance.py). On host arrays, a first call only reports whether
    # there are any, in `marks`. Both that and `weight_findings` are None where there is nothing to report.
    routine = Covariance(ddof, pairwise, "recompute" if arrays.stream else "report")
    result, marks, weight_findings = call_on(arrays, routine, given, options, device)
    if weight_findings is not None:
        refuse_negative_weights(weight_findings.item())
    if marks is not None and marks.item():  # Some results are doubtful.
        del result  # This frees its memory for the second call.
        result = call(Covariance(ddof, pairwise, "recompute on host"), given, options, device)[0]
    return labelled(result, given["x"], given.get("y"))
