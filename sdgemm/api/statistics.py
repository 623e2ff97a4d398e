"""gram and cov."""

from typing import Any

from ..arrays import any_is_dask
from ..arrays.base import View
from ..core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT
from ..core.layout import OPERAND_TYPES
from ..core.structure import CENTRED, ONES, UPPER, WEIGHTED
from .arguments import count
from .site import Factor, Options, Site
from .views import as_columns, as_rows, checked_shape, restrided, transposed


def gram(
    x: Any,
    *,
    weights: Any = None,
    mode: str = "double-product",
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """XᵀWX in float64, exactly symmetric. Rows of `x` are observations, and `weights` has one for each.

    Unweighted, it has the bits of ``matmul(x.T, x)``, at half the cost. Weights are float32 or float64, and are
    applied in float64 as the data is read; there is then no choice of mode. The other arguments are `sdgemm`'s.
    """
    options = Options("cd", mode, device, None, memory_limit, progress)
    if any_is_dask(x, weights):
        from .. import cluster

        return cluster.gram(x, weights, options)
    site = open_rows({"x": x}, weights, options)
    with site:
        return site.arrays.result(cross_products(site, site.views["x"], site.views.get("weights")))


def cov(x: Any, *, ddof: int = 1, device: Any = None, memory_limit: int | None = None, progress: bool = False) -> Any:
    """The covariance of the columns of `x`, in float64, exactly symmetric. Rows are observations.

    The mean is subtracted in float64 as the data is read. Sums are divided by the number of rows less `ddof`.
    """
    options = Options("cd", DOUBLE_PRODUCT, device, None, memory_limit, progress)
    if any_is_dask(x):
        from .. import cluster

        return cluster.cov(x, ddof, options)
    site = open_rows({"x": x}, None, options)
    data = site.views["x"]
    rows, columns = data.layout.shape
    scale = 1 / degrees_of_freedom(rows, ddof)
    with site:
        mean = site.temporary((columns,), "float64")
        ones = Factor(restrided(data, (1, rows), (0, 0)), ONES)
        site.product(ones, Factor(data), as_rows(mean, 1), mode=DOUBLE_PRODUCT, alpha=1 / rows)
        return site.arrays.result(cross_products(site, data, mean=mean, scale=scale))


def centred_gram(x: Any, mean: Any, options: Options) -> Any:
    """(x - mean)ᵀ(x - mean): one machine's share of a covariance."""
    site = Site({"x": x, "mean": mean}, options)
    with site:
        return site.arrays.result(cross_products(site, site.views["x"], mean=site.views["mean"]))


def degrees_of_freedom(rows: int, ddof: Any) -> int:
    if count("ddof", ddof) >= rows:
        raise ValueError(f"x has {rows} rows and ddof is {ddof}, which leaves nothing to divide by. Pass more rows.")
    return rows - int(ddof)


def open_rows(data: dict[str, Any], weights: Any, options: Options) -> Site:
    """Checks a matrix of observations, given by name, and its weights."""
    site = Site(data if weights is None else {**data, "weights": weights}, options)
    (name,) = data
    rows, _ = checked_shape(name, site.views[name], 2, real=True)
    if weights is not None:
        check_weights(site.views["weights"].layout.dtype, site.views["weights"].layout.shape, rows, options.mode)
    return site


def check_weights(dtype: str, shape: tuple[int, ...], rows: int, mode: str) -> None:
    if dtype != "float64" and (dtype not in OPERAND_TYPES or dtype == "complex64"):
        raise TypeError(f"weights has dtype {dtype}. Pass float32 or float64, such as weights.astype(float).")
    if shape != (rows,):
        raise ValueError(f"weights has shape {shape}. Pass one for each of the {rows} rows.")
    if mode != DOUBLE_PRODUCT:
        raise ValueError(f"mode is {mode!r}, but weights are applied in float64, which has no modes. Leave mode out.")


def cross_products(
    site: Site, data: View, weights: View | None = None, mean: View | None = None, scale: float = 1.0
) -> View:
    """Computes the upper triangle into a new array, and mirrors it."""
    rows, columns = data.layout.shape
    left, right, mode = Factor(transposed(data)), Factor(data), DOUBLE_FACTOR
    if weights:
        left = Factor(left.view, WEIGHTED, second=as_rows(weights, columns))
    elif mean:
        left = Factor(left.view, CENTRED, second=as_columns(mean, rows))
        right = Factor(data, CENTRED, second=as_rows(mean, rows))
    else:
        mode = site.options.mode
    result = site.arrays.empty((columns, columns), "float64")
    site.product(left, right, result, mode=mode, alpha=scale, triangle=UPPER, progress=site.options.progress)
    site.convert(transposed(result), result, triangle=UPPER.complement())
    return result
