"""Gram matrices, covariances and correlations."""

from typing import Any

from ...core.arithmetic import DOUBLE_PRODUCT
from ...core.layout import OPERAND_TYPES, row_major
from ..recorder import Recorder
from ..views import View, as_columns, checked_shape, part, restrided
from .covariance import Columns, statistic
from .row_sums import Doubts, RowSums


def gram(recorder: Recorder) -> tuple[View]:
    data, weights = observations(recorder)
    right = Columns(data[1]) if len(data) > 1 else None
    result, matrix = _new_result(recorder, data)
    RowSums(recorder, data, weights).products_into(matrix, Columns(data[0]), right)
    return (result,)


def covariance(
    recorder: Recorder, ddof: int | None, pairwise: bool, doubts: Doubts
) -> tuple[View, View | None, View | None]:
    """Record the covariance, or with no `ddof` the correlation.

    With doubts="report", the host also gets `RowSums.marks` and `RowSums.negative_weights`, where there are any.
    """
    data, weights = observations(recorder)
    rows = data[0].layout.shape[0]
    if ddof is None and not rows:
        raise ValueError("x has no rows, so its columns have no correlation. Pass some rows.")
    if ddof is not None and ddof >= rows:
        raise ValueError(f"x has {rows} rows and ddof is {ddof}, which leaves nothing to divide by. Pass more rows.")
    result, matrix = _new_result(recorder, data)
    sums = RowSums(recorder, data, weights, matrix, doubts)
    statistic(sums, data, ddof, pairwise)
    return result, sums.marks, sums.negative_weights if doubts == "report" else None


def refuse_negative_weights(total: float) -> None:
    """Raise a ValueError if `total`, the sum of the negative weights, shows that there are any."""
    if total < 0:
        raise ValueError(
            f"weights has negative values, which add up to {total:g}. Pass weights of 0 or more. A weight of 0 leaves "
            "its row out."
        )


def _new_result(recorder: Recorder, data: list[View]) -> tuple[View, View]:
    """Return a new result, which has no axis for an argument that is a vector, and a view of it as a matrix."""
    given = [view for name, view in recorder.views.items() if name != "weights"]
    result = recorder.new((*given[0].layout.shape[1:], *given[-1].layout.shape[1:]), "float64")
    shape = data[0].layout.shape[1], data[-1].layout.shape[1]
    return result, restrided(result, shape, row_major("float64", shape).strides)


def shape_and_kind(recorder: Recorder) -> tuple[Any, ...]:
    """Check the rows and their weights, and return the rows' shape and an empty array of their kind."""
    observations(recorder)
    return recorder.views["rows"].layout.shape, recorder.new((0,), "float32")


def gram_of_rows(recorder: Recorder, start: int, stop: int) -> tuple[View]:
    """For the host."""
    (whole,), weights = observations(recorder)
    data = part(whole, slice(start, stop))
    result = recorder.temporary((data.layout.shape[1],) * 2, "float64", counted=False)
    sums = RowSums(recorder, [data], weights and part(weights, slice(start, stop)))
    return (sums.products_into(result, Columns(data), None),)


def copy_of_rows(recorder: Recorder, start: int, stop: int) -> tuple[View, View | None]:
    """For the host: the rows as float32 unless they are float64, and their weights as float64."""
    (data,), weights = observations(recorder)
    dtype = "float64" if data.layout.dtype == "float64" else "float32"
    rows = recorder.temporary((stop - start, data.layout.shape[1]), dtype, counted=False)
    recorder.convert(part(data, slice(start, stop)), rows)
    kept = weights and recorder.temporary((stop - start,), "float64", counted=False)
    if weights and kept:
        recorder.convert(as_columns(part(weights, slice(start, stop)), 1), as_columns(kept, 1))
    return rows, kept


def observations(recorder: Recorder) -> tuple[list[View], View | None]:
    """Check and return the call's one or two matrices, whose rows are observations, and their weights."""
    data = {name: as_matrix(name, view) for name, view in recorder.views.items() if name != "weights"}
    rows, *others = (checked_shape(*named, 2, real=True, mode=recorder.options.mode)[0] for named in data.items())
    if others and others != [rows]:
        raise ValueError(f"x has {rows} rows and y has {others[0]}. Pass one row of each for every observation.")
    if weights := recorder.views.get("weights"):
        dtype, shape, *_ = weights.layout
        if dtype != "float64" and (dtype not in OPERAND_TYPES or dtype == "complex64"):
            raise TypeError(f"weights has dtype {dtype}. Pass float32 or float64, such as weights.astype(float).")
        if shape != (rows,):
            raise ValueError(f"weights has shape {shape}. Pass one for each of the {rows} rows.")
        if (mode := recorder.options.mode) != DOUBLE_PRODUCT:
            raise ValueError(
                f"mode is {mode!r}, but weights are applied in float64, which has no modes. Leave mode out."
            )
    return list(data.values()), weights


def as_matrix(name: str, view: View) -> View:
    """Return a matrix as it is, and a vector as one column."""
    if len(view.layout.shape) not in (1, 2):
        raise ValueError(f"{name} has shape {view.layout.shape}. Pass a matrix, or a vector for one column.")
    return as_columns(view, 1) if len(view.layout.shape) == 1 else view
