"""The route of every call on arrays: arrays -> Problem -> Plan -> launches."""

from typing import Any, NamedTuple

from ..arrays import open_arrays
from ..arrays.base import View
from ..arrays.overlap import overlap, overlaps_itself
from ..core.arithmetic import MODES
from ..core.device import Device
from ..core.errors import check_choice
from ..core.plan import Plan
from ..core.problem import K, Request, make_problem
from ..execution.first_use import current_plan, trusted_plan
from ..execution.host import run_on_host
from ..execution.resident import NO_ADDRESS, run_resident
from ..planning.placement import faster_device
from ..runtime.discovery import chosen_device, default_devices
from ..runtime.fork import check_not_forked
from .arguments import byte_limit, check_path, real_number


class Options(NamedTuple):
    """A call's keywords, as yet unchecked."""

    outputs: str
    mode: str
    device: Any
    path: Any
    memory_limit: Any
    progress: bool = False
    vectors: bool = False  # it is a call of matmul


class Call:
    """A call whose arguments have all been checked. Nothing is allocated or written before `run`."""

    def __init__(self, a: Any, b: Any, alpha: Any, beta: Any, cd: Any, c: Any, options: Options) -> None:
        outputs, mode, device, path, memory_limit, self.progress, vectors = options
        check_not_forked()
        check_choice("mode", mode, MODES)
        check_choice("outputs", outputs, ("both", "cd", "c"))
        check_path(path)
        self.alpha, self.beta = real_number("alpha", alpha), real_number("beta", beta)
        self.wanted_device, self.path, self.memory_limit = device, path, byte_limit(memory_limit)
        if self.beta != 0 and cd is None:
            raise ValueError(f"beta is {beta}, so CD is read, but cd is None. Pass cd, or beta=0.")
        if outputs == "cd" and c is not None:
            raise ValueError("c is given, but outputs='cd' would not write it. Leave one of them out.")

        cd_name, c_name = ("out", "out") if vectors else ("cd", "c")
        given = {"a": a, "b": b}
        if cd is not None:
            given[cd_name] = cd
        if c is not None:
            given[c_name] = c
        self.arrays = arrays = open_arrays(given, device)
        self.a, self.b = arrays.view(a, "a"), arrays.view(b, "b")
        self.cd = None if cd is None else arrays.view(cd, cd_name)
        self.c = None if c is None else arrays.view(c, c_name)
        self.request = Request(
            mode,
            self.a.layout,
            self.b.layout,
            self.cd and self.cd.layout,
            self.c and self.c.layout,
            self.alpha != 0,
            self.beta != 0,
            outputs != "c",
            outputs != "cd",
            cd is None or (arrays.immutable and not vectors),
            vectors,
        )
        self.problem, self.shape = make_problem(self.request)

        self.copied_an_input = False
        self.targets: list[View] = []  # the caller's arrays that will be written
        if self.cd and self.request.writes_cd and not self.request.new_cd:
            self._add_target(cd_name, self.cd)
        if self.c:
            self._add_target(c_name, self.c)
            if self.cd and self._overlap(self.c, self.cd):
                raise ValueError("c overlaps cd in memory. Pass separate arrays.")

    def _add_target(self, name: str, view: View) -> None:
        if self.arrays.immutable or not view.writable:
            raise ValueError(f"{name} is read-only. Pass a writable array, or none to have one made.")
        if overlaps_itself(view.layout):
            raise ValueError(f"{name} has strides {view.layout.strides}, so its elements overlap. Pass a copy.")
        self.targets.append(view)

    def _overlap(self, x: View, y: View) -> bool:
        return overlap(x.layout, self.arrays.locate(x), y.layout, self.arrays.locate(y))

    def _device(self) -> Device:
        if self.arrays.stream:
            return self.arrays.stream.device
        wanted = self.arrays.default_device if self.wanted_device is None else self.wanted_device
        if device := chosen_device(wanted):
            return device
        best, cpu = default_devices()
        return best if self.path else faster_device(self.problem, best, cpu)

    def explain(self) -> Plan:
        return current_plan(self.problem, self._device(), not self.arrays.stream, self.path, self.memory_limit)

    def run(self) -> tuple[Any, Any]:
        arrays, request = self.arrays, self.request
        try:
            if self.targets and request.reads_operands:
                self._detach_overwritten_inputs()
            plan = trusted_plan(self.problem, self._device(), not arrays.stream, self.path, self.memory_limit)
            cd = c = None
            if request.writes_cd:
                cd = arrays.empty(self.shape, "float64") if request.new_cd else self.cd
            if request.writes_c:
                c = self.c or arrays.empty(self.shape, "float32")

            operands = (self.b, self.a) if plan.transposed else (self.a, self.b)
            views = (*operands, self.cd, cd, c, None)
            alpha = self.alpha if self.problem.shape[K] else 0.0  # With k = 0 there is no sum, even for alpha = Inf.
            if arrays.stream:
                addresses = [(x.buffer, x.offset) if x else NO_ADDRESS for x in views]
                run_resident(plan, arrays.stream, addresses, alpha, self.beta, self.progress)
            else:
                run_on_host(plan, [x.offset if x else 0 for x in views], alpha, self.beta, self.progress)
            return cd and arrays.result(cd), c and arrays.result(c)
        finally:
            arrays.finish()

    def _detach_overwritten_inputs(self) -> None:
        for name in ("a", "b"):
            view = getattr(self, name)
            if any(self._overlap(view, target) for target in self.targets):
                copy, size = self.arrays.detach(view, name, self.memory_limit)
                setattr(self, name, copy)
                self.copied_an_input = True
                self.memory_limit = self.memory_limit and self.memory_limit - size
                self.problem, _ = make_problem(self.request._replace(a=self.a.layout, b=self.b.layout))
