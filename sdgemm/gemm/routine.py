"""The routines that are one product, into the caller's own outputs or into new ones."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..calls.options import check_real
from ..calls.recorder import Recorder
from ..calls.routine import COLUMNS, ROWS, Routine
from ..calls.views import View, check_operand_type
from ..core.arithmetic import INTEGER
from ..core.errors import check_choice
from ..core.layout import Axis
from ..core.triangle import EVERYTHING, Triangle
from .families import PATHS, Family
from .forms import Factor
from .operation import multiply
from .problem import parts_of, result_shape, result_types


class Factors(NamedTuple):
    """What a routine multiplies, and which of the results it wants."""

    a: Factor
    b: Factor
    triangle: Triangle = EVERYTHING


class Results(NamedTuple):
    old_cd: View | None  # the caller's CD, to read
    cd: View | None  # These two are to be written. Each is the caller's, or new, or None if it is not wanted.
    c: View | None


class Product(Routine):
    """A call that takes `sdgemm`'s alpha, beta, outputs and keywords. A subclass says what the factors are."""

    result_names = ("cd", "c")  # the caller's names for CD and C, or "" for one that cannot be passed
    takes_vectors = False  # whether numpy.matmul's rules for operands of one dimension apply

    @abstractmethod
    def factors(self, operands: Mapping[str, View]) -> Factors:
        """Check the shapes of the call's operands, and return the product that they make."""

    def summed_axes(self) -> list[tuple[int, int]]:
        """Return each axis of `a` that is paired with an axis of the other operand, and that axis."""
        return [(COLUMNS, ROWS)]

    def paired_axes(self, dimensions: Mapping[str, int]) -> Iterator[tuple[Axis, Axis]]:
        if other := next((name for name in ("b", "x") if name in dimensions), None):
            for axis, other_axis in self.summed_axes():  # A vector has only its last axis.
                yield ("a", max(axis, -dimensions["a"])), (other, max(other_axis, -dimensions[other]))
            yield from ((("a", axis), (other, axis)) for axis in range(-dimensions["a"], ROWS))

    def mode(self, recorder: Recorder) -> str:
        return recorder.options.mode

    def record(self, recorder: Recorder) -> tuple[View | None, View | None]:
        (a, b, triangle), (old_cd, cd, c) = self.check(recorder)
        if triangle.sign:
            # A new array gets zeros in the other triangle, unless it replaces an immutable cd, whose values it keeps.
            if cd and not old_cd:
                recorder.fill(cd, 0.0, triangle.complement())
            elif cd and old_cd and cd is not old_cd:
                recorder.convert(old_cd, cd, triangle.complement())
            if c and self.result_names[1] not in recorder.views:
                recorder.fill(c, 0.0, triangle.complement())
        multiply(recorder, a, b, cd, mode=self.mode(recorder), scalars=None, c=c, cd_in=old_cd, triangle=triangle)
        return cd, c

    def check(self, recorder: Recorder) -> tuple[Factors, Results]:
        """Check all of the call's arguments, and make the results that the caller did not give."""
        outputs, path, mode = recorder.options.outputs, recorder.options.path, self.mode(recorder)
        if path is not None and not isinstance(path, Family):  # The tuner and the tests force parameters too.
            check_choice("path", path, PATHS)
        operands = dict(recorder.views)
        old_cd, c = (operands.pop(name, None) for name in self.result_names)
        if not recorder.scalar_facts[1].is_zero and old_cd is None:
            raise ValueError("beta is not 0, so CD is read, but cd is None. Pass cd, or beta=0.")
        if outputs == "cd" and c:
            raise ValueError("c is given, but outputs='cd' would not write it. Leave one of them out.")
        for name, view in operands.items():
            if mode == INTEGER and view.dtype != "int8":
                raise TypeError(f"{name} has dtype {view.dtype}. Pass int8, or use matmul, whose sums are float64.")
            check_operand_type(name, view.dtype, mode)
        factors = a, b, _ = self.factors(operands)
        _check_dimensions("a", a.view, self.takes_vectors)
        _check_dimensions("b", b.view, self.takes_vectors)

        shape, parts = result_shape(a.view.shape, b.view.shape), parts_of(a, b)
        wide, narrow = types = result_types(parts, mode)
        for name, dtype, given in zip(self.result_names, types, (old_cd, c), strict=True):
            if given:
                check_result(name, given, dtype, shape)
        if parts == 1:
            check_real(recorder.scalar_facts)
        cd = old_cd
        if outputs == "c":
            cd = None
        elif old_cd is None or (recorder.immutable and self.result_names[0] != "out"):
            cd = recorder.new(shape, wide)
        return factors, Results(old_cd, cd, c or (None if outputs == "cd" else recorder.new(shape, narrow)))


def _check_dimensions(name: str, view: View, takes_vectors: bool) -> None:
    if len(view.shape) < (least := 1 if takes_vectors else 2):
        cure = "matmul takes vectors." if view.shape else "To scale an array by a number, use *."
        raise ValueError(f"{name} has shape {view.shape}, and needs {least} or more dimensions. {cure}")


def check_result(name: str, view: View, dtype: str, shape: tuple[int, ...]) -> None:
    if view.dtype != dtype:
        raise TypeError(f"{name} has dtype {view.dtype}. Pass an array of {dtype}.")
    if view.shape != shape:
        raise ValueError(f"{name} has shape {view.shape}. Pass an array of the result's shape, {shape}.")


class _PlainProduct(Product):
    """a @ b. Its instances below are shared, and are compared by identity, which costs a small call least."""

    def __init__(self, result_names: tuple[str, str], takes_vectors: bool) -> None:
        self.result_names, self.takes_vectors = result_names, takes_vectors

    def factors(self, operands: Mapping[str, View]) -> Factors:
        return Factors(Factor(operands["a"]), Factor(operands["b"]))


class _IntegerProduct(_PlainProduct):
    consumer = INTEGER

    def mode(self, recorder: Recorder) -> str:
        return INTEGER


SDGEMM = _PlainProduct(("cd", "c"), takes_vectors=False)
MATMUL_WIDE = _PlainProduct(("out", ""), takes_vectors=True)
MATMUL_NARROW = _PlainProduct(("", "out"), takes_vectors=True)
INT8_GEMM = _IntegerProduct(("c", ""), takes_vectors=True)
