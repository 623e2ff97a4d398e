"""Views of a call's arrays. A routine builds its products out of these."""

from typing import NamedTuple

from ..core.arithmetic import DOUBLE_PRODUCT, FLOAT_PRODUCT
from ..core.layout import Layout
from ..core.problem import check_operand_type
from ..core.structure import PLAIN, Reading


class View(NamedTuple):
    layout: Layout
    slot: int  # which of the call's arrays it is in
    offset: int = 0  # from that array's first element to its own, in bytes
    writable: bool = True


class Factor(NamedTuple):
    """One operand of a product, and how it is read."""

    view: View
    form: str = PLAIN
    conjugate: bool = False
    second: View | None = None

    @property
    def reading(self) -> Reading:
        return Reading(self.form, self.conjugate, self.second and self.second.layout)


def restrided(view: View, shape: tuple[int, ...], strides: tuple[int, ...], shift: int = 0) -> View:
    return view._replace(layout=view.layout._replace(shape=shape, strides=strides), offset=view.offset + shift)


def transposed(view: View) -> View:
    _, shape, strides, *_ = view.layout
    return restrided(view, (*shape[:-2], *shape[-2:][::-1]), (*strides[:-2], *strides[-2:][::-1]))


def part(view: View, *slices: slice) -> View:
    """What indexing by these slices would give."""
    _, shape, strides, *_ = view.layout
    ranges = [range(length)[cut] for length, cut in zip(shape, (*slices, *[slice(None)] * len(shape)), strict=False)]
    axes = list(zip(ranges, strides, strict=True))
    shift = sum(indices.start * stride for indices, stride in axes)
    return restrided(view, tuple(map(len, ranges)), tuple(indices.step * stride for indices, stride in axes), shift)


def as_columns(vector: View, count: int) -> View:
    """A matrix whose every column is the vector."""
    return restrided(vector, (*vector.layout.shape, count), (*vector.layout.strides, 0))


def as_rows(vector: View, count: int) -> View:
    return transposed(as_columns(vector, count))


def checked_shape(
    name: str, view: View, dimensions: int, real: bool = False, mode: str = DOUBLE_PRODUCT
) -> tuple[int, ...]:
    """The shape of an operand that must be a matrix or a vector."""
    dtype = view.layout.dtype
    if real and dtype.startswith("complex"):
        raise TypeError(f"{name} has dtype {dtype}. Pass real data, such as its real and imaginary parts as columns.")
    check_operand_type(name, dtype, mode)
    if len(view.layout.shape) != dimensions:
        wanted = "a vector, with one dimension" if dimensions == 1 else "a matrix, with two dimensions"
        raise ValueError(f"{name} has shape {view.layout.shape}. Pass {wanted}.")
    return view.layout.shape


def rows_of_floats(name: str, view: View, function: str) -> tuple[int, ...]:
    """The shape of a matrix whose values float32 must hold."""
    if view.layout.dtype == "float64":
        raise TypeError(
            f"{name} has dtype float64, and {function} takes float32. If rounding is acceptable, pass "
            f"{name}.astype(numpy.float32), or your library's equivalent."
        )
    return checked_shape(name, view, 2, real=True, mode=FLOAT_PRODUCT)
