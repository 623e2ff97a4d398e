"""The routine of sqdist. It finds |x|² - 2 x·y + |y|² about a centre, and sums very close pairs directly."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

from ..calls.recorder import Recorder
from ..calls.routine import COLUMNS, Routine
from ..calls.views import View, broadcast, part, restrided, rows_of_floats, transposed
from ..core.arithmetic import CENTRE_ROWS, DOUBLE_FACTOR, GROUP, SEGMENT, sums_per_level
from ..core.layout import Axis
from ..gemm.forms import PLAIN, SHIFTED, Factor
from ..gemm.operation import multiply
from .kernels import CENTRE, DISTANCES, NORMS

_LEAST_WIDE_ROW = 256  # From this length on, a GPU's product kernel is slow at the norms of a few rows.
_MOST_NORMS = 1 << 20  # held at once, for each operand
_TOLERANCE = 1e-7  # the relative error that sqdist promises


@dataclass(frozen=True)
class SquaredDistances(Routine):
    consumer = "sqdist"

    def paired_axes(self, dimensions: Mapping[str, int]) -> list[tuple[Axis, Axis]]:
        return [(("x", COLUMNS), ("y", COLUMNS))]

    def record(self, recorder: Recorder) -> tuple[View]:
        x, y = recorder.views["x"], recorder.views.get("y", recorder.views["x"])
        (m, k), (n, other_k) = (rows_of_floats(name, view, "sqdist") for name, view in (("x", x), ("y", y)))
        if k != other_k:
            raise ValueError(f"x has rows of length {k}, and y of length {other_k}. Pass rows of one length.")
        result = recorder.views.get("out") or recorder.new((m, n), "float64")
        if (result.dtype, result.shape) != ("float64", (m, n)):
            raise (ValueError if result.dtype == "float64" else TypeError)(
                f"out has dtype {result.dtype} and shape {result.shape}. Pass a float64 array of shape {(m, n)}."
            )
        limit, centre = recorder.memory_limit, None
        most = _MOST_NORMS if limit is None else max(256, min(_MOST_NORMS, limit // 64))
        if k and max(m, n) >= CENTRE_ROWS:
            find_centre(recorder, x if m > n else y, centre := recorder.temporary((k,), "float64"))
        norms = [recorder.temporary((min(count, most),), "float64") for count in (m, n)]
        for top, left in product(range(0, m, most), range(0, n, most)):
            rows, columns = slice(top, top + most), slice(left, left + most)
            _block(recorder, part(x, rows), part(y, columns), centre, part(result, rows, columns), norms)
        return (result,)


def find_centre(recorder: Recorder, data: View, centre: View) -> None:
    """Record a centre for data of at least CENTRE_ROWS rows: a value of each column far from the origin, or else 0."""
    sample = part(part(data, slice(None, None, data.shape[0] // CENTRE_ROWS)), slice(CENTRE_ROWS))
    recorder.launch(CENTRE, data=sample, centre=centre)


def _block(recorder: Recorder, x: View, y: View, centre: View | None, result: View, room: list[View]) -> None:
    """Record the distances between some rows of x and some of y. `room` has a temporary for the norms of each."""
    k = x.shape[1]
    x_norms, y_norms = _squared_norms(recorder, x, centre, room[0]), _squared_norms(recorder, y, centre, room[1])
    multiply(recorder, _less(x, centre), _less(y, centre, as_b=True), result, mode=DOUBLE_FACTOR, scalars=(-2, 0))
    # Each of the three sums is off by at most this many roundings of its terms' size, and 2|x·y| <= |x|² + |y|².
    roundings = min(k, SEGMENT) + GROUP * len(sums_per_level(k))
    threshold = 2 * roundings * 2**-53 / _TOLERANCE
    recorder.launch(DISTANCES, x=x, y=y, x_norms=x_norms, y_norms=y_norms, distances=result, threshold=threshold)


def _less(rows: View, centre: View | None, as_b: bool = False) -> Factor:
    """Return the rows less the centre, as a product's left operand, or transposed as its right one."""
    shift = centre and broadcast(centre, rows.shape)
    turn = transposed if as_b else lambda view: view
    return Factor(turn(rows), SHIFTED if shift else PLAIN, second=shift and turn(shift))


def _squared_norms(recorder: Recorder, x: View, centre: View | None, room: View) -> View:
    """Record each row's squared distance from the centre, and return those."""
    (rows, k), (down, across) = x.shape, x.layout.strides
    if not recorder.on_host and _LEAST_WIDE_ROW <= k <= GROUP * SEGMENT:
        recorder.launch(NORMS, data=x, centre=centre, norms=part(room, slice(rows)))
        return part(room, slice(rows))
    each_row, norms = restrided(x, (rows, 1, k), (down, 0, across)), restrided(room, (rows, 1, 1), (8, 0, 0))
    multiply(recorder, _less(each_row, centre), _less(each_row, centre, as_b=True), norms, mode=DOUBLE_FACTOR)
    return part(room, slice(rows))
