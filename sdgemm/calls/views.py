"""Views of a call's arrays, which a routine slices and transposes without touching any data, and checks of them."""

from typing import NamedTuple

from ..core.arithmetic import DOUBLE_MODES, DOUBLE_PRODUCT, FLOAT_PRODUCT
from ..core.layout import ITEM_SIZES, OPERAND_TYPES, WIDE_TYPES, Layout


class View(NamedTuple):
    """Some elements of one of a call's arrays. It has no address, so it holds for every call that looks the same."""

    layout: Layout
    slot: int  # which of the call's arrays it is in
    offset: int = 0  # from that array's first element to its own, in bytes
    writable: bool = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def dtype(self) -> str:
        return self.layout.dtype


def restrided(view: View, shape: tuple[int, ...], strides: tuple[int, ...], shift: int = 0) -> View:
    """Return a view of the same array with this shape and these strides, which starts `shift` bytes later."""
    return view._replace(layout=view.layout._replace(shape=shape, strides=strides), offset=view.offset + shift)


def as_records(words: View, dtype: str) -> View:
    """Return a view in which each run of words along the last axis, which has no gaps, is one element of that type."""
    assert words.shape[-1] * ITEM_SIZES[words.dtype] == ITEM_SIZES[dtype]
    layout = words.layout._replace(dtype=dtype, shape=words.shape[:-1], strides=words.layout.strides[:-1])
    return words._replace(layout=layout)


def transposed(view: View) -> View:
    """Return the view with its last two axes swapped."""
    _, shape, strides, *_ = view.layout
    return restrided(view, (*shape[:-2], *shape[-2:][::-1]), (*strides[:-2], *strides[-2:][::-1]))


def part(view: View, *slices: slice) -> View:
    """Return what indexing an array by these slices would give."""
    _, shape, strides, *_ = view.layout
    ranges = [range(length)[cut] for length, cut in zip(shape, (*slices, *[slice(None)] * len(shape)), strict=False)]
    axes = list(zip(ranges, strides, strict=True))
    shift = sum(indices.start * stride for indices, stride in axes)
    return restrided(view, tuple(map(len, ranges)), tuple(indices.step * stride for indices, stride in axes), shift)


def broadcast(view: View, shape: tuple[int, ...]) -> View:
    """Return the view repeated to that shape, by numpy's rules."""
    return restrided(view, shape, (0,) * (len(shape) - len(view.shape)) + view.layout.broadcast_strides)


def as_columns(vector: View, count: int) -> View:
    """Return a matrix of `count` columns, each of which is the vector."""
    return restrided(vector, (*vector.shape, count), (*vector.layout.strides, 0))


def as_rows(vector: View, count: int) -> View:
    """Return a matrix of `count` rows, each of which is the vector."""
    return transposed(as_columns(vector, count))


def diagonal(square: View) -> View:
    """Return a square matrix's diagonal, as a matrix of one row."""
    return restrided(square, (1, square.shape[0]), (0, sum(square.layout.strides)))


def checked_shape(
    name: str, view: View, dimensions: int, real: bool = False, mode: str = DOUBLE_PRODUCT
) -> tuple[int, ...]:
    """Return an operand's shape, after checking that it is a matrix or a vector of a type that the mode takes."""
    if real and view.dtype.startswith("complex"):
        raise TypeError(
            f"{name} has dtype {view.dtype}. Pass real data, such as its real and imaginary parts as columns."
        )
    check_operand_type(name, view.dtype, mode)
    if len(view.shape) != dimensions:
        wanted = "a vector, with one dimension" if dimensions == 1 else "a matrix, with two dimensions"
        raise ValueError(f"{name} has shape {view.shape}. Pass {wanted}.")
    return view.shape


def rows_of_floats(name: str, view: View, function: str) -> tuple[int, ...]:
    """Return an operand's shape, after checking that it is a real matrix of a type that float32 holds."""
    if view.dtype == "float64":
        raise TypeError(
            f"{name} has dtype float64, and {function} takes float32. If rounding is acceptable, pass "
            f"{name}.astype(numpy.float32), or your library's equivalent."
        )
    return checked_shape(name, view, 2, real=True, mode=FLOAT_PRODUCT)


def check_operand_type(name: str, dtype: str, mode: str) -> None:
    """Raise a TypeError, which says how to convert the operand, unless the mode multiplies its type."""
    if dtype in OPERAND_TYPES or (dtype in WIDE_TYPES and mode in DOUBLE_MODES):
        return
    narrow = "complex64" if dtype.startswith("complex") else "float32"
    conversion = f"{name}.astype(numpy.{narrow}), or your library's equivalent"
    if dtype in WIDE_TYPES:
        raise TypeError(
            f"{name} has dtype {dtype}, and mode {mode!r} multiplies {narrow}. Pass mode={DOUBLE_PRODUCT!r}, which "
            f"takes {dtype}. Or, if rounding is acceptable, pass {conversion}."
        )
    wide = "complex128" if dtype.startswith("complex") else "float64"
    if dtype.startswith(("float8", "float4", "float6", "int4", "uint4", "complex32")):  # float32 holds these.
        cure = f"Pass {conversion}"
    elif mode not in DOUBLE_MODES:
        cure = f"If rounding is acceptable, pass {conversion}"
    else:
        condition = "Pass" if dtype in ("int32", "uint32") else f"If {wide} holds its values, pass"
        cure = f"{condition} {name}.astype(numpy.{wide}), or your library's equivalent"
    raise TypeError(f"{name} has dtype {dtype}, which sdgemm does not multiply. {cure}.")
