"""sqdist."""

from typing import Any

from ..engine.arguments import Options
from ..engine.call import call
from ..engine.routines.distances import squared_distances


def sqdist(
    x: Any,
    y: Any = None,
    *,
    out: Any = None,
    device: Any = None,
    memory_limit: int | None = None,
    progress: bool = False,
) -> Any:
    """Squared Euclidean distances, in float64, between each row of `x` and each row of `y` (by default, of `x`).

    Every one is right to 1e-7 of itself, and equal rows give exactly 0: pairs that are too close for the
    expansion by norms are summed directly, which is slower. `out` is a float64 array to write into. The other
    arguments are `sdgemm`'s.
    """
    given = {"x": x} if y is None else {"x": x, "y": y}
    if out is not None:
        given["out"] = out
    options = Options(memory_limit=memory_limit, progress=progress)
    return call((squared_distances,), given, options, device, consumer="sqdist")[0]
