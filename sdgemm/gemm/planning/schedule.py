"""A product's plan, and the launches of each of its steps. This is where segments are joined in the promised order."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from math import prod
from typing import Any, TypeVar

from ...calls.plan import Access, Plan, Step
from ...core.arithmetic import GROUP, public_name
from ...core.errors import format_bytes
from ...core.launch import WORKSPACE, Launch
from ...core.layout import SUPERACCUMULATOR, row_major
from ...core.structs import ELEMENTS
from .. import fields
from ..correct_rounding import ExactWorkspace, correctly_rounded_launches
from ..families import Family
from ..families.each_result import fold_launch
from ..families.repair import repair_launch
from ..forms import BEFORE, JOINED, PLAIN, TRIANGULAR, UNIT_AFTER, UNIT_BEFORE
from ..job import Binding, Job
from ..problem import A2, B2, CD, CD_IN, TABLE, A, B, C, K, M, N, Problem
from .workspace import OrderedWorkspace, lay_out_workspace

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class ProductPlan(Plan):
    """How a product runs, which is what `explain` returns. It is for reading: its fields may change between releases.

    Each step takes one block of the results over one stretch of k. A block's steps are consecutive, and leave their
    running totals in the workspace. Only the last of them reads CD and writes the results.
    """

    problem: Problem  # as it runs, so after any transposition
    transposed: bool
    family: Family
    origin: str  # where the family's parameters came from

    @property
    def path(self) -> str:
        """The name of the kernel family, as `path=` takes it."""
        return self.family.path

    def __repr__(self) -> str:
        def product(shape: tuple[int, ...]) -> str:
            m, n, k = shape[M:]
            members = prod(shape[:M])
            return f"{members} of " * (members != 1) + (f"{n} x {m} x {k}" if self.transposed else f"{m} x {n} x {k}")

        tiles = ", ".join(f"{name}={value}" for name, value in asdict(self.family).items())
        return (
            f"product     {product(self.shape)} (m x n x k), {public_name(self.problem.mode)}\n"
            f"device      {self.device.id} ({self.device.name})\n"
            f"path        {self.path}{', transposed' * self.transposed}\n"
            f"tiles       {tiles}\n"
            f"parameters  {self.origin}\n"
            f"steps       {self.step_count}, of at most {product(self.block)}\n"
            f"workspace   {format_bytes(self.footprint.total)}"
        )

    def arranged(self, items: Sequence[T]) -> Sequence[T]:
        return (items[B], items[A], items[B2], items[A2], *items[CD_IN:]) if self.transposed else items

    def existing_part(self, index: int, step: Step) -> slice:
        """Return the part of the step's k for which an array exists. Each array of a joined operand has only half."""
        array = self.arrays[index]
        if index >= CD_IN or self.problem.forms[index % A2] != JOINED or not (array and array.strides[K]):
            return slice(None)
        middle = max(0, self.shape[K] // 2 - step.start[K])
        return slice(middle, None) if index < A2 else slice(middle)

    def make_steps(self) -> Iterator[Step]:
        problem = self.problem
        if not problem.outputs:
            return
        workspace = lay_out_workspace(problem, self.block, self.family, self.device)
        write = Access.to_write(problem.triangle)
        at_the_end = (*[Access.READ] * CD, write, write, Access.READ)
        before_that = (*[Access.READ] * CD_IN, *[Access.NONE] * 3, Access.READ)
        for start, shape, offsets in self.blocks():
            is_last = start[K] + shape[K] == self.shape[K]
            is_wanted = problem.triangle.seen_from(start[M], start[N]).meets(shape[M], shape[N])
            launches = tuple(self._launches(workspace, start, shape, is_last)) if is_wanted else ()
            yield Step(start, shape, offsets, at_the_end if is_last else before_that, launches, start[K] > 0)

    def _launches(
        self,
        workspace: OrderedWorkspace | ExactWorkspace,
        start: tuple[int, ...],
        shape: tuple[int, ...],
        is_last: bool,
    ) -> Iterator[Launch]:
        problem = self.problem

        def bind(index: int) -> Binding:
            return Binding(index, 0, self.strides_for_kernels(index, shape)[-5:]) if self.arrays[index] else Binding()

        triangle = problem.triangle.seen_from(start[M], start[N])
        job = fold = Job(
            problem.mode,
            problem.in_parts(shape)[-5:],
            slice_length=GROUP,
            parts=problem.parts,
            triangle=triangle,
            table=bind(TABLE),
            no_terms=not self.shape[K],
            transposed=self.transposed,
        )
        if self.arrays[A]:  # Otherwise there are no terms, and a fold of no sums leaves beta * CD.
            job = fold._replace(
                slice_length=problem.segment * problem.parts,
                a_form=_form(problem, A, start),
                b_form=_form(problem, B, start),
                lopsided=bool(triangle.sign) or problem.has_triangular_operand,
                a=bind(A),
                b=bind(B),
                a2=bind(A2),
                b2=bind(B2),
                scratch=Binding(WORKSPACE),
            )
        results: dict[str, Any] = {"cd_in": bind(CD_IN), "cd": bind(CD), "c": bind(C)}
        if isinstance(workspace, OrderedWorkspace):
            return self._in_order(workspace, job, fold, results, start[K] // problem.segment, is_last)

        # The mode is correctly-rounded, whose running totals are superaccumulators.
        totals = Binding(WORKSPACE, workspace.totals, (*row_major(SUPERACCUMULATOR, job.shape[:4]).strides, 0))
        job = job._replace(carry=totals if start[K] else Binding())
        job = (
            job._replace(**results, final=not problem.leaves_superaccumulators) if is_last else job._replace(cd=totals)
        )
        return correctly_rounded_launches(self.family, job, workspace, self.device)

    def _in_order(
        self, workspace: OrderedWorkspace, job: Job, fold: Job, results: dict[str, Any], first: int, is_last: bool
    ) -> Iterator[Launch]:
        """Yield the launches that compute a step's segments, and join their sums as far up the order as they go.

        `job` computes the segments from number `first` on, and `fold` is the pattern for the jobs that join them.
        """
        problem, sums = self.problem, job.shape[:K]

        def planes(offset: int) -> Binding:
            between, *within = row_major(problem.sum_type, (1, *sums)).strides
            return Binding(WORKSPACE, offset, (*within, between))

        def run(job: Job) -> Iterator[Launch]:
            if job.slice_length == GROUP:  # A fold is the job whose slices are GROUP sums long.
                yield fold_launch(job, self.device)
                return
            yield from self.family.launches(job, self.device)
            if problem.has_triangular_operand:
                yield repair_launch(job, self.device)

        ends_in_fold = is_last and self.family.ends_in_fold(problem)
        # At each level, `job` computes that level's sums from number `first` on, and has yet to be launched.
        for level, level_count in enumerate(workspace.sums_per_level):
            count, continues_group = job.slices, first % GROUP != 0
            # A lone segment goes straight onto the running total. Anything else must be summed apart first.
            apart = continues_group if level else problem.has_triangular_operand or ends_in_fold
            if count > 1 or apart:
                yield from run(job._replace(cd=planes(workspace.planes[level])))
                job = fold._replace(shape=(*sums, count), a=planes(workspace.planes[level]))
            if continues_group:
                job = job._replace(carry=planes(workspace.totals[level]))
            if (first + count) % GROUP and first + count < level_count:  # A later step will end this group.
                yield from run(job._replace(cd=planes(workspace.totals[level])))
                return
            first //= GROUP
        yield from run(job._replace(**results, final=True))


def _form(problem: Problem, index: int, start: tuple[int, ...]) -> Any:
    """Return the Form by which kernels read operand A or B, in the block that starts there."""
    first, second, form = problem.arrays[index], problem.arrays[A2 + index], problem.forms[index]
    assert first
    parts = {"element_of": ELEMENTS.index(first.dtype)}
    if form != PLAIN or problem.parts > 1:
        parts |= {"second_of": ELEMENTS.index((second or first).dtype), "is_b": index, "is_shaped": 1}
        parts["form_of"] = fields.FORMS.index("triangular" if form in TRIANGULAR else form)
        parts["is_complex"] = problem.parts > 1
    flags = fields.BEFORE * (form in (BEFORE, UNIT_BEFORE)) | fields.CONJUGATE * problem.conjugates[index]
    flags |= fields.UNIT * (form in (UNIT_AFTER, UNIT_BEFORE))
    origin = problem.shape[K] // 2 if form == JOINED else start[M + index]
    return fields.Form(diagonal=start[K] - origin, flags=flags, type=fields.operand_type(**parts))
