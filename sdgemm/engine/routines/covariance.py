"""The steps of cov and corr. One machine and a cluster each take them in their own way, with the same bits."""

from typing import Generic, NamedTuple, Protocol, TypeVar

from ...core.structure import CENTRED, MASKED, PLAIN, PRESENT, SQUARED
from ...families.statistics import (
    CORRECTED,
    CORRELATION,
    COVARIANCE,
    QUOTIENT,
    SPREAD,
    UNLESS_INVALID,
    VARIATION,
    Formula,
    Inspection,
)

Matrix = TypeVar("Matrix")

_MOST_ROWS_OF_EXACT_MEAN = 2**29  # float64 holds the sum of this many equal float32 values
# A result is doubtful if correcting a sum of squares for the error of its mean leaves less than this share of it.
_LEAST_SHARE = 2.0**-10
_LEAST_UNCORRECTED_SHARE = 1 - 2.0**-30  # for a covariance that goes without that correction


class Columns(NamedTuple, Generic[Matrix]):
    """Data, and how it is read. `mean` is one row, or one number."""

    data: Matrix
    form: str = PLAIN
    mean: Matrix | None = None


class Steps(Protocol[Matrix]):
    rows: int
    is_weighted: bool
    is_wide: bool  # whether any of the data is float64

    def number(self, value: float) -> Matrix: ...

    def total(self, power: int = 1) -> Matrix:
        """Of the weights, or of their squares."""

    def invalid_weights(self) -> Matrix | None:
        """Return a number that is 0 unless a weight is negative, NaN or Inf. With no weights, return None."""

    def column_sums(self, columns: Columns[Matrix], inspection: Inspection | None = None) -> Matrix:
        """Return the weighted sums as one row, or else the sums of what the inspection finds in each segment."""

    def products(
        self, left: Columns[Matrix], right: Columns[Matrix] | None, power: int = 1, is_result: bool = False
    ) -> Matrix:
        """Sums with the weights to that power. With no `right` they are symmetric, and `left` is on both sides."""

    def apply(self, formula: Formula, first: Matrix, *others: Matrix, numbers: tuple[float, float] = (0, 0)) -> Matrix:
        """Return the formula's results, which take the place of `first`. `numbers` are its alpha and beta."""

    def without_doubts(self, result: Matrix, data: list[Matrix], ddof: int | None, pairwise: bool) -> Matrix:
        """Return the result, with each doubtful element computed again from its own rows."""

    def transposed(self, matrix: Matrix) -> Matrix: ...

    def unit_diagonal(self, square: Matrix) -> Matrix:
        """With 1 for each element of the diagonal that is not NaN."""

    def read_again(self, data: list[Matrix], means: list[Matrix]) -> list[Matrix]:
        """The data, for the pass that follows the means."""


def statistic(steps: Steps[Matrix], data: list[Matrix], ddof: int | None, pairwise: bool) -> Matrix:
    """Return the covariance, or with no `ddof` the correlation. `data` is x, and y if there is one.

    Matrix products give every result, and mark those that may have lost digits. Only those are computed again.
    """
    if pairwise or steps.is_weighted or steps.is_wide or (ddof is None and steps.rows > _MOST_ROWS_OF_EXACT_MEAN):
        result = (_pairwise if pairwise else _of_all_rows)(steps, data, ddof)
        result = steps.without_doubts(result, data, ddof, pairwise)
    else:
        result = _of_plain_floats(steps, data, ddof)
    return steps.unit_diagonal(result) if ddof is None and len(data) == 1 else result


def _of_plain_floats(steps: Steps[Matrix], data: list[Matrix], ddof: int | None) -> Matrix:
    """Take whole columns of unweighted float32, whose float64 sums have range and digits to spare."""
    weight = steps.total()
    centred = _centred(steps, data, weight)
    products = _between(steps, centred, is_result=True)
    if ddof is not None:
        return steps.apply(QUOTIENT, products, steps.number(steps.rows - ddof))
    sums = [steps.column_sums(x) for x in centred]
    squares = [steps.column_sums(x._replace(form=SQUARED)) for x in centred]
    # A constant column's mean is exact, so the sum of squares itself tells whether a column varies.
    spreads = [steps.apply(SPREAD, q, total, weight, q) for q, total in zip(squares, sums, strict=True)]
    products = steps.apply(CORRECTED, products, steps.transposed(sums[0]), sums[-1], weight)
    return steps.apply(CORRELATION, products, steps.transposed(spreads[0]), spreads[-1])


