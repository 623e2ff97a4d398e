"""The routine of a product on raw buffers, whose arrays are batches of shape (members, rows, columns)."""

from dataclasses import dataclass

from ..calls.options import check_real
from ..calls.recorder import Recorder
from ..calls.routine import Routine
from ..calls.views import View
from ..core.layout import Layout
from ..gemm.forms import Factor
from ..gemm.operation import ProductOperation
from ..gemm.problem import TABLE, make_problem


@dataclass(frozen=True)
class RawProduct(Routine):
    """A batch of products on raw buffers. Its arrays are those of a, b, cd and c that it uses.

    A batch whose members are listed one by one has a `table` too. Each other array is then a batch of one, from which
    the table's offsets lead to each member.
    """

    members: int
    m: int
    n: int
    k: int

    def record(self, recorder: Recorder) -> tuple[()]:
        check_real(recorder.scalar_facts)
        views, options = recorder.views, recorder.options
        cd, c, table = views.get("cd"), views.get("c"), views.get("table")
        count = 1 if table else self.members
        a = views.get("a") or _unread((count, self.m, self.k))
        b = views.get("b") or _unread((count, self.k, self.n))
        cd_in = None if recorder.scalar_facts[1].is_zero else cd
        problem = make_problem(options.mode, Factor(a), Factor(b), cd, c, cd_in, reads_operands="a" in views)
        if table:
            entries = table.layout.operand((0, *table.layout.strides, 0, 0, 0))
            shape = (1, self.members, *problem.shape[2:])
            problem = problem._replace(shape=shape, arrays=(*problem.arrays[:TABLE], entries))
        recorder.add(ProductOperation(problem, (a, b, None, None, cd_in, cd, c, table), None, options.path))
        return ()


def _unread(shape: tuple[int, int, int]) -> View:
    """Return a stand-in for an operand that is not read, because alpha or a size is 0."""
    return View(Layout("float32", shape, (0, 0, 0)), 0)
