"""Records sums over the rows of data, which are what the statistics are made of, as operations of one call."""

from typing import Literal

from ..calls.recorder import Recorder
from ..calls.views import View, as_columns, as_rows, broadcast, diagonal, part, restrided, transposed
from ..core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT, GROUP, SEGMENT
from ..core.triangle import EVERYTHING, UPPER, Triangle
from ..gemm.forms import CENTRED, ONES, PLAIN, PRESENT, SQUARED, WEIGHTED, Factor
from ..gemm.operation import multiply
from .covariance import Columns
from .kernels import FORMULAS, INSPECT_VARIATION, INSPECT_WEIGHTS, MIRROR
from .recomputation import Pairs, recompute

_MOST_WEIGHTED_BYTES = 128 << 20  # the most memory that weighted deviations may take at once

# This says what becomes of doubtful results. Arrays in host memory may have to be copied or fetched for each pass, so
# their call only reports doubts, and a second call recomputes them. A call on device arrays does not wait for its
# kernels, so it cannot learn whether there are doubts, and always recomputes.
Doubts = Literal["report", "recompute on host", "recompute"]


class RowSums:
    """The Backend of covariance.py for one machine. The sums that are marked `is_result` go to `result`, if given.

    If that is symmetric, only its upper triangle is computed, and the caller mirrors it at the end.
    """

    def __init__(
        self,
        recorder: Recorder,
        data: list[View],
        weights: View | None,
        result: View | None = None,
        doubts: Doubts = "recompute",
    ) -> None:
        self._recorder, self._weights, self._result, self._doubts = recorder, weights, result, doubts
        self.rows, self.is_weighted = data[0].shape[0], weights is not None
        self.is_wide = any(x.dtype == "float64" for x in data)
        self.weight_findings: View | None = None  # what `invalid_weights` returned
        self.marks: View | None = None  # after `watch_for_doubts`: a number that is 0 unless a result is doubtful
        self._triangle = UPPER if len(data) == 1 else EVERYTHING  # the part of `result` that is computed
        limit = recorder.memory_limit
        self._weighted_bytes = _MOST_WEIGHTED_BYTES if limit is None else min(_MOST_WEIGHTED_BYTES, limit // 4)
        self._numbers: dict[float, View] = {}
        self._rooms: dict[tuple[int, tuple[int, ...]], View] = {}

    def watch_for_doubts(self) -> None:
        """Make `marks`, in which the formulas will note whether they leave any result doubtful."""
        self.marks = self._filled((1, 1), 0, is_result=False)

    def number(self, value: float) -> View:
        if value not in self._numbers:
            self._numbers[value] = self._filled((1, 1), value, is_result=False)
        return self._numbers[value]

    def total(self, power: int = 1, is_result: bool = False) -> View:
        if not self._weights:
            return self.number(self.rows)
        weights, result = as_columns(self._weights, 1), self._matrix((1, 1), is_result)
        left = transposed(weights) if power == 2 else broadcast(self.number(1), (1, self.rows))
        multiply(self._recorder, Factor(left), Factor(weights), result, mode=DOUBLE_FACTOR)
        return result

    def invalid_weights(self, is_result: bool = False) -> View | None:
        if self._weights:
            self.weight_findings = self._filled((1, 1), 0, is_result)
            self._recorder.launch(INSPECT_WEIGHTS, weights=as_columns(self._weights, 1), findings=self.weight_findings)
        return self.weight_findings

    def variation(self, centred: Columns[View], is_result: bool = False) -> View:
        findings = self._filled((1, centred.data.shape[1]), 0, is_result)
        self._recorder.launch(
            INSPECT_VARIATION,
            data=centred.data,
            mean=centred.mean,
            weights=self._weights and as_columns(self._weights, 1),
            findings=findings,
            skips_nan=centred.form != CENTRED,
        )
        return findings

    def column_sums(self, columns: Columns[View], is_result: bool = False) -> View:
        if self._weights:
            left = Factor(as_rows(self._weights, 1))
        elif columns.form == PLAIN:
            left = ones_beside(columns.data)
        else:  # Beside a computed form, a GPU's kernels can read the other operand only in the plain form.
            left = Factor(broadcast(self.number(1), (1, self.rows)))
        result = self._matrix((1, columns.data.shape[1]), is_result)
        multiply(self._recorder, left, _factor(columns), result, mode=DOUBLE_FACTOR if columns.mean else DOUBLE_PRODUCT)
        return result

    def products(
        self, left: Columns[View], right: Columns[View] | None, power: int = 1, is_result: bool = False
    ) -> View:
        shape = left.data.shape[1], (right or left).data.shape[1]
        return self.products_into(self._matrix(shape, is_result), left, right, power)

    def products_into(self, result: View, left: Columns[View], right: Columns[View] | None, power: int = 1) -> View:
        """Record `products`, into a given matrix."""
        recorder, triangle = self._recorder, EVERYTHING if right else UPPER
        if self._weights and left.mean:
            self._weighted_products(left, right or left, power, result, triangle)
        else:
            data, form, _, second = _factor(left)
            if self._weights:
                form, second = WEIGHTED, as_columns(self._weights, data.shape[1])
            a = Factor(transposed(data), form, second=second and transposed(second))
            mode = DOUBLE_FACTOR if second else recorder.options.mode
            multiply(recorder, a, _factor(right or left), result, mode=mode, triangle=triangle)
        return result if right or result is self._result else mirror(recorder, result)

    def apply(self, formula: str, /, **arguments: View | float) -> View:
        result = arguments[next(iter(FORMULAS[formula].reads))]
        assert isinstance(result, View)
        spec = FORMULAS[formula]
        triangle = self._triangle if result is self._result else EVERYTHING
        self._recorder.launch(spec, triangle, result=result, **dict.fromkeys(spec.updates, self.marks), **arguments)
        return result

    def without_doubts(self, result: View, data: list[View], ddof: int | None, pairwise: bool) -> View:
        if self._doubts != "report":
            pairs = Pairs(data[0], data[-1], self._weights, result, self._triangle, self.marks)
            recompute(self._recorder, pairs, ddof, pairwise, is_staged=self._doubts == "recompute on host")
        return result

    def transposed(self, matrix: View) -> View:
        return transposed(matrix)

    def unit_diagonal(self, square: View) -> View:
        self.apply("OneUnlessNan", x=diagonal(square))
        return square

    def read_again(self, data: list[View], means: list[View]) -> list[View]:
        return data

    def _matrix(self, shape: tuple[int, ...], is_result: bool) -> View:
        if is_result and self._result:
            return self._result
        return (self._recorder.new if is_result else self._recorder.temporary)(shape, "float64")

    def _filled(self, shape: tuple[int, ...], value: float, is_result: bool) -> View:
        self._recorder.fill(matrix := self._matrix(shape, is_result), value)
        return matrix

    def _room(self, use: int, shape: tuple[int, ...]) -> View:
        """Return a temporary that every product of the call may take in turn, for the use with that number."""
        if (use, shape) not in self._rooms:
            self._rooms[use, shape] = self._matrix(shape, False)
        return self._rooms[use, shape]

    def _weighted_products(
        self, left: Columns[View], right: Columns[View], power: int, result: View, wanted: Triangle
    ) -> None:
        """Record products that need both means and weights, of which a product's operand can have only one.

        So the left operand's weighted deviations are written out, a block at a time. A block's rows give one partial
        sum of the promised order, and those sums are joined as that order says.
        """
        assert self._weights
        assert left.mean
        recorder, (columns, others) = self._recorder, result.shape
        weights, means = as_columns(self._weights, 1), broadcast(left.mean, (1, columns))
        form = {"power": {PRESENT: 0, SQUARED: 2}.get(left.form, 1), "skips_nan": left.form != CENTRED}
        height = SEGMENT
        width = max(1, min(columns, self._weighted_bytes // (8 * min(height, self.rows))))
        while height < self.rows and 8 * width * min(height * GROUP, self.rows) <= self._weighted_bytes:
            height *= GROUP
        # The block lies in memory as the data does. `turn` makes the rows of either contiguous, for the formulas.
        down, across = map(abs, left.data.layout.strides)
        turn = transposed if down < across else lambda view: view
        shape = min(height, self.rows), width
        room = turn(self._room(0, shape[::-1] if down < across else shape))

        def add_block(rows: slice, strip: slice, total: View, is_first: bool, triangle: Triangle) -> None:
            block = part(room, slice(rows.stop - rows.start), slice(total.shape[0]))
            data, mean, weight = (
                part(left.data, rows, strip),
                part(means, slice(None), strip),
                turn(part(weights, rows)),
            )
            inputs = {"data": turn(data), "mean": turn(mean), "weight": weight}
            recorder.launch(FORMULAS["WeightedDeviation"], result=turn(block), **inputs, **form)
            if power == 2:
                self.apply("Product", x=turn(block), y=weight)
            factors = Factor(transposed(block)), _factor(right._replace(data=part(right.data, rows)))
            multiply(recorder, *factors, total, mode=DOUBLE_FACTOR, scalars=(1, not is_first), triangle=triangle)

        def add(rows: range, strip: slice, total: View, is_first: bool) -> None:
            """Record total += the sums over these rows, for a strip of the left columns. The first sums replace it."""
            triangle = wanted.seen_from(strip.start, 0)
            if len(rows) <= height:
                add_block(slice(rows.start, rows.stop), strip, total, is_first, triangle)
                return
            span = height
            while span * GROUP < len(rows):
                span *= GROUP
            group = total if is_first else part(self._room(span, (width, others)), slice(total.shape[0]))
            for start in range(0, len(rows), span):
                add(rows[start : start + span], strip, group, not start)
            if not is_first:
                recorder.launch(FORMULAS["Sum"], triangle, result=total, x=total, y=group)

        for first in range(0, columns, width):
            strip = slice(first, first + width)
            add(range(self.rows), strip, part(result, strip), True)


def ones_beside(data: View) -> Factor:
    """Return the row of ones whose product with the data is its column sums."""
    return Factor(restrided(data, (1, data.shape[0]), (0, 0)), ONES)


def mirror(recorder: Recorder, square: View) -> View:
    """Record a copy of a matrix's upper triangle to its lower one, and return the matrix."""
    recorder.launch(MIRROR, UPPER.complement(), source=transposed(square), result=square)
    return square


def _factor(columns: Columns[View]) -> Factor:
    data, form, mean = columns
    return Factor(data, form, second=mean and broadcast(mean, data.shape))