def _of_all_rows(steps: Steps[Matrix], data: list[Matrix], ddof: int | None) -> Matrix:
    weight, invalid = steps.total(), steps.invalid_weights()
    centred = _centred(steps, data, weight)
    products = _between(steps, centred, is_result=True)
    sums = [steps.column_sums(x) for x in centred]
    squares = [steps.column_sums(x._replace(form=SQUARED)) for x in centred]
    is_corrected = ddof is None or steps.is_weighted
    numbers = _LEAST_SHARE if is_corrected else _LEAST_UNCORRECTED_SHARE, steps.is_weighted
    spreads = [
        steps.apply(SPREAD, q, total, weight, _variation(steps, x, invalid), numbers=numbers)
        for x, q, total in zip(centred, squares, sums, strict=True)
    ]
    if is_corrected:
        products = steps.apply(CORRECTED, products, steps.transposed(sums[0]), sums[-1], weight)
    inputs = products, steps.transposed(spreads[0]), spreads[-1]
    if ddof is None:
        return steps.apply(CORRELATION, *inputs)
    return steps.apply(COVARIANCE, *inputs, weight, steps.total(2), numbers=(ddof, steps.is_weighted))


def _pairwise(steps: Steps[Matrix], data: list[Matrix], ddof: int | None) -> Matrix:
    """Centre each column on the mean of all its values, and then correct a pair's sums to its own rows' means."""
    zero, invalid = steps.number(0), steps.invalid_weights()
    counts = [steps.column_sums(Columns(x, PRESENT, zero)) for x in data]
    totals = [steps.column_sums(Columns(x, MASKED, zero)) for x in data]
    means = [steps.apply(QUOTIENT, *both) for both in zip(totals, counts, strict=True)]
    centred = [Columns(x, MASKED, mean) for x, mean in zip(steps.read_again(data, means), means, strict=True)]
    present = [x._replace(form=PRESENT, mean=zero) for x in centred]
    products, weights = _between(steps, centred, is_result=True), _between(steps, present)

    sums, spreads = [], []  # Each has a row for each column of its own side.
    for x, other, weight in zip(centred, reversed(present), (weights, steps.transposed(weights)), strict=False):
        sums.append(steps.products(x, other))
        squares, variation = steps.products(x._replace(form=SQUARED), other), _variation(steps, x, invalid)
        inputs = squares, sums[-1], weight, steps.transposed(variation)
        spreads.append(steps.apply(SPREAD, *inputs, numbers=(_LEAST_SHARE, steps.is_weighted)))
    products = steps.apply(CORRECTED, products, sums[0], steps.transposed(sums[-1]), weights)
    both = spreads[0], steps.transposed(spreads[-1])
    if ddof is None:
        return steps.apply(CORRELATION, products, *both)
    squared = _between(steps, present, power=2) if steps.is_weighted else weights
    return steps.apply(COVARIANCE, products, *both, weights, squared, numbers=(ddof, steps.is_weighted))


def _centred(steps: Steps[Matrix], data: list[Matrix], weight: Matrix) -> list[Columns[Matrix]]:
    means = [steps.apply(QUOTIENT, steps.column_sums(Columns(x)), weight) for x in data]
    return [Columns(x, CENTRED, mean) for x, mean in zip(steps.read_again(data, means), means, strict=True)]


def _variation(steps: Steps[Matrix], centred: Columns[Matrix], invalid_weights: Matrix | None) -> Matrix:
    """Return a row that has 0 for each constant column, and NaN for each column whose results must be NaN."""
    variation = steps.column_sums(centred, inspection=VARIATION)
    return variation if invalid_weights is None else steps.apply(UNLESS_INVALID, variation, invalid_weights)


def _between(steps: Steps[Matrix], sides: list[Columns[Matrix]], power: int = 1, is_result: bool = False) -> Matrix:
    return steps.products(sides[0], sides[1] if len(sides) > 1 else None, power, is_result)
