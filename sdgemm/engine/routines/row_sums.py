"""Sums over the rows of data, which are what the statistics are made of, as steps of one machine's call."""

from typing import Literal

from ...core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT, GROUP, SEGMENT
from ...core.launch import split_scalars
from ...core.structure import EVERYTHING, MASKED, ONES, PLAIN, UPPER, WEIGHTED, Triangle
from ...families.statistics import INVALID_WEIGHTS, NUMBER, ONE_UNLESS_NAN, TOTAL, WEIGHED, Formula, Inspection
from ..recorder import Recorder
from ..views import Factor, View, as_columns, as_rows, part, restrided, transposed
from .covariance import Columns
from .formulas import compute, mirror
from .recomputation import Pairs, recompute

_MOST_WEIGHED_BYTES = 128 << 20  # held at once

# What becomes of doubtful results. Arrays in host memory may have to be copied or fetched for each pass, so their call
# only reports doubts, and a second call recomputes them. A device's call cannot wait to hear, and always recomputes.
Doubts = Literal["report", "recompute on host", "recompute"]


class RowSums:
    """The `Steps` of covariance.py. `result` is where the sums go that are marked `is_result`."""

    def __init__(
        self,
        recorder: Recorder,
        data: list[View],
        weights: View | None,
        result: View | None = None,
        doubts: Doubts = "recompute",
    ) -> None:
        self._result, self._doubts = result, doubts
        self.negative_weights: View | None = None  # their sum, once the weights have been inspected
        self.marks: View | None = None  # with doubts="report": a row, which is finite unless a result is doubtful
        self._recorder, self._weights, self.is_weighted = recorder, weights, weights is not None
        self.rows, self.is_wide = data[0].layout.shape[0], any(x.layout.dtype == "float64" for x in data)
        limit = recorder.memory_limit
        self._weighed_bytes = _MOST_WEIGHED_BYTES if limit is None else min(_MOST_WEIGHED_BYTES, limit // 4)
        self._numbers: dict[float, View] = {}
        self._rooms: dict[tuple[int, tuple[int, ...]], View] = {}

    def number(self, value: float) -> View:
        if value not in self._numbers:
            self._numbers[value] = self.apply(NUMBER, self._recorder.temporary((1, 1), "float64"), numbers=(value, 0))
        return self._numbers[value]

    def total(self, power: int = 1, is_result: bool = False) -> View:
        if not self._weights:
            return self.number(self.rows)
        weights, result = as_columns(self._weights, 1), self._matrix((1, 1), is_result)
        left = transposed(weights) if power == 2 else _broadcast(self.number(1), (1, self.rows))
        self._recorder.product(Factor(left), Factor(weights), result, mode=DOUBLE_FACTOR)
        return result

    def invalid_weights(self, is_result: bool = False) -> View | None:
        if self._weights:
            weights = Columns(as_columns(self._weights, 1))
            self.negative_weights = self.column_sums(weights, INVALID_WEIGHTS, is_result)
        return self.negative_weights

    def column_sums(
        self, columns: Columns[View], inspection: Inspection | None = None, is_result: bool = False
    ) -> View:
        if self._weights:
            left = Factor(as_rows(self._weights, 1))
        elif columns.form == PLAIN:
            left = ones_beside(columns.data)
        else:  # Beside a computed form, a GPU reads the other operand as it stands.
            left = Factor(_broadcast(self.number(1), (1, self.rows)))
        result = self._matrix((1, columns.data.layout.shape[1]), is_result)
        mode = DOUBLE_FACTOR if columns.mean or inspection else DOUBLE_PRODUCT
        self._recorder.product(left, _factor(columns), result, mode=mode, step=inspection)
        return result

    def products(
        self, left: Columns[View], right: Columns[View] | None, power: int = 1, is_result: bool = False
    ) -> View:
        shape = left.data.layout.shape[1], (right or left).data.layout.shape[1]
        return self.products_into(self._matrix(shape, is_result), left, right, power)

    def products_into(self, result: View, left: Columns[View], right: Columns[View] | None, power: int = 1) -> View:
        recorder, triangle = self._recorder, EVERYTHING if right else UPPER
        if self._weights and left.mean:
            self._in_blocks(left, right or left, power, result, triangle)
        else:
            data, form, _, second = _factor(left)
            if self._weights:
                form, second = WEIGHTED, as_columns(self._weights, data.layout.shape[1])
            a = Factor(transposed(data), form, second=second and transposed(second))
            mode = DOUBLE_FACTOR if second else recorder.options.mode
            recorder.product(a, _factor(right or left), result, mode=mode, triangle=triangle)
        return result if right else mirror(recorder, result)

    def apply(self, formula: Formula, first: View, *others: View, numbers: tuple[float, float] = (0, 0)) -> View:
        return compute(self._recorder, formula, first, first, *others, scalars=split_scalars(*map(float, numbers)))

    def without_doubts(self, result: View, data: list[View], ddof: int | None, pairwise: bool) -> View:
        if self._doubts == "report":
            # A doubtful result is +Inf, so these sums, which leave NaN out, are not finite where there is one.
            of_results = RowSums(self._recorder, [result], None)
            self.marks = of_results.column_sums(Columns(result, MASKED, self.number(0)))
            return result
        pairs = Pairs(data[0], data[-1], self.weights_or_ones(), result, UPPER if len(data) == 1 else EVERYTHING)
        recompute(self._recorder, pairs, ddof, pairwise, is_staged=self._doubts == "recompute on host")
        return mirror(self._recorder, result) if len(data) == 1 else result

    def weights_or_ones(self) -> View:
        """Return the rows' weights as one column."""
        return as_columns(self._weights, 1) if self._weights else _broadcast(self.number(1), (self.rows, 1))

    def transposed(self, matrix: View) -> View:
        return transposed(matrix)

    def unit_diagonal(self, square: View) -> View:
        self.apply(ONE_UNLESS_NAN, diagonal(square))
        return square

    def read_again(self, data: list[View], means: list[View]) -> list[View]:
        return data

    def _matrix(self, shape: tuple[int, ...], is_result: bool) -> View:
        if is_result and self._result:
            return self._result
        return (self._recorder.new if is_result else self._recorder.temporary)(shape, "float64")

    def _room(self, use: int, shape: tuple[int, ...]) -> View:
        """A temporary that every product of the call may use in turn."""
        if (use, shape) not in self._rooms:
            self._rooms[use, shape] = self._matrix(shape, False)
        return self._rooms[use, shape]

    def _in_blocks(self, left: Columns[View], right: Columns[View], power: int, result: View, upper: Triangle) -> None:
        """An operand has room for means or for weights, not both. So the left one is weighed a block at a time.

        A block's rows give one partial sum of the order, and those are joined as the order says.
        """
        assert self._weights and left.mean
        recorder, (columns, others) = self._recorder, result.layout.shape
        weights, means = as_columns(self._weights, 1), _broadcast(left.mean, (1, columns))
        height = SEGMENT
        width = max(1, min(columns, self._weighed_bytes // (8 * min(height, self.rows))))
        while height < self.rows and 8 * width * min(height * GROUP, self.rows) <= self._weighed_bytes:
            height *= GROUP
        down, across = map(abs, left.data.layout.strides)
        turn = transposed if down < across else lambda view: view  # The block lies as the data does.
        shape = min(height, self.rows), width
        room = turn(self._room(0, shape[::-1] if down < across else shape))

        def add(rows: range, strip: slice, total: View, is_first: bool) -> None:
            triangle, cut = upper.seen_from(strip.start, 0), slice(rows.start, rows.stop)
            if len(rows) <= height:
                block = part(room, slice(len(rows)), slice(total.layout.shape[0]))
                inputs = part(left.data, cut, strip), part(weights, cut), part(means, slice(None), strip)
                compute(recorder, WEIGHED, turn(block), *map(turn, inputs), form=left.form)
                if power == 2:
                    compute(recorder, WEIGHED, turn(block), turn(block), turn(inputs[1]))
                factors = Factor(transposed(block)), _factor(right._replace(data=part(right.data, cut)))
                recorder.product(*factors, total, mode=DOUBLE_FACTOR, beta=float(not is_first), triangle=triangle)
                return
            span = height
            while span * GROUP < len(rows):
                span *= GROUP
            group = total if is_first else part(self._room(span, (width, others)), slice(total.layout.shape[0]))
            for start in range(0, len(rows), span):
                add(rows[start : start + span], strip, group, not start)
            if not is_first:
                compute(recorder, TOTAL, total, total, group, triangle=triangle)

        for first in range(0, columns, width):
            strip = slice(first, first + width)
            add(range(self.rows), strip, part(result, strip), True)


def ones_beside(data: View) -> Factor:
    """The row of ones whose product with the data is its column sums."""
    return Factor(restrided(data, (1, data.layout.shape[0]), (0, 0)), ONES)


def diagonal(square: View) -> View:
    """As one row."""
    return restrided(square, (1, square.layout.shape[0]), (0, sum(square.layout.strides)))


def _broadcast(view: View, shape: tuple[int, ...]) -> View:
    _, own, strides, *_ = view.layout
    return restrided(view, shape, tuple(stride * (length > 1) for length, stride in zip(own, strides, strict=True)))


def _factor(columns: Columns[View]) -> Factor:
    data, form, mean = columns
    return Factor(data, form, second=mean and _broadcast(mean, data.layout.shape))
