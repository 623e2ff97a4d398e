"""The routines of sum and mean, for whole arrays and for the chunks of Dask arrays. They check the arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan, prod
from typing import ClassVar

from numpy.exceptions import AxisError

from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View, broadcast, check_operand_type, restrided
from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.layout import row_major
from .summation import Summation, Terms, count_planes, summed_shape


def checked_axes(axes: Sequence[int] | None, dimensions: int) -> tuple[int, ...]:
    """Return the axes counted from the first and in ascending order, or all of them for None."""
    if axes is None:
        return tuple(range(dimensions))
    for axis in axes:
        if not -dimensions <= axis < dimensions:
            cure = f"Pass axes from {-dimensions} to {dimensions - 1}" if dimensions else "Leave axis out"
            raise AxisError(f"axis has {axis}, and x has {dimensions} dimensions. {cure}.")
    ascending = sorted(axis % dimensions for axis in axes)
    for axis in ascending:
        if ascending.count(axis) > 1:
            raise ValueError(f"axis names x's axis {axis} more than once. Name each axis once.")
    return tuple(ascending)


def axes_to_add(axes: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """Return the summed axes that count in the order, which are those longer than 1."""
    return tuple(axis for axis in axes if shape[axis] > 1)


@dataclass(frozen=True)
class SumOrMean(Routine):
    """Gives the sum or the mean of `x` over some axes, with `weights` if there are any."""

    activity: ClassVar[str] = "Summing"

    is_mean: bool
    axes: tuple[int, ...] | None
    skips_nan: bool
    weight_axes: tuple[int, ...] | None = None  # x's axis for each of the weights' own, unless they broadcast

    def record(self, recorder: Recorder) -> tuple[View]:
        terms = _checked_terms(recorder, self.skips_nan, self.weight_axes)
        shape = terms.x.shape
        axes = checked_axes(self.axes, len(shape))
        result = recorder.new(tuple(length for axis, length in enumerate(shape) if axis not in axes), "float64")
        if not prod(shape):
            recorder.fill(_reshaped(result, (prod(result.shape),)), nan if self.is_mean else 0.0)
            return (result,)
        terms, axes = _with_an_axis(terms, axes_to_add(axes, shape))
        kept = summed_shape(terms.x.shape, axes)
        if self.is_mean:
            Summation(recorder, terms).means(terms, axes, _reshaped(result, kept))
        else:
            Summation(recorder, terms).sums(terms, axes, _reshaped(result, (1, *kept)))
        return (result,)


@dataclass(frozen=True)
class PartialSums(Routine):
    """Gives the planes of sums that summation.py describes, for a chunk. It continues from `earlier` if given that."""

    is_mean: bool
    axes: tuple[int, ...]
    skips_nan: bool

    def record(self, recorder: Recorder) -> tuple[View]:
        terms = _checked_terms(recorder, self.skips_nan, None)
        planes = count_planes(self.is_mean, bool(terms.weights), self.skips_nan)
        result = recorder.new((planes, *summed_shape(terms.x.shape, self.axes)), "float64")
        terms, axes = _with_an_axis(terms, self.axes)
        sums = _reshaped(result, (planes, *summed_shape(terms.x.shape, axes)))
        Summation(recorder, terms).sums(terms, axes, sums, recorder.views.get("earlier"))
        return (result,)


def _checked_terms(recorder: Recorder, skips_nan: bool, weight_axes: tuple[int, ...] | None) -> Terms:
    """Check the call's `x` and `weights`, and return them with one shape."""
    for name, view in recorder.views.items():
        if view.dtype.startswith("complex"):
            cure = "Sum x.real and x.imag, each on its own" if name == "x" else "Pass real weights"
            raise TypeError(f"{name} has dtype {view.dtype}. {cure}.")
        check_operand_type(name, view.dtype, DOUBLE_PRODUCT)
    x, weights = recorder.views["x"], recorder.views.get("weights")
    if not weights:
        return Terms(x, None, skips_nan)
    given = weights.shape
    if weight_axes is not None:
        own = dict(zip(weight_axes, zip(given, weights.layout.strides, strict=True), strict=True))
        shape, strides = zip(*(own.get(axis, (1, 0)) for axis in range(len(x.shape))), strict=True)
        weights = restrided(weights, shape, strides)
    lengths = zip(weights.shape[::-1], x.shape[::-1], strict=False)
    if len(given) > len(x.shape) or any(length not in (1, wanted) for length, wanted in lengths):
        raise ValueError(
            f"weights has shape {given}, which does not broadcast to x's shape {x.shape}. Their last axes are paired, "
            "so give weights an axis of length 1 for each later axis of x, as weights[:, None] does."
        )
    return Terms(x, broadcast(weights, x.shape), skips_nan)


def _with_an_axis(terms: Terms, axes: tuple[int, ...]) -> tuple[Terms, tuple[int, ...]]:
    """Return the terms and their summed axes. If there is no such axis, add a last one of length 1."""
    if axes:
        return terms, axes
    views = [restrided(view, (*view.shape, 1), (*view.layout.strides, 0)) for view in terms.views]
    return terms.of(views), (len(terms.x.shape),)


def _reshaped(result: View, shape: tuple[int, ...]) -> View:
    return restrided(result, shape, row_major("float64", shape).strides)
