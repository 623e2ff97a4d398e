"""The routines behind Moments: they sum rows exactly, merge such sums, and round statistics from them.

The sums of n columns are an (n + 1) x n matrix of superaccumulators. Its first row has the columns' sums, and the rest
has the upper triangle of the sums of their products. It is held as int32 words, a type that every library has.
"""

from dataclasses import dataclass
from typing import Literal

from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, as_records, checked_shape, diagonal, part, transposed
from ..core.arithmetic import CORRECTLY_ROUNDED
from ..core.layout import ITEM_SIZES, SUPERACCUMULATOR
from ..core.triangle import UPPER, Triangle
from ..gemm.forms import Factor
from ..gemm.kernels import ROUND_SUMS
from ..gemm.operation import multiply
from .kernels import COLUMN, DESCRIBE_COLUMNS, EXACT_MEANS, EXACT_PAIRS, MERGE
from .routines import as_matrix
from .row_sums import mirror, ones_beside

IN_USE = Triangle(1, -1)  # the part of the matrix that holds sums

StatisticName = Literal["mean", "gram", "cov", "corr"]


def sums_shape(columns: int) -> tuple[int, int, int]:
    """Return the shape of the int32 array that holds the sums of that many columns."""
    return columns + 1, columns, ITEM_SIZES[SUPERACCUMULATOR] // ITEM_SIZES["int32"]


@dataclass(frozen=True)
class SumsOfRows(Routine):
    """Gives the number of `rows`, and their sums, which are None if there are no rows."""

    columns: int
    consumer = "Moments"

    def record(self, recorder: Recorder) -> tuple[int, View | None]:
        data = self.checked_rows(recorder)
        if not data.shape[0]:
            return 0, None
        words = recorder.new(sums_shape(self.columns), "int32")
        sums, products = _sums_and_products(words)
        multiply(recorder, ones_beside(data), Factor(data), sums, mode=CORRECTLY_ROUNDED)
        multiply(recorder, Factor(transposed(data)), Factor(data), products, mode=CORRECTLY_ROUNDED, triangle=UPPER)
        return data.shape[0], words

    def checked_rows(self, recorder: Recorder) -> View:
        """Return the call's rows as a matrix, after checking their type and shape."""
        data = as_matrix("rows", recorder.views["rows"])
        if data.dtype == "float64":
            raise TypeError(
                "rows has dtype float64, and Moments sums float32 exactly. Use cov or corr, which take float64. Or, if "
                "rounding is acceptable, pass rows.astype(numpy.float32), or your library's equivalent."
            )
        _, columns = checked_shape("rows", data, 2, real=True)
        if columns != self.columns:
            raise ValueError(f"rows has shape {recorder.views['rows'].shape}. Pass rows of {self.columns} columns.")
        return data


@dataclass(frozen=True)
class SumsOrCopy(SumsOfRows):
    """Gives the number of `rows` and their sums, or, if there are fewer than `least`, a float32 copy of them."""

    least: int

    def record(self, recorder: Recorder) -> tuple[int, View | None]:
        data = self.checked_rows(recorder)
        if not 0 < data.shape[0] < self.least:
            return super().record(recorder)
        recorder.convert(data, copy := recorder.new(data.shape, "float32"))
        return data.shape[0], copy


@dataclass(frozen=True)
class JoinedRows(Routine):
    """Gives one matrix with the rows of all of its arguments, which are float32 matrices of one width."""

    def record(self, recorder: Recorder) -> tuple[View]:
        pieces, start = list(recorder.views.values()), 0
        joined = recorder.new((sum(piece.shape[0] for piece in pieces), pieces[0].shape[1]), "float32")
        for piece in pieces:
            recorder.convert(piece, part(joined, slice(start, start := start + piece.shape[0])))
        return (joined,)


@dataclass(frozen=True)
class MergedSums(Routine):
    """Gives the total of two arrays of sums, `first` and `second`."""

    def record(self, recorder: Recorder) -> tuple[View]:
        words = recorder.new(recorder.views["first"].shape, "int32")
        arrays = recorder.views | {"result": words}
        recorder.launch(MERGE, IN_USE, **{name: as_records(x, SUPERACCUMULATOR) for name, x in arrays.items()})
        return (words,)


@dataclass(frozen=True)
class ExactStatistic(Routine):
    """Gives a statistic of an array of `sums`. The call's scalars are the number of rows, and that number less ddof."""

    name: StatisticName

    def record(self, recorder: Recorder) -> tuple[View]:
        sums, products = _sums_and_products(recorder.views["sums"])
        if self.name == "mean":
            result = recorder.new(sums.shape[1:], "float64")
            recorder.launch(EXACT_MEANS, sums=sums, result=result)
            return (result,)
        result, squares = recorder.new(products.shape, "float64"), diagonal(products)
        if self.name == "gram":
            recorder.launch(ROUND_SUMS, UPPER, sums=products, result=result)
        else:
            columns, is_correlation = recorder.temporary(sums.shape, COLUMN), self.name == "corr"
            recorder.launch(DESCRIBE_COLUMNS, sums=sums, squares=squares, result=columns, is_correlation=is_correlation)
            of_x = {"x": transposed(columns), "x_sum": transposed(sums), "x_squares": transposed(squares)}
            arrays = {"products": products, **of_x, "y": columns, "y_sum": sums, "y_squares": squares, "result": result}
            recorder.launch(EXACT_PAIRS, UPPER, **arrays, is_correlation=is_correlation)
        return (mirror(recorder, result),)


def _sums_and_products(words: View) -> tuple[View, View]:
    """Return the row of the columns' sums, and the square matrix of the sums of their products."""
    matrix = as_records(words, SUPERACCUMULATOR)
    return part(matrix, slice(1)), part(matrix, slice(1, None))
