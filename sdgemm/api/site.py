"""Where a call's work is done: its arrays, its device, and its keywords. Every routine runs its Problems here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..arrays import open_arrays
from ..arrays.base import View
from ..core.arithmetic import DOUBLE_FACTOR, INTEGER, MODES
from ..core.device import Device
from ..core.errors import check_choice, format_bytes
from ..core.layout import row_major
from ..core.plan import Config, Plan
from ..core.problem import K, Operand, Problem, Request, make_problem
from ..core.structure import EVERYTHING, PLAIN, Reading, Structure, Triangle
from ..execution.first_use import current_plan, trusted_plan
from ..execution.host import run_on_host
from ..execution.resident import NO_ADDRESS, run_resident
from ..paths.elementwise import Convert
from ..planning.placement import faster_device
from ..runtime.discovery import chosen_device, default_devices
from ..runtime.fork import check_not_forked
from .arguments import byte_limit, check_path


class Options(NamedTuple):
    """A call's keywords, as yet unchecked."""

    outputs: str = "both"
    mode: str = "double-product"
    device: Any = None
    path: Any = None
    memory_limit: Any = None
    progress: bool = False
    vectors: bool = False  # it is a call of matmul
    integers: bool = False  # or of int8_gemm

    @property
    def arithmetic(self) -> str:
        return INTEGER if self.integers else self.mode


class Factor(NamedTuple):
    """One operand of a product, and how it is read."""

    view: View
    form: str = PLAIN
    conjugate: bool = False
    second: View | None = None

    @property
    def reading(self) -> Reading:
        return Reading(self.form, self.conjugate, self.second and self.second.layout)


class Site:
    """Use it as a context manager around everything that allocates or runs."""

    def __init__(self, given: dict[str, Any], options: Options) -> None:
        check_not_forked()
        check_choice("mode", options.mode, MODES)
        check_choice("outputs", options.outputs, ("both", "cd", "c"))
        check_path(options.path)
        self.options, self.memory_limit = options, byte_limit(options.memory_limit)
        self.arrays = arrays = open_arrays(given, options.device)
        self.views = {name: arrays.view(array, name) for name, array in given.items()}

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.arrays.finish()

    def device_for(self, problem: Problem) -> Device:
        if self.arrays.stream:
            return self.arrays.stream.device
        if device := chosen_device(self.arrays.default_device if self.options.device is None else self.options.device):
            return device
        best, cpu = default_devices()
        return best if self.options.path else faster_device(problem, best, cpu)

    def plan(self, problem: Problem, step: Config | None = None, to_run: bool = True) -> Plan:
        """`step` is a kernel that is not a product."""
        planner = trusted_plan if to_run else current_plan
        path = step or self.options.path
        return planner(problem, self.device_for(problem), not self.arrays.stream, path, self.memory_limit)

    def execute(
        self, plan: Plan, views: Sequence[View | None], alpha: complex, beta: complex, progress: bool = False
    ) -> None:
        """`views` are a, b, their second arrays, cd_in, cd and c."""
        if plan.transposed:
            views = (views[1], views[0], views[3], views[2], *views[4:])
        if not plan.problem.shape[K]:
            alpha = 0.0  # There is no sum, even for alpha = Inf.
        if stream := self.arrays.stream:
            addresses = [(x.buffer, x.offset) if x else NO_ADDRESS for x in (*views, None)]
            run_resident(plan, stream, addresses, alpha, beta, progress)
        else:
            run_on_host(plan, [x.offset if x else 0 for x in views], alpha, beta, progress)

    def product(
        self,
        a: Factor,
        b: Factor,
        cd: View,
        *,
        mode: str,
        alpha: complex = 1.0,
        beta: complex = 0.0,
        c: View | None = None,
        triangle: Triangle = EVERYTHING,
        step: Config | None = None,
        progress: bool = False,
    ) -> None:
        """One product of a routine that has several, on arguments that the routine has checked."""
        request = Request(
            mode,
            a.view.layout,
            b.view.layout,
            cd.layout,
            c and c.layout,
            reads_operands=alpha != 0,
            reads_cd=beta != 0,
            writes_cd=True,
            writes_c=c is not None,
            new_cd=False,
            structure=Structure(a.reading, b.reading, triangle),
        )
        plan = self.plan(make_problem(request)[0], step)
        self.execute(plan, (a.view, b.view, a.second, b.second, cd, cd, c), alpha, beta, progress)

    def convert(self, source: View, target: View, alpha: complex = 1.0, triangle: Triangle = EVERYTHING) -> None:
        """target = alpha * source, for matrices of any of the types. With alpha = 0 the source is not read."""

        def operand(view: View) -> Operand:
            dtype, shape, strides, swapped, aligned = view.layout
            steps = (stride * (length > 1) for length, stride in zip(shape, strides, strict=True))
            return Operand(dtype, (0, 0, *steps, 0), swapped, aligned)

        cd, c = (target, None) if target.layout.dtype in ("float64", "complex128") else (None, target)
        read = operand(source) if alpha else None
        arrays = (read, read, None, None, None, cd and operand(cd), c and operand(c), None)
        parts = 1 + target.layout.dtype.startswith("complex")
        problem = Problem(DOUBLE_FACTOR, (1, 1, *target.layout.shape, int(alpha != 0)), arrays, parts, triangle)
        self.execute(self.plan(problem, Convert()), (source, source, None, None, None, cd, c), alpha, 0.0)

    def temporary(self, shape: tuple[int, ...], dtype: str) -> View:
        """A row-major array beside the call's own, which counts against its memory limit."""
        layout = row_major(dtype, shape)
        size = layout.strides[0] * max(1, shape[0])
        self.spend(size)
        return self.arrays.temporary(layout, size)

    def spend(self, size: int) -> None:
        if self.memory_limit is not None:
            if size >= self.memory_limit:
                raise MemoryError(f"memory_limit is too small: this call needs over {format_bytes(size)}. Raise it.")
            self.memory_limit -= size
