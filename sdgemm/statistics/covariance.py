"""The method of cov and corr. One machine and a cluster each carry it out through a Backend, with the same bits.

A first pass over the rows finds each column's mean. A second finds the sums of products about those means, as matrix
products. Small formulas (kernels/statistics/formulas.cl) turn the sums into results, and mark as doubtful any that may
have lost digits. Only those are computed again, each from its own rows. Unweighted float32 data with no missing values
never has such results: see `_of_plain_floats`. docs/reference/arithmetic.md fixes every operation.
"""

from typing import Generic, NamedTuple, Protocol, TypeVar

from ..gemm.forms import CENTRED, MASKED, PLAIN, PRESENT, SQUARED

Matrix = TypeVar("Matrix")  # a View on one machine, and a Dask array on a cluster

_MOST_ROWS_OF_EXACT_MEAN = 2**29  # float64 holds the sum of this many equal float32 values.
# A result is doubtful if correcting a sum of squares for the error of its mean leaves less than this share of it.
_LEAST_SHARE = 2.0**-10
_LEAST_UNCORRECTED_SHARE = 1 - 2.0**-30  # the same, for a covariance that goes without that correction


class Columns(NamedTuple, Generic[Matrix]):
    """Data, and the form (gemm/forms.py) in which it is read. The form's `mean` is one row, or one number."""

    data: Matrix
    form: str = PLAIN
    mean: Matrix | None = None


class Backend(Protocol[Matrix]):
    """The operations that the method consists of. A number is a matrix of 1 x 1, and matrices broadcast."""

    rows: int
    is_weighted: bool
    is_wide: bool  # whether any of the data is float64

    def number(self, value: float) -> Matrix: ...

    def total(self, power: int = 1) -> Matrix:
        """Return the sum of the weights to that power. With no weights, that is the number of rows."""

    def invalid_weights(self) -> Matrix | None:
        """Return a number that is 0 unless a weight is negative, NaN or Inf. With no weights, return None."""

    def column_sums(self, columns: Columns[Matrix]) -> Matrix:
        """Return each column's weighted sum, as one row."""

    def variation(self, centred: Columns[Matrix]) -> Matrix:
        """Return a row that has 0 for each constant column, and NaN for each column whose results must be NaN."""

    def products(
        self, left: Columns[Matrix], right: Columns[Matrix] | None, power: int = 1, is_result: bool = False
    ) -> Matrix:
        """Return leftᵀ W right, with the weights to that power. With no `right`, `left` is on both sides.

        The matrix that `is_result` is the one that the formulas will turn into the call's result.
        """

    def apply(self, formula: str, /, **arguments: Matrix | float) -> Matrix:
        """Return the results of one of the FORMULAS of kernels.py. They may overwrite its first input."""

    def without_doubts(self, result: Matrix, data: list[Matrix], ddof: int | None, pairwise: bool) -> Matrix:
        """Return the result, with each doubtful element computed again from its own rows."""

    def transposed(self, matrix: Matrix) -> Matrix: ...

    def unit_diagonal(self, square: Matrix) -> Matrix:
        """Return the matrix with 1 for each element of its diagonal that is not NaN."""

    def read_again(self, data: list[Matrix], means: list[Matrix]) -> list[Matrix]:
        """Return the data, for the pass that follows the means."""


def statistic(backend: Backend[Matrix], data: list[Matrix], ddof: int | None, pairwise: bool) -> Matrix:
    """Return the covariance, or with no `ddof` the correlation. `data` is x, and y if there is one."""
    if can_have_doubts(backend, ddof, pairwise):
        result = (_pairwise if pairwise else _of_all_rows)(backend, data, ddof)
        result = backend.without_doubts(result, data, ddof, pairwise)
    else:
        result = _of_plain_floats(backend, data, ddof)
    return backend.unit_diagonal(result) if ddof is None and len(data) == 1 else result


def can_have_doubts(backend: Backend[Matrix], ddof: int | None, pairwise: bool) -> bool:
    """Return whether any result of this statistic could be doubtful."""
    is_long = ddof is None and backend.rows > _MOST_ROWS_OF_EXACT_MEAN
    return pairwise or backend.is_weighted or backend.is_wide or is_long


def _of_plain_floats(backend: Backend[Matrix], data: list[Matrix], ddof: int | None) -> Matrix:
    """Return the statistic of unweighted float32, whose float64 sums have range and digits to spare."""
    weight = backend.total()
    centred = _centred(backend, data, weight)
    products = _between(backend, centred, is_result=True)
    if ddof is not None:
        return backend.apply("Quotient", dividend=products, divisor=backend.number(backend.rows - ddof))
    sums = [backend.column_sums(x) for x in centred]
    raw_squares = [backend.column_sums(x._replace(form=SQUARED)) for x in centred]
    # A constant column's mean is exact, so the sum of squares itself tells whether a column varies.
    squares = [
        _squared_deviations(backend, raw, total, weight, variation=raw, least_share=0)
        for raw, total in zip(raw_squares, sums, strict=True)
    ]
    return backend.apply("Correlation", **_of_pairs(backend, products, weight, sums, squares))


