"""The routine of a convolution or its transpose, which is a product of the filters with blocks of unfolded input.

Here every array has six axes, the last three of which are plane, row and column:

    x        image  group   channel  and the input's elements
    weight   group  filter  channel  and the taps
    out      image  group   filter   and the positions
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import gcd, prod
from typing import NamedTuple

from ...calls.placement import Demand
from ...calls.recorder import Recorder
from ...calls.routine import Routine
from ...calls.views import View, part, restrided
from ...contractions.kernels import REARRANGE
from ...core.arithmetic import DOUBLE_PRODUCT, SEGMENT, ceil_div
from ...core.layout import row_major
from ...gemm.forms import Factor
from ...gemm.operation import multiply
from .kernels import AXES, DIRECT, UNFOLD

# Each of these pairs is for a CPU and for a GPU. None of these numbers changes a bit.
MOST_ELEMENTS = (1 << 21, 1 << 26)  # in the temporaries of one block
_LEAST_POSITIONS = (128, 32)  # Images with fewer positions share one product, whose results are then copied into place.
MOST_DIRECT_FILTERS = 4  # in a group that is not worth unfolding
_MOST_DIRECT_RESULTS, _MOST_DIRECT_TERMS = 1 << 28, 1 << 32  # in one launch
_FEW_BLOCKS, _MOST_GROWTH = 128, 16  # A CPU's blocks grow by up to this factor, so that an image has few to plan.

_ALL = slice(None)
_LEADING = (_ALL,) * 3


class _Window(NamedTuple):
    """Along one axis, tap t of position p meets the input's element start + p * stride + t * dilation."""

    start: int
    stride: int
    dilation: int


class _Phase(NamedTuple):
    """A slice of an axis's positions, the slice of taps that reach them, and a window that counts within both."""

    positions: slice
    taps: slice
    window: _Window


