"""A call that is one product, on the caller's own outputs: arrays -> Problem -> Plan -> launches."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..arrays.base import View
from ..arrays.overlap import overlap, overlaps_itself
from ..core.plan import Plan
from ..core.problem import Request, make_problem
from ..core.structure import EVERYTHING, Structure, Triangle
from .arguments import check_real, number
from .site import Factor, Options, Site


class Product(NamedTuple):
    a: Factor
    b: Factor
    triangle: Triangle = EVERYTHING
    vectors: bool = False  # b may have one dimension, and then so has the result


class Call(Site):
    """A call whose arguments have all been checked. Nothing is allocated or written before `run`.

    `compose` makes the product out of the inputs' views. Without it, the inputs are a and b as they stand.
    """

    def __init__(
        self,
        inputs: dict[str, Any],
        alpha: Any,
        beta: Any,
        cd: Any,
        c: Any,
        options: Options,
        compose: Callable[..., Product] | None = None,
    ) -> None:
        self.alpha, self.beta = number("alpha", alpha), number("beta", beta)
        if self.beta != 0 and cd is None:
            raise ValueError(f"beta is {beta}, so CD is read, but cd is None. Pass cd, or beta=0.")
        if options.outputs == "cd" and c is not None:
            raise ValueError("c is given, but outputs='cd' would not write it. Leave one of them out.")
        cd_name, c_name = ("out", "out") if options.vectors else ("c" if options.integers else "cd", "c")
        given = dict(inputs)
        if cd is not None:
            given[cd_name] = cd
        if c is not None:
            given[c_name] = c
        super().__init__(given, options)
        self.cd = None if cd is None else self.views.pop(cd_name)
        self.c = None if c is None else self.views.pop(c_name)
        self._compose = compose
        self._make_problem()
        if self.problem.parts == 1:
            check_real(alpha=self.alpha, beta=self.beta)

        self.copied_an_input = False
        self._targets: list[View] = []  # the caller's arrays that will be written
        if self.cd and self.request.writes_cd and not self.request.new_cd:
            self._add_target(cd_name, self.cd)
        if self.c:
            self._add_target(c_name, self.c)
            if self.cd and self._overlap(self.c, self.cd):
                raise ValueError("c overlaps cd in memory. Pass separate arrays.")

    def _make_problem(self) -> None:
        options, structure, vectors = self.options, None, self.options.vectors
        if self._compose:
            a, b, triangle, vectors = self._compose(*self.views.values())
            self._operands = a.view, b.view, a.second, b.second
            structure = Structure(a.reading, b.reading, triangle)
        else:
            self._operands = self.views["a"], self.views["b"], None, None
        self.request = Request(
            options.arithmetic,
            self._operands[0].layout,
            self._operands[1].layout,
            self.cd and self.cd.layout,
            self.c and self.c.layout,
            self.alpha != 0,
            self.beta != 0,
            options.outputs != "c",
            options.outputs != "cd",
            self.cd is None or (self.arrays.immutable and not options.vectors),
            vectors,
            structure,
        )
        self.problem, self.shape = make_problem(self.request)

    def _add_target(self, name: str, view: View) -> None:
        if self.arrays.immutable or not view.writable:
            raise ValueError(f"{name} is read-only. Pass a writable array, or none to have one made.")
        if overlaps_itself(view.layout):
            raise ValueError(f"{name} has strides {view.layout.strides}, so its elements overlap. Pass a copy.")
        self._targets.append(view)

    def _overlap(self, x: View, y: View) -> bool:
        return overlap(x.layout, self.arrays.locate(x), y.layout, self.arrays.locate(y))

    def explain(self) -> Plan:
        return self.plan(self.problem, to_run=False)

    def run(self) -> tuple[Any, Any]:
        with self:
            if self._targets and self.alpha != 0:
                self.detach_overwritten_inputs()
            plan = self.plan(self.problem)
            cd, c = self.results()
            self.execute(plan, (*self._operands, self.cd, cd, c), self.alpha, self.beta, self.options.progress)
            if self.problem.triangle.sign:
                self._fill_other_triangle(cd, c)
            return self.deliver(cd, c)

    def results(self) -> tuple[View | None, View | None]:
        """The arrays to write: the caller's, or new ones."""
        request, (wide, narrow) = self.request, self.problem.result_types
        cd = c = None
        if request.writes_cd:
            cd = self.arrays.empty(self.shape, wide) if request.new_cd else self.cd
        if request.writes_c:
            c = self.c or self.arrays.empty(self.shape, narrow)
        return cd, c

    def deliver(self, cd: View | None, c: View | None) -> tuple[Any, Any]:
        return cd and self.arrays.result(cd), c and self.arrays.result(c)

    def detach_overwritten_inputs(self) -> None:
        for name, view in self.views.items():
            if any(self._overlap(view, target) for target in self._targets):
                self.views[name], size = self.arrays.detach(view, name, self.memory_limit)
                self.spend(size)
                self.copied_an_input = True
                self._make_problem()

    def _fill_other_triangle(self, cd: View | None, c: View | None) -> None:
        """A new array gets zeros there, unless it takes the place of an immutable cd, whose values it keeps."""
        other = self.problem.triangle.complement()
        if cd and cd is not self.cd:
            self.convert(self.cd or cd, cd, float(self.cd is not None), other)
        if c and c is not self.c:
            self.convert(c, c, 0.0, other)
