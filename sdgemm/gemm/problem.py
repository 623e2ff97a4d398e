"""The Problem: a product whose shapes have been checked, and whose transposes and broadcasts have become strides.

A Problem has the axes (*batch, m, n, k), with at least two batch axes. Each array has a stride for every axis, which
is zero where it does not depend on that axis: A on n, B on m, the results on k, and whatever is broadcast.
"""

from math import prod
from typing import NamedTuple

from ..calls.views import View, transposed
from ..core.arithmetic import DOUBLE_FACTOR, INTEGER, LONG_SLICE, SEGMENT
from ..core.layout import SUPERACCUMULATOR, WIDE_TYPES, Operand
from ..core.triangle import EVERYTHING, Triangle
from .forms import PLAIN, TRIANGULAR, Factor

M, N, K = -3, -2, -1

# The arrays of a Problem, in order. A2 and B2 are the second arrays of some forms. TABLE belongs to a batch whose
# members are not evenly spaced, and says where each of them lies.
A, B, A2, B2, CD_IN, CD, C, TABLE = range(8)


class Problem(NamedTuple):
    mode: str
    shape: tuple[int, ...]
    arrays: tuple[Operand | None, ...]  # None for an array that is neither read nor written
    parts: int = 1  # 2 if it is complex
    triangle: Triangle = EVERYTHING  # the results that are wanted
    forms: tuple[str, str] = (PLAIN, PLAIN)  # of A and of B
    conjugates: tuple[bool, bool] = (False, False)

    @property
    def outputs(self) -> int:
        return prod(self.shape[:K])

    @property
    def segment(self) -> int:
        """The indices of k in one segment. Each index gives a complex sum two terms, so it has half as many."""
        return LONG_SLICE if self.mode == INTEGER else SEGMENT // self.parts

    @property
    def sum_type(self) -> str:
        return result_types(1, self.mode)[0]

    @property
    def has_triangular_operand(self) -> bool:
        return any(form in TRIANGULAR for form in self.forms)

    @property
    def leaves_superaccumulators(self) -> bool:
        """Whether cd takes the sums of a correctly-rounded product before they are rounded."""
        cd = self.arrays[CD]
        return cd is not None and cd.dtype == SUPERACCUMULATOR

    def in_parts(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape of the real product that computes a block, in which n and k count parts of numbers."""
        return (*shape[:N], shape[N] * self.parts, shape[K] * self.parts)

    def transposed(self) -> "Problem":
        """Return the problem that finds the same sums as Bᵀ Aᵀ. For real operands the bits are the same too."""

        def swap(axes: tuple[int, ...]) -> tuple[int, ...]:
            return (*axes[:M], axes[N], axes[M], axes[K])

        a, b, a2, b2, *rest = (x and x._replace(strides=swap(x.strides)) for x in self.arrays)
        return self._replace(
            shape=swap(self.shape),
            arrays=(b, a, b2, a2, *rest),
            triangle=self.triangle._replace(sign=-self.triangle.sign),
            forms=self.forms[::-1],
            conjugates=self.conjugates[::-1],
        )


def result_types(parts: int, mode: str) -> tuple[str, str]:
    """Return the types of CD and of C."""
    if mode == INTEGER:
        return "int32", "int32"
    return ("float64", "float32") if parts == 1 else ("complex128", "complex64")


def parts_of(a: Factor, b: Factor) -> int:
    """Return 2 if the product is complex, and 1 if it is real."""
    return 1 + any(view and view.dtype.startswith("complex") for view in (a.view, b.view, a.second, b.second))


def result_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of the product of operands of these shapes, by the rules of numpy.matmul."""
    if a[-1] != (rows := b[-2:][0]):
        raise ValueError(
            f"a has shape {a} and b has shape {b}: a's {a[-1]} columns do not match b's {rows} rows. "
            "To multiply by a transpose, pass a.T or b.T."
        )
    count = max(len(a), len(b), 2) - 2
    pairs = list(zip(*((1,) * (count - len(x[:-2])) + x[:-2] for x in (a, b)), strict=True))
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        raise ValueError(
            f"a has shape {a} and b has shape {b}: their leading dimensions {a[:-2]} and {b[:-2]} do not "
            "broadcast. Each pair must be equal, or one of them 1."
        )
    return (*(y if x == 1 else x for x, y in pairs), *a[-2:-1], *b[1:][-1:])


def make_problem(
    mode: str,
    a: Factor,
    b: Factor,
    cd: View | None,
    c: View | None = None,
    cd_in: View | None = None,
    triangle: Triangle = EVERYTHING,
    reads_operands: bool = True,
) -> Problem:
    """Return the Problem of a product whose types and shapes are valid. Operands of one dimension are vectors."""
    if a.view.dtype in WIDE_TYPES or b.view.dtype in WIDE_TYPES:
        mode = DOUBLE_FACTOR
    has_rows, has_columns = len(a.view.shape) > 1, len(b.view.shape) > 1
    shape = result_shape(a.view.shape, b.view.shape)
    batch = shape[: len(shape) - has_rows - has_columns]
    m, n = a.view.shape[-2] if has_rows else 1, b.view.shape[-1] if has_columns else 1
    k, parts = a.view.shape[-1] * reads_operands, parts_of(a, b)

    def operand(view: View | None, *depends: bool) -> Operand | None:
        """Give the view's last axes to those of m, n and k on which it depends, and the rest to the batch."""
        if view is None:
            return None
        strides = view.layout.broadcast_strides
        own = len(strides) - sum(depends)
        last = iter(strides[own:])
        return view.layout.operand(
            [*[0] * (len(batch) - own), *strides[:own], *(next(last) if on else 0 for on in depends)]
        )

    of_a = [operand(view if k else None, has_rows, False, True) for view in (a.view, a.second)]
    of_b = [operand(view and transposed(view) if k else None, False, has_columns, True) for view in (b.view, b.second)]
    results = [operand(view, has_rows, has_columns, False) for view in (cd_in, cd, c)]
    problem = Problem(mode, (*batch, m, n, k), (of_a[0], of_b[0], of_a[1], of_b[1], *results, None), parts, triangle)
    if k:
        conjugates = a.conjugate and parts > 1, b.conjugate and parts > 1
        problem = problem._replace(forms=(a.form, b.form), conjugates=conjugates)
    return _with_merged_batch(problem)


def _with_merged_batch(problem: Problem) -> Problem:
    """Merge batch axes into each other, or into m, where strides allow. The longest then come last."""
    arrays = [x for x in problem.arrays if x]
    axes = list(zip(problem.shape, zip(*(x.strides for x in arrays), strict=True), strict=True))
    merged = [axes[M]]
    for length, strides in reversed(axes[:M]):
        inner_length, inner = merged[0]
        if length == 1:
            continue
        if strides == tuple(inner_length * stride for stride in inner):
            merged[0] = (length * inner_length, inner)
        elif inner_length == 1 and not (problem.arrays[B] and strides[B]):  # With one B, each member is a row of A.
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
