"""sqdist."""

from itertools import product
from typing import Any

from ..arrays.base import View
from ..core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT, GROUP, SEGMENT, sums_per_level
from ..paths.elementwise import Distances
from .site import Factor, Options, Site
from .views import as_columns, as_rows, checked_shape, part, restrided, transposed

_TOLERANCE = 1e-7
_MOST_NORMS = 1 << 20  # held at once, for each operand


def sqdist(
    x: Any, y: Any = None, *, device: Any = None, memory_limit: int | None = None, progress: bool = False
) -> Any:
    """Squared Euclidean distances, in float64, between each row of `x` and each row of `y` (by default, of `x`).

    Every one is right to 1e-7 of itself, and equal rows give exactly 0: pairs that are too close for the
    expansion by norms are summed directly, which is slower. The other arguments are `sdgemm`'s.
    """
    site = Site({"x": x} if y is None else {"x": x, "y": y}, Options("cd", DOUBLE_PRODUCT, device, None, memory_limit))
    first, second = site.views["x"], site.views.get("y", site.views["x"])
    (m, k), (n, other_k) = checked_shape("x", first, 2, real=True), checked_shape("y", second, 2, real=True)
    if k != other_k:
        raise ValueError(f"x has rows of length {k}, and y of length {other_k}. Pass rows of one length.")
    most = _MOST_NORMS if site.memory_limit is None else max(1, min(_MOST_NORMS, site.memory_limit // 64))
    with site:
        result = site.arrays.empty((m, n), "float64")
        norms = [site.temporary((min(count, most),), "float64") for count in (m, n)]
        for top, left in product(range(0, m, most), range(0, n, most)):
            rows, columns = slice(top, top + most), slice(left, left + most)
            _block(site, part(first, rows), part(second, columns), part(result, rows, columns), norms, progress)
        return site.arrays.result(result)


def _block(site: Site, x: View, y: View, result: View, room: list[View], progress: bool) -> None:
    k = x.layout.shape[1]
    x_norms, y_norms = _squared_norms(site, x, room[0]), _squared_norms(site, y, room[1])
    site.product(Factor(x), Factor(transposed(y)), result, mode=DOUBLE_PRODUCT, alpha=-2.0, progress=progress)
    # Each of the three sums is off by at most `adds` roundings of its terms' total size, and 2|x·y| <= |x|² + |y|².
    adds = min(k, SEGMENT) + GROUP * len(sums_per_level(k))
    threshold = 2 * adds * 2**-53 / _TOLERANCE
    with_norms = Factor(x, second=as_columns(x_norms, k)), Factor(transposed(y), second=as_rows(y_norms, k))
    site.product(*with_norms, result, mode=DOUBLE_FACTOR, alpha=threshold, beta=float(k > 0), step=Distances())


def _squared_norms(site: Site, x: View, room: View) -> View:
    """As a batch of dot products."""
    (rows, k), (down, across) = x.layout.shape, x.layout.strides
    each_row = restrided(x, (rows, 1, k), (down, 0, across))
    site.product(
        Factor(each_row), Factor(transposed(each_row)), restrided(room, (rows, 1, 1), (8, 0, 0)), mode=DOUBLE_PRODUCT
    )
    return part(room, slice(rows))