@dataclass(frozen=True)
class Convolution(Routine):
    """Writes to `out` the convolution of `x` with `weight`, plus any `bias`, or the transposed convolution.

    The arrays are float32, have torch's axes and no negative strides, and are not empty. The caller has checked their
    shapes. `padding` is that before each axis, and the shape of `out` implies that after it.
    """

    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int = 1
    transposed: bool = False

    def record(self, recorder: Recorder) -> tuple[View]:
        views = recorder.views
        x, out = (_in_groups(_in_3d(views[name]), 1, self.groups) for name in ("x", "out"))
        weight = _in_groups(_in_3d(views["weight"]), 0, self.groups)
        if self.transposed:
            weight = _permuted(weight, 0, 2, 1, 3, 4, 5)
        bias = _in_groups(views["bias"], 0, self.groups) if "bias" in views else None
        terms = prod(weight.shape) * x.shape[0] * prod((x if self.transposed else out).shape[3:])
        device = recorder.use_one_device(Demand(2 * terms, 4 * sum(prod(view.shape) for view in views.values())))
        correlations = _Correlations(recorder, bias, device.kind == "gpu")
        lacking = [[_Phase(_ALL, _ALL, _Window(0, 1, 1))]] * (len(AXES) - len(self.stride))
        for phases in product(*lacking, *map(self._phases, range(-len(self.stride), 0))):
            positions, taps, windows = zip(*phases, strict=True)
            correlations.record(x, part(weight, *_LEADING, *taps), part(out, *_LEADING, *positions), windows)
        return (views["out"],)

    def _phases(self, axis: int) -> list[_Phase]:
        """Split an axis into plain correlations.

        In a transpose, a position gets terms only from the taps that suit its remainder by the stride. So each
        remainder is a correlation with those taps alone, and no zeros are put between the input's elements.
        """
        stride, padding, dilation = self.stride[axis], self.padding[axis], self.dilation[axis]
        if not self.transposed:
            return [_Phase(_ALL, _ALL, _Window(-padding, stride, dilation))]
        common = gcd(stride, dilation)
        first_taps = {(tap * dilation - padding) % stride: tap for tap in range(stride // common)}
        phases = []
        for remainder in range(stride):
            tap = first_taps.get(remainder)
            taps = slice(0) if tap is None else slice(tap, None, stride // common)
            window = _Window((remainder + padding - (tap or 0) * dilation) // stride, 1, -dilation // common)
            phases.append(_Phase(slice(remainder, None, stride), taps, window))
        return phases


class _Correlations:
    """Records the correlations of one call, which share a bias and their temporaries."""

    def __init__(self, recorder: Recorder, bias: View | None, on_gpu: bool) -> None:
        self._recorder, self._bias, self._on_gpu = recorder, bias, on_gpu
        self._wide_bias: View | None = None
        self._temporaries: dict[str, View] = {}

    def record(self, x: View, weight: View, out: View, windows: Sequence[_Window]) -> None:
        """Record the correlation of x with the weight, in whichever way is fastest. All have the same bits."""
        (groups, filters), terms = weight.shape[:2], prod(weight.shape[2:])
        if not prod(out.shape):
            return
        if not terms:
            self._recorder.launch(REARRANGE, source=self._bias and _repeated(self._bias, out.shape[3:]), result=out)
        elif filters <= MOST_DIRECT_FILTERS and terms <= SEGMENT:
            most = min(_MOST_DIRECT_RESULTS, _MOST_DIRECT_TERMS // terms) // (groups * filters)
            for images, block, window in self._blocks(x, out, windows, most):
                self._recorder.launch(DIRECT, x=images, weight=weight, bias=self._bias, result=block, **window)
        else:
            self._by_products(x, weight, out, windows)

    def _by_products(self, x: View, weight: View, out: View, windows: Sequence[_Window]) -> None:
        (groups, filters), terms = weight.shape[:2], prod(weight.shape[2:])
        if not (matrices := _flattened(weight, 2)):
            self._recorder.launch(REARRANGE, source=weight, result=(copy := self._temporary("weight", weight.shape)))
            matrices = _reshaped(copy, (groups, filters, terms))
        is_pointwise = terms == x.shape[2] and x.shape[3:] == out.shape[3:] and all(w[:2] == (0, 1) for w in windows)
        columns, results = self._as_matrices(x), self._as_matrices(out)
        if is_pointwise and columns and results and len(columns.shape) == len(results.shape):
            return self._multiply(matrices, columns, results)
        most = MOST_ELEMENTS[self._on_gpu] // (groups * (terms + filters))
        if not self._on_gpu:
            most = min(max(most, prod(out.shape[3:]) // _FEW_BLOCKS), most * _MOST_GROWTH)
        for images, block, window in self._blocks(x, out, windows, most):
            count, positions = block.shape[0], block.shape[3:]
            unfolded = self._temporary("unfolded", (groups, *weight.shape[2:], count, *positions))
            self._recorder.launch(UNFOLD, x=images, result=unfolded, **window)
            columns, results = _reshaped(unfolded, (groups, terms, count * prod(positions))), self._as_matrices(block)
            if results and len(results.shape) > len(columns.shape):
                columns = _permuted(_reshaped(unfolded, (groups, terms, count, prod(positions))), 2, 0, 1, 3)
            if results:
                self._multiply(matrices, columns, results)
            else:
                sums = self._temporary("sums", (groups, filters, count, *positions))
                self._multiply(matrices, columns, _reshaped(sums, (groups, filters, columns.shape[-1])))
                self._recorder.launch(REARRANGE, source=_permuted(sums, 2, 0, 1, 3, 4, 5), result=block)
        return None

    def _as_matrices(self, view: View) -> View | None:
        """Return x or out with a column for each position, or None if a product could not use it well where it lies.

        All images share one matrix for each group if the strides allow. Otherwise the images are a leading axis.
        """
        if shared := _flattened(_permuted(view, 1, 2, 0, 3, 4, 5), 2):
            return shared
        return _flattened(view, 3) if prod(view.shape[3:]) >= _LEAST_POSITIONS[self._on_gpu] else None

    def _multiply(self, matrices: View, columns: View, results: View) -> None:
        if self._bias and not self._wide_bias:
            self._wide_bias = self._recorder.temporary(self._bias.shape, "float64")
            self._recorder.convert(self._bias, self._wide_bias)
        biases = self._wide_bias and _repeated(self._wide_bias, results.shape[-1:])
        factors, scalars = (Factor(matrices), Factor(columns)), (1, 1 if biases else 0)
        multiply(self._recorder, *factors, None, c=results, cd_in=biases, mode=DOUBLE_PRODUCT, scalars=scalars)

    def _blocks(
        self, x: View, out: View, windows: Sequence[_Window], most: int
    ) -> Iterator[tuple[View, View, dict[str, int]]]:
        """Yield blocks of at most `most` positions: their images, their part of `out`, and their kernel parameters."""
        lengths, sides = (out.shape[0], *out.shape[3:]), list[int]()
        for length in reversed(lengths):
            longest = max(1, most // prod(sides))
            sides.insert(0, ceil_div(length, ceil_div(length, longest)))
            most = most if sides[0] == length else 1  # Once an axis is cut, the axes before it take one element.
        axes = [range(0, length, side) for length, side in zip(lengths[1:], sides[1:], strict=True)]
        for images, results in self._recorder.in_blocks(sides[0], x, out):
            for corner in product(*axes):
                cuts, parameters = [], {}
                for axis, first, side, (start, stride, dilation) in zip(AXES, corner, sides[1:], windows, strict=True):
                    cuts.append(slice(first, first + side))
                    parameters[f"{axis}_start"] = start + first * stride
                    parameters |= {f"{axis}_stride": stride, f"{axis}_dilation": dilation}
                yield images, part(results, *_LEADING, *cuts), parameters

    def _temporary(self, purpose: str, shape: tuple[int, ...]) -> View:
        """Return a row-major temporary, in the memory of the last one for this purpose if that is large enough."""
        room = self._temporaries[purpose].shape[0] if purpose in self._temporaries else 0
        if prod(shape) > room:
            self._temporaries[purpose] = self._recorder.temporary((max(prod(shape), 2 * room),), "float32")
        return _reshaped(self._temporaries[purpose], shape)


def _in_3d(view: View) -> View:
    """Return one of torch's arrays with three axes after its first two."""
    shape, strides, lacking = view.shape, view.layout.strides, 2 + len(AXES) - len(view.shape)
    return restrided(view, (*shape[:2], *[1] * lacking, *shape[2:]), (*strides[:2], *[0] * lacking, *strides[2:]))


def _in_groups(view: View, axis: int, groups: int) -> View:
    """Return the view with an axis split in two, the first of which counts the groups."""
    shape, strides, size = view.shape, view.layout.strides, view.shape[axis] // groups
    return restrided(
        view,
        (*shape[:axis], groups, size, *shape[axis + 1 :]),
        (*strides[:axis], size * strides[axis], *strides[axis:]),
    )


def _permuted(view: View, *order: int) -> View:
    return restrided(view, tuple(view.shape[at] for at in order), tuple(view.layout.strides[at] for at in order))


def _repeated(view: View, lengths: tuple[int, ...]) -> View:
    """Return the view repeated along new last axes of these lengths."""
    return restrided(view, (*view.shape, *lengths), (*view.layout.strides, *[0] * len(lengths)))


def _reshaped(temporary: View, shape: tuple[int, ...]) -> View:
    return restrided(temporary, shape, row_major(temporary.dtype, shape).strides)


def _flattened(view: View, first: int) -> View | None:
    """Return the view with its axes from `first` on joined into one, or None if no stride steps through them."""
    shape, strides = view.shape, view.layout.strides
    axes = [(length, stride) for length, stride in zip(shape[first:], strides[first:], strict=True) if length > 1]
    if any(outer != length * inner for (_, outer), (length, inner) in pairwise(axes)):
        return None
    return restrided(view, (*shape[:first], prod(shape[first:])), (*strides[:first], axes[-1][1] if axes else 0))
