"""The Problem: a call, with its shapes checked and every flag resolved into strides.

A Problem has the axes (*batch, m, n, k), with at least two batch axes. Each array has a stride for every axis,
which is zero where it does not depend on it: A on n, B on m, the results on k, and whatever is broadcast.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from .arithmetic import DOUBLE_FACTOR, DOUBLE_MODES, DOUBLE_PRODUCT, INTEGER, LONG_SLICE, SEGMENT
from .layout import ITEM_SIZES, OPERAND_TYPES, WIDE_TYPES, Layout, row_major
from .structure import EVERYTHING, PLAIN, TRIANGULAR, Reading, Structure, Triangle

M, N, K = -3, -2, -1

# The arrays of a Problem, in order. A2 and B2 are the second arrays of some forms.
# TABLE says where each member of an irregular batch lies.
A, B, A2, B2, CD_IN, CD, C, TABLE = range(8)


class Operand(NamedTuple):
    dtype: str
    strides: tuple[int, ...]  # in bytes
    swapped: bool = False
    aligned: bool = True
    form: str = PLAIN
    conjugate: bool = False
    fetched: bool = False

    @property
    def item_size(self) -> int:
        return ITEM_SIZES[self.dtype]


class Problem(NamedTuple):
    mode: str
    shape: tuple[int, ...]
    arrays: tuple[Operand | None, ...]  # None where the call neither reads nor writes one
    parts: int = 1  # 2 if it is complex
    triangle: Triangle = EVERYTHING

    @property
    def outputs(self) -> int:
        return prod(self.shape[:K])

    @property
    def segment(self) -> int:
        """In indices of k, each of which gives a complex sum two terms."""
        return LONG_SLICE if self.mode == INTEGER else SEGMENT // self.parts

    @property
    def result_types(self) -> tuple[str, str]:
        return result_types(self.parts, self.mode)

    @property
    def sum_type(self) -> str:
        return result_types(1, self.mode)[0]

    @property
    def has_triangular_operand(self) -> bool:
        return any(x and x.form in TRIANGULAR for x in self.arrays[:A2])

    @property
    def leaves_exacts(self) -> bool:
        """Whether cd takes a correctly-rounded product's sums before their rounding."""
        cd = self.arrays[CD]
        return cd is not None and cd.dtype == "exact"

    @property
    def ends_in_fold(self) -> bool:
        """Product kernels store only real results, and whole tiles of them. The fold stores the others."""
        return self.parts > 1 or self.triangle.sign != 0 or self.has_triangular_operand

    def in_parts(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of the real product that computes a block."""
        return (*shape[:N], shape[N] * self.parts, shape[K] * self.parts)

    def transposed(self) -> "Problem":
        """The same sums as Bᵀ Aᵀ. Products commute, so for real ones the bits are the same too."""

        def swap(axes: tuple[int, ...]) -> tuple[int, ...]:
            return (*axes[:M], axes[N], axes[M], axes[K])

        a, b, a2, b2, *rest = (x and x._replace(strides=swap(x.strides)) for x in self.arrays)
        triangle = self.triangle._replace(sign=-self.triangle.sign)
        return Problem(self.mode, swap(self.shape), (b, a, b2, a2, *rest), self.parts, triangle)


class Request(NamedTuple):
    """What a call asks for, apart from its data. `cd` and `c` are None where the caller gave no array."""

    mode: str
    a: Layout
    b: Layout
    cd: Layout | None
    c: Layout | None
    reads_operands: bool  # alpha != 0
    reads_cd: bool  # beta != 0
    writes_cd: bool
    writes_c: bool
    new_cd: bool  # CD goes to a new array, even if one was given to read
    takes_vectors: bool = False  # numpy.matmul's rules for one-dimensional operands apply
    structure: Structure | None = None
    names: tuple[str, str, str, str] = ("a", "b", "cd", "c")  # as the caller knows them, for messages


def result_types(parts: int, mode: str) -> tuple[str, str]:
    if mode == INTEGER:
        return "int32", "int32"
    return ("float64", "float32") if parts == 1 else ("complex128", "complex64")


@lru_cache(maxsize=1024)
def make_problem(request: Request) -> tuple[Problem, tuple[int, ...]]:
    """Checks a request, and returns its Problem and the shape of its results."""
    a, b = request.a, request.b
    for name, operand in zip(request.names, (a, b), strict=False):
        if request.mode == INTEGER and operand.dtype != "int8":
            raise TypeError(f"{name} has dtype {operand.dtype}. Pass int8, or use matmul, whose sums are float64.")
        check_operand_type(name, operand.dtype, request.mode)
        _check_dimensions(name, operand, request.takes_vectors)
    mode = DOUBLE_FACTOR if a.dtype in WIDE_TYPES or b.dtype in WIDE_TYPES else request.mode
    structure = request.structure or Structure()
    parts = 1 + any(x and x.dtype.startswith("complex") for x in (a, b, structure.a.second, structure.b.second))
    wide, narrow = result_types(parts, mode)
    has_rows, has_columns = len(a.shape) > 1, len(b.shape) > 1
    m, k = a.shape[-2:] if has_rows else (1, *a.shape)
    k_of_b, n = b.shape[-2:] if has_columns else (*b.shape, 1)
    if k != k_of_b:
        raise ValueError(
            f"a has shape {a.shape} and b has shape {b.shape}: a's {k} columns do not match b's {k_of_b} rows. "
            "To multiply by a transpose, pass a.T or b.T."
        )
    batch = _broadcast(a.shape, b.shape)
    shape = batch + (m,) * has_rows + (n,) * has_columns
    for name, dtype, given in zip(request.names[2:], (wide, narrow), (request.cd, request.c), strict=True):
        if given:
            _check_result(name, given, dtype, shape)

    def spread(layout: Layout, *depends: bool) -> Operand:
        """Gives the layout's last axes to those of m, n and k on which it depends."""
        strides = [stride * (length > 1) for length, stride in zip(layout.shape, layout.strides, strict=True)]
        own = len(strides) - sum(depends)
        last = iter(strides[own:])
        axes = [0] * (len(batch) - own) + strides[:own] + [next(last) if on else 0 for on in depends]
        return Operand(layout.dtype, tuple(axes), layout.swapped, layout.aligned, fetched=layout.fetched)

    def result(layout: Layout | None, dtype: str) -> Operand:
        return spread(layout or row_major(dtype, shape), has_rows, has_columns, False)

    def operand_arrays(layout: Layout, reading: Reading, is_b: bool) -> tuple[Operand | None, Operand | None]:
        def one(x: Layout) -> Operand:
            if is_b and has_columns:
                x = x._replace(shape=(*x.shape[:-2], n, k), strides=(*x.strides[:-2], x.strides[-1], x.strides[-2]))
            return spread(x, has_rows and not is_b, has_columns and is_b, True)

        if not k or not request.reads_operands:
            return None, None
        first = one(layout)._replace(form=reading.form, conjugate=reading.conjugate and parts > 1)
        return first, reading.second and one(reading.second)

    (first_a, second_a), (first_b, second_b) = (
        operand_arrays(a, structure.a, False),
        operand_arrays(b, structure.b, True),
    )
    arrays = (
        first_a,
        first_b,
        second_a,
        second_b,
        result(request.cd, wide) if request.reads_cd else None,
        result(None if request.new_cd else request.cd, wide) if request.writes_cd else None,
        result(request.c, narrow) if request.writes_c else None,
        None,
    )
    problem = Problem(mode, (*batch, m, n, k * request.reads_operands), arrays, parts, structure.triangle)
    return simplify(problem), shape


def simplify(problem: Problem) -> Problem:
    """Merges batch axes into each other, or into m, where strides allow. The longest then come last."""
    arrays = [x for x in problem.arrays if x]
    axes = list(zip(problem.shape, zip(*(x.strides for x in arrays), strict=True), strict=True))
    merged = [axes[M]]
    for length, strides in reversed(axes[:M]):
        inner_length, inner = merged[0]
        if length == 1:
            continue
        if strides == tuple(inner_length * stride for stride in inner):
            merged[0] = (length * inner_length, inner)
        elif inner_length == 1 and not _varies_b_or_table(problem, strides):
            merged[0] = (length, strides)
        else:
            merged.insert(0, (length, strides))
    batch = sorted(merged[:-1], key=lambda axis: axis[0])
    axes = [(1, (0,) * len(arrays))] * (2 - len(batch)) + batch + [merged[-1], *axes[N:]]
    new_strides = zip(*(strides for _, strides in axes), strict=True)
    return problem._replace(
        shape=tuple(length for length, _ in axes),
        arrays=tuple(x and x._replace(strides=next(new_strides)) for x in problem.arrays),
    )


def _varies_b_or_table(problem: Problem, strides: tuple[int, ...]) -> bool:
    present = [index for index, x in enumerate(problem.arrays) if x]
    return any(stride and index in (B, TABLE) for index, stride in zip(present, strides, strict=True))


def check_operand_type(name: str, dtype: str, mode: str) -> None:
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


def _check_dimensions(name: str, layout: Layout, vectors: bool) -> None:
    if len(layout.shape) < 2 - vectors:
        cure = "matmul takes vectors." if layout.shape else "To scale an array by a number, use *."
        raise ValueError(f"{name} has shape {layout.shape}, and needs {2 - vectors} or more dimensions. {cure}")


def _check_result(name: str, layout: Layout, dtype: str, shape: tuple[int, ...]) -> None:
    if layout.dtype != dtype:
        raise TypeError(f"{name} has dtype {layout.dtype}. Pass an array of {dtype}.")
    if layout.shape != shape:
        raise ValueError(f"{name} has shape {layout.shape}. Pass an array of the result's shape, {shape}.")


def _broadcast(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    count = max(len(a), len(b), 2) - 2
    pairs = list(zip(*((1,) * (count - len(x[:-2])) + x[:-2] for x in (a, b)), strict=True))
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        raise ValueError(
            f"a has shape {a} and b has shape {b}: their leading dimensions {a[:-2]} and {b[:-2]} do not "
            "broadcast. Each pair must be equal, or one of them 1."
        )
    return tuple(y if x == 1 else x for x, y in pairs)
