"""The routines of gram, cov and corr, and those through which Gram takes its rows. They check the arguments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations

from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, as_columns, checked_shape, part, restrided
from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.layout import OPERAND_TYPES, Axis, row_major
from .covariance import Columns, can_have_doubts, statistic
from .row_sums import Doubts, RowSums, mirror


class _OverRows(Routine):
    """A routine whose arguments each have one row for every observation."""

    def paired_axes(self, dimensions: Mapping[str, int]) -> Iterable[tuple[Axis, Axis]]:
        return combinations(((name, -count) for name, count in dimensions.items()), 2)


@dataclass(frozen=True)
class GramMatrix(_OverRows):
    """Gives xᵀ W y, or with no `y`, xᵀ W x."""

    def record(self, recorder: Recorder) -> tuple[View]:
        data, weights = observations(recorder)
        right = Columns(data[1]) if len(data) > 1 else None
        result, matrix = _new_result(recorder, data)
        RowSums(recorder, data, weights).products_into(matrix, Columns(data[0]), right)
        return (result,)


@dataclass(frozen=True)
class Covariance(_OverRows):
    """Gives the covariance, or with no `ddof` the correlation.

    With doubts="report", it also gives `RowSums.marks` and `RowSums.weight_findings`, where there are any.
    """

    ddof: int | None
    pairwise: bool
    doubts: Doubts

    def record(self, recorder: Recorder) -> tuple[View, View | None, View | None]:
        data, weights = observations(recorder)
        rows, ddof = data[0].shape[0], self.ddof
        if ddof is None and not rows:
            raise ValueError("x has no rows, so its columns have no correlation. Pass some rows.")
        if ddof is not None and ddof >= rows:
            raise ValueError(
                f"x has {rows} rows and ddof is {ddof}, which leaves nothing to divide by. Pass more rows."
            )
        result, matrix = _new_result(recorder, data)
        sums = RowSums(recorder, data, weights, matrix, self.doubts)
        if can_have_doubts(sums, ddof, self.pairwise):
            sums.watch_for_doubts()
        statistic(sums, data, ddof, self.pairwise)
        if len(data) == 1:
            mirror(recorder, matrix)
        return (result, sums.marks, sums.weight_findings) if self.doubts == "report" else (result, None, None)


def refuse_negative_weights(findings: float) -> None:
    """Raise a ValueError if the inspection of the weights has found a negative one."""
    if findings < 0:
        raise ValueError("weights has negative values. Pass weights of 0 or more. A weight of 0 leaves its row out.")


def _new_result(recorder: Recorder, data: list[View]) -> tuple[View, View]:
    """Return a new result, which has no axis for an argument that is a vector, and a view of it as a matrix."""
    given = [view for name, view in recorder.views.items() if name != "weights"]
    result = recorder.new((*given[0].shape[1:], *given[-1].shape[1:]), "float64")
    shape = data[0].shape[1], data[-1].shape[1]
    return result, restrided(result, shape, row_major("float64", shape).strides)


@dataclass(frozen=True)
class ShapeAndKind(_OverRows):
    """Checks the `rows` and their `weights`, and gives the rows' shape and an empty array of their kind."""

    def record(self, recorder: Recorder) -> tuple[tuple[int, ...], View]:
        observations(recorder)
        return recorder.views["rows"].shape, recorder.new((0,), "float32")


@dataclass(frozen=True)
class GramOfRows(_OverRows):
    """Gives the Gram matrix of rows[start:stop] as a numpy array."""

    start: int
    stop: int

    def record(self, recorder: Recorder) -> tuple[View]:
        (whole,), weights = observations(recorder)
        rows = slice(self.start, self.stop)
        result = recorder.temporary((whole.shape[1],) * 2, "float64", counted=False)
        sums = RowSums(recorder, [part(whole, rows)], weights and part(weights, rows))
        return (sums.products_into(result, Columns(part(whole, rows)), None),)


@dataclass(frozen=True)
class CopyOfRows(_OverRows):
    """Gives numpy copies of rows[start:stop], as float32 unless they are float64, and of their weights, as float64."""

    start: int
    stop: int

    def record(self, recorder: Recorder) -> tuple[View, View | None]:
        (data,), weights = observations(recorder)

        def copy(whole: View, dtype: str) -> View:
            source = part(whole, slice(self.start, self.stop))
            recorder.convert(source, target := recorder.temporary(source.shape, dtype, counted=False))
            return target

        return copy(data, "float64" if data.dtype == "float64" else "float32"), weights and copy(weights, "float64")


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