def _of_all_rows(backend: Backend[Matrix], data: list[Matrix], ddof: int | None) -> Matrix:
    """Return the statistic of weighted or float64 data, with its doubtful elements marked."""
    weight, invalid = backend.total(), backend.invalid_weights()
    centred = _centred(backend, data, weight)
    products = _between(backend, centred, is_result=True)
    sums = [backend.column_sums(x) for x in centred]
    raw_squares = [backend.column_sums(x._replace(form=SQUARED)) for x in centred]
    is_corrected = ddof is None or backend.is_weighted
    least_share = _LEAST_SHARE if is_corrected else _LEAST_UNCORRECTED_SHARE
    squares = [
        _squared_deviations(backend, raw, total, weight, _variation(backend, x, invalid), least_share)
        for x, raw, total in zip(centred, raw_squares, sums, strict=True)
    ]
    inputs = _of_pairs(backend, products, weight, sums, squares)
    if ddof is None:
        return backend.apply("Correlation", **inputs)
    inputs["squared_weights"] = backend.total(2)
    return backend.apply("Covariance", **inputs, ddof=ddof, is_weighted=backend.is_weighted, is_corrected=is_corrected)


def _pairwise(backend: Backend[Matrix], data: list[Matrix], ddof: int | None) -> Matrix:
    """Return the statistic in which NaN is a missing value, with its doubtful elements marked.

    Each column is centred on the mean of all its values. A pair's sums are then corrected to its own rows' means.
    """
    zero, invalid = backend.number(0), backend.invalid_weights()
    counts = [backend.column_sums(Columns(x, PRESENT, zero)) for x in data]
    totals = [backend.column_sums(Columns(x, MASKED, zero)) for x in data]
    means = [backend.apply("Quotient", dividend=x, divisor=y) for x, y in zip(totals, counts, strict=True)]
    centred = [Columns(x, MASKED, mean) for x, mean in zip(backend.read_again(data, means), means, strict=True)]
    present = [x._replace(form=PRESENT, mean=zero) for x in centred]
    products, weights = _between(backend, centred, is_result=True), _between(backend, present)

    # These are sums over the rows that a pair has in common. Each matrix has a row for each column of its own side.
    sums, squares = [], []
    for x, other, weight in zip(centred, reversed(present), (weights, backend.transposed(weights)), strict=False):
        sums.append(backend.products(x, other))
        raw, variation = backend.products(x._replace(form=SQUARED), other), _variation(backend, x, invalid)
        squares.append(_squared_deviations(backend, raw, sums[-1], weight, backend.transposed(variation), _LEAST_SHARE))
    inputs = {"products": products, "weight": weights, "x_sum": sums[0], "x_squares": squares[0]}
    inputs |= {"y_sum": backend.transposed(sums[-1]), "y_squares": backend.transposed(squares[-1])}
    if ddof is None:
        return backend.apply("Correlation", **inputs)
    inputs["squared_weights"] = _between(backend, present, power=2) if backend.is_weighted else weights
    return backend.apply("Covariance", **inputs, ddof=ddof, is_weighted=backend.is_weighted, is_corrected=True)


def _of_pairs(
    backend: Backend[Matrix], products: Matrix, weight: Matrix, sums: list[Matrix], squares: list[Matrix]
) -> dict[str, Matrix]:
    """Return the inputs of Covariance and Correlation, given a row of sums and one of squares for each side."""
    of_x = {"x_sum": backend.transposed(sums[0]), "x_squares": backend.transposed(squares[0])}
    return {"products": products, "weight": weight, **of_x, "y_sum": sums[-1], "y_squares": squares[-1]}


def _centred(backend: Backend[Matrix], data: list[Matrix], weight: Matrix) -> list[Columns[Matrix]]:
    """Find the columns' means, and return the data as it is to be read in the second pass: less those means."""
    means = [backend.apply("Quotient", dividend=backend.column_sums(Columns(x)), divisor=weight) for x in data]
    return [Columns(x, CENTRED, mean) for x, mean in zip(backend.read_again(data, means), means, strict=True)]


def _squared_deviations(
    backend: Backend[Matrix], squares: Matrix, total: Matrix, weight: Matrix, variation: Matrix, least_share: float
) -> Matrix:
    """Return the sums of squared deviations from the rows' own means, given sums about a mean that is nearly that."""
    inputs = {"squares": squares, "sum": total, "weight": weight, "variation": variation}
    return backend.apply("SquaredDeviations", **inputs, least_share=least_share, is_weighted=backend.is_weighted)


def _variation(backend: Backend[Matrix], centred: Columns[Matrix], invalid_weights: Matrix | None) -> Matrix:
    """Return `backend.variation`, or a row of NaN if any weight is invalid."""
    variation = backend.variation(centred)
    if invalid_weights is None:
        return variation
    return backend.apply("UnlessInvalid", variation=variation, invalid_weights=invalid_weights)


def _between(backend: Backend[Matrix], sides: list[Columns[Matrix]], power: int = 1, is_result: bool = False) -> Matrix:
    """Return the sums of products of x's columns with y's, or with each other if there is no y."""
    return backend.products(sides[0], sides[1] if len(sides) > 1 else None, power, is_result)
