"""The BLAS routines that are one product. Here their flags become views and forms, so nothing below knows of them."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..calls.routine import COLUMNS, ROWS
from ..calls.views import View, checked_shape, restrided, transposed
from ..core.choices import check_flags
from ..core.triangle import LOWER, UPPER
from ..gemm.forms import AFTER, BEFORE, JOINED, SYMMETRIC, UNIT_AFTER, UNIT_BEFORE, Factor
from ..gemm.routine import Factors, Product


@dataclass(frozen=True, eq=False)
class _Flagged(Product):
    """A routine whose fields are flags, with the names that BLAS gives them."""

    @classmethod
    def of(cls, *flags: str) -> "_Flagged":
        """Check the flags, and return the one instance that all calls with them share."""
        try:
            return _instances[cls, flags]
        except (KeyError, TypeError):  # A flag that is not hashable fails its check.
            check_flags(**vars(routine := cls(*flags)))
        return _instances.setdefault((cls, flags), routine)


_instances: dict[tuple[type, tuple[str, ...]], _Flagged] = {}


@dataclass(frozen=True, eq=False)
class Gemm(_Flagged):
    trans_a: str
    trans_b: str

    def factors(self, operands: Mapping[str, View]) -> Factors:
        return Factors(_op(operands["a"], self.trans_a), _op(operands["b"], self.trans_b))

    def summed_axes(self) -> list[tuple[int, int]]:
        return [(COLUMNS if self.trans_a == "n" else ROWS, ROWS if self.trans_b == "n" else COLUMNS)]


@dataclass(frozen=True, eq=False)
class Gemv(_Flagged):
    trans: str
    takes_vectors = True

    def factors(self, operands: Mapping[str, View]) -> Factors:
        checked_shape("a", operands["a"], 2)
        return _beside(_op(operands["a"], self.trans), operands, "left")

    def summed_axes(self) -> list[tuple[int, int]]:
        return [(COLUMNS if self.trans == "n" else ROWS, ROWS)]


@dataclass(frozen=True, eq=False)
class Symm(_Flagged):
    side: str
    uplo: str

    def factors(self, operands: Mapping[str, View]) -> Factors:
        a = _square(operands["a"])
        # The form reads its first array from the diagonal on along k. For the left operand that is an upper triangle.
        first, second = (a, transposed(a)) if (self.uplo == "upper") == (self.side == "left") else (transposed(a), a)
        return _beside(Factor(first, SYMMETRIC, second=second), operands, self.side)

    def summed_axes(self) -> list[tuple[int, int]]:
        return [(COLUMNS, ROWS) if self.side == "left" else (ROWS, COLUMNS)]


class Symv(Symm):
    takes_vectors = True


@dataclass(frozen=True, eq=False)
class Trmm(_Flagged):
    side: str
    uplo: str
    trans: str
    diag: str

    def factors(self, operands: Mapping[str, View]) -> Factors:
        is_upper = (self.uplo == "upper") == (self.trans == "n")
        forms = (AFTER, UNIT_AFTER) if is_upper == (self.side == "left") else (BEFORE, UNIT_BEFORE)
        matrix = _op(_square(operands["a"]), self.trans)._replace(form=forms[self.diag == "unit"])
        return _beside(matrix, operands, self.side)

    def summed_axes(self) -> list[tuple[int, int]]:
        on_left = self.side == "left"
        return [(COLUMNS if on_left == (self.trans == "n") else ROWS, ROWS if on_left else COLUMNS)]


class Trmv(Trmm):
    takes_vectors = True


@dataclass(frozen=True, eq=False)
class Syrk(_Flagged):
    uplo: str
    trans: str

    def factors(self, operands: Mapping[str, View]) -> Factors:
        """Return A Aᵀ, or with `trans`, op(A) A."""
        checked_shape("a", operands["a"], 2)
        left = _op(operands["a"], self.trans)
        return Factors(left, Factor(transposed(left.view)), UPPER if self.uplo == "upper" else LOWER)


class Syr2k(Syrk):
    def factors(self, operands: Mapping[str, View]) -> Factors:
        """Return [A B] [B A]ᵀ, so that the two products are one sum."""
        (x, *_), _, triangle = super().factors(operands)
        a, b = operands["a"], operands["b"]
        if checked_shape("b", b, 2) != a.shape:
            raise ValueError(f"a has shape {a.shape} and b has shape {b.shape}. Pass two of one shape.")
        y = _op(b, self.trans).view
        left = Factor(_as_half(y, 1), JOINED, self.trans == "c", _as_half(x, 0))
        return Factors(left, Factor(transposed(_as_half(x, 1)), JOINED, second=transposed(_as_half(y, 0))), triangle)

    def summed_axes(self) -> list[tuple[int, int]]:
        return [(ROWS, ROWS), (COLUMNS, COLUMNS)]


def _as_half(view: View, number: int) -> View:
    """Return the view as the left (0) or right (1) half of a matrix twice as wide. The other half must not be read."""
    (rows, k), (down, across) = view.shape, view.layout.strides
    across *= k > 1
    return restrided(view, (rows, 2 * k), (down, across), -number * k * across)


def _op(view: View, trans: str) -> Factor:
    """Return BLAS's op(X): the matrix, its transpose, or its conjugate transpose."""
    return Factor(view if trans == "n" else transposed(view), conjugate=trans == "c")


def _square(a: View) -> View:
    rows, columns = checked_shape("a", a, 2)
    if rows != columns:
        raise ValueError(f"a has shape {a.shape}. Pass a square matrix.")
    return a


def _beside(matrix: Factor, operands: Mapping[str, View], side: str) -> Factors:
    """Return the product that has the matrix on that side of the other operand, the matrix b or the vector x."""
    name = "x" if "x" in operands else "b"
    other = Factor(operands[name])
    shape, size = checked_shape(name, other.view, 1 if name == "x" else 2), matrix.view.shape[1]
    if shape[0 if side == "left" else 1] != size:
        along = "elements" if name == "x" else "rows" if side == "left" else "columns"
        raise ValueError(f"{name} has shape {shape}. To go with a it needs {size} {along}.")
    return Factors(matrix, other) if side == "left" else Factors(other, matrix)
