"""The routine of einsum and tensordot, which lays each product of a contraction over the operands' own strides."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from typing import NamedTuple

from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, check_operand_type, restrided
from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.errors import check_choice
from ..core.layout import WIDE_TYPES, Axis
from ..gemm.families import PATHS
from ..gemm.forms import Factor
from ..gemm.operation import multiply
from ..gemm.problem import result_types
from ..gemm.routine import check_result
from .kernels import REARRANGE
from .notation import Expression, Notation, Shapes
from .steps import Step, count_products, evaluate

# Rows or columns that no stride can step through become a batch. If its members would have fewer than this, which
# would leave most of each tile empty, a copy is made instead.
_LEAST_SIDE = 32


@dataclass(frozen=True)
class Contraction(Routine):
    """Gives the contraction of all the call's arrays but `out`, in float64 if the outputs are "cd", else in float32."""

    notation: Notation

    def labelled(self, shapes: Shapes) -> tuple[Expression, dict[str, int]]:
        """Check the operands' shapes, and return the expression and the length for each of its labels."""
        expression = self.notation.expression({name: len(shape) for name, shape in shapes.items()})
        return expression, self.notation.lengths(expression, shapes)

    def paired_axes(self, dimensions: Mapping[str, int]) -> Iterator[tuple[Axis, Axis]]:
        operands = {name: rank for name, rank in dimensions.items() if name != "out"}
        terms = zip(operands, self.notation.expression(operands).terms, strict=True)
        for (name, term), (other, other_term) in combinations(terms, 2):
            for i, j in product(range(-len(term), 0), range(-len(other_term), 0)):
                if term[i] == other_term[j]:
                    yield (name, i), (other, j)

    def record(self, recorder: Recorder) -> list[View]:
        operands, options = dict(recorder.views), recorder.options
        out = operands.pop("out", None)
        if options.path is not None:
            check_choice("path", options.path, PATHS)
        expression, lengths = self.labelled({name: view.shape for name, view in operands.items()})
        if options.mode != DOUBLE_PRODUCT and (products := count_products(expression)) > 1:
            raise ValueError(
                f"mode is {options.mode!r}, which multiplies float32, but this contraction takes {products} products, "
                f"and what one passes to the next is float64. Pass mode={DOUBLE_PRODUCT!r}. Or, if rounding is "
                "acceptable, make one call for each product, with dtype=float32."
            )
        for name, view in operands.items():
            check_operand_type(name, view.dtype, options.mode)
        shape = tuple(lengths[label] for label in expression.output)
        dtype = _float_type(options.outputs == "cd", *operands.values())
        if out:
            check_result("out", out, dtype, shape)
        result = out or recorder.new(shape, dtype)
        if 0 in lengths.values():
            recorder.launch(REARRANGE, result=result)
        else:
            tensors = list(map(_tensor, operands.values(), expression.terms))
            _Products(recorder, lengths, _tensor(result, expression.output)).record(expression, tensors)
        return [result]


def _float_type(is_wide: bool, *views: View) -> str:
    """Return the floating-point type of that width, which is complex if any of the views is."""
    return result_types(1 + any(view.dtype.startswith("complex") for view in views), DOUBLE_PRODUCT)[not is_wide]


class _Tensor(NamedTuple):
    """An array, with its stride in bytes for each of its labels. A label along which it is broadcast has 0."""

    view: View
    strides: dict[str, int]


def _tensor(view: View, term: str) -> _Tensor:
    """Return a view whose axes have these labels. A label that is repeated steps along the diagonal."""
    strides = dict.fromkeys(term, 0)
    for label, stride in zip(term, view.layout.broadcast_strides, strict=True):
        strides[label] += stride
    return _Tensor(view, strides)


class _Products:
    """Records the products of one contraction, none of whose lengths is 0, and the copies that they need."""

    def __init__(self, recorder: Recorder, lengths: dict[str, int], result: _Tensor) -> None:
        self._recorder, self._lengths, self._result = recorder, lengths, result

    def record(self, expression: Expression, operands: list[_Tensor]) -> None:
        last = evaluate(expression, operands, self._multiply)
        if last is not self._result:
            self._copy(last, self._result)

    def _multiply(self, step: Step, left: _Tensor, right: _Tensor | None) -> _Tensor:
        """Record one product, and return where it leaves its sums, which is in the call's result if that suits."""
        right = right or self._ones()
        batch, rows, columns, summed = (
            "".join(label for label in labels if self._lengths[label] > 1)
            for labels in (step.batch, step.rows, step.columns, step.summed)
        )
        if step.is_last and self._fills_tiles(rows, self._result) and self._fills_tiles(columns, self._result):
            target = self._result
        else:
            target = self._temporary(step.kept, _float_type(True, left.view, right.view))
        left, right = (self._as_factor(x, batch, own, summed, target) for x, own in ((left, rows), (right, columns)))
        m, n = self._longest_run(rows, left, target), self._longest_run(columns, right, target)
        members = [label for label in batch + rows + columns if label not in m + n]
        a, b, c = (
            self._view(x, *members, *axes) for x, axes in ((left, (m, summed)), (right, (summed, n)), (target, (m, n)))
        )
        cd, narrow = (c, None) if c.dtype in WIDE_TYPES else (None, c)
        multiply(self._recorder, Factor(a), Factor(b), cd, c=narrow, mode=self._recorder.options.mode)
        return target

    def _as_factor(self, tensor: _Tensor, batch: str, own: str, summed: str, target: _Tensor) -> _Tensor:
        """Return the tensor if a product can read it where it lies, and otherwise a copy that it can read."""
        if self._longest_run(summed, tensor) == summed and self._fills_tiles(own, tensor, target):
            return tensor
        labels = "".join(label for label in batch if tensor.strides[label]) + own + summed
        copy = self._temporary(labels, _float_type(tensor.view.dtype in WIDE_TYPES, tensor.view))
        self._copy(tensor, copy)
        return copy

    def _fills_tiles(self, labels: str, *tensors: _Tensor) -> bool:
        """Return whether enough of a product's rows, or of its columns, make one axis in all the tensors."""
        return self._size(self._longest_run(labels, *tensors)) >= min(self._size(labels), _LEAST_SIDE)

    def _longest_run(self, labels: str, *tensors: _Tensor) -> str:
        """Return the consecutive labels with the most elements that one stride steps through, in each tensor."""
        runs = [labels[:1]]
        for label in labels[1:]:
            outer, length = runs[-1][-1], self._lengths[label]
            if all(x.strides.get(outer, 0) == length * x.strides.get(label, 0) for x in tensors):
                runs[-1] += label
            else:
                runs.append(label)
        return max(runs, key=self._size)

    def _view(self, tensor: _Tensor, *runs: str) -> View:
        """Return a view with one axis for each run of labels. The tensor is broadcast along those that it lacks."""
        strides = tuple(tensor.strides.get(run[-1:], 0) for run in runs)
        return restrided(tensor.view, tuple(map(self._size, runs)), strides)

    def _size(self, labels: str) -> int:
        return prod(self._lengths[label] for label in labels)

    def _temporary(self, labels: str, dtype: str) -> _Tensor:
        return _tensor(self._recorder.temporary(tuple(map(self._size, labels)), dtype), labels)

    def _copy(self, source: _Tensor, target: _Tensor) -> None:
        labels = target.strides
        self._recorder.launch(REARRANGE, source=self._view(source, *labels), result=self._view(target, *labels))

    def _ones(self) -> _Tensor:
        one = self._recorder.temporary((1, 1), "float32")
        self._recorder.fill(one, 1.0)
        return _Tensor(one, {})
