"""The exact sums behind Moments, and the statistics that come from them.

The sums of n columns are an (n + 1) x n matrix of Exacts, held as an int32 array because every kind of array has
that type. Its first row has the columns' sums. The rest has the upper triangle of their products' sums.
"""

from ...core.layout import ITEM_SIZES
from ...core.structure import UPPER, Triangle
from ...families.statistics import EXACT_CORRELATION, EXACT_COVARIANCE, EXACT_MEAN, MERGED
from ..recorder import Recorder
from ..views import Factor, View, as_rows, checked_shape, part, restrided, transposed
from .exact_sums import exact_product, retyped
from .formulas import compute, mirror
from .row_sums import diagonal, ones_beside
from .statistics import as_matrix

IN_USE = Triangle(1, -1)


def sums_shape(columns: int) -> tuple[int, int, int]:
    return columns + 1, columns, ITEM_SIZES["exact"] // 4


def sums_of_rows(recorder: Recorder, columns: int) -> tuple[int, View | None]:
    """How many rows there are, and their sums unless there are none."""
    data = as_matrix("rows", recorder.views["rows"])
    if data.layout.dtype == "float64":
        raise TypeError(
            "rows has dtype float64, and Moments sums float32 exactly. Use cov or corr, which take float64. Or, if "
            "rounding is acceptable, pass rows.astype(numpy.float32), or your library's equivalent."
        )
    shape = checked_shape("rows", data, 2, real=True)
    if shape[1] != columns:
        raise ValueError(f"rows has shape {recorder.views['rows'].layout.shape}. Pass rows of {columns} columns.")
    if not shape[0]:
        return 0, None
    words = recorder.new(sums_shape(columns), "int32")
    sums, products = _sums_and_products(words)
    exact_product(recorder, ones_beside(data), Factor(data), sums)
    exact_product(recorder, Factor(transposed(data)), Factor(data), products, UPPER)
    return shape[0], words


def merged(recorder: Recorder) -> tuple[View]:
    first, second = recorder.views.values()
    words = recorder.new(first.layout.shape, "int32")
    compute(recorder, MERGED, *map(_exacts, (words, first, second)), triangle=IN_USE)
    return (words,)


# For these the call's alpha is the number of rows, and its beta is that less ddof.


def mean(recorder: Recorder) -> tuple[View]:
    sums, _ = _sums_and_products(recorder.views["sums"])
    result = recorder.new(sums.layout.shape[1:], "float64")
    compute(recorder, EXACT_MEAN, as_rows(result, 1), sums)
    return (result,)


def gram(recorder: Recorder) -> tuple[View]:
    _, products = _sums_and_products(recorder.views["sums"])
    result = recorder.new(products.layout.shape, "float64")
    recorder.convert(products, result, triangle=UPPER)
    return (mirror(recorder, result),)


def cov(recorder: Recorder) -> tuple[View]:
    sums, products = _sums_and_products(recorder.views["sums"])
    result = recorder.new(products.layout.shape, "float64")
    compute(recorder, EXACT_COVARIANCE, result, products, transposed(sums), sums, triangle=UPPER)
    return (mirror(recorder, result),)


def corr(recorder: Recorder) -> tuple[View]:
    sums, products = _sums_and_products(recorder.views["sums"])
    result, squares = recorder.new(products.layout.shape, "float64"), diagonal(products)
    inputs = products, transposed(sums), sums, transposed(squares), squares
    return (mirror(recorder, compute(recorder, EXACT_CORRELATION, result, *inputs, triangle=UPPER)),)


def _exacts(words: View) -> View:
    rows, columns, _ = words.layout.shape
    size = ITEM_SIZES["exact"]
    return retyped(restrided(words, (rows, columns), (columns * size, size)), "exact")


def _sums_and_products(words: View) -> tuple[View, View]:
    return part(_exacts(words), slice(1)), part(_exacts(words), slice(1, None))
