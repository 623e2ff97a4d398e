"""Records the steps of eigh, which docs/reference/eigh.md describes.

No launch's shape depends on the data, so the whole decomposition is one prepared call. Eigenvectors are kept as rows.
"""

from dataclasses import dataclass

from ...calls.placement import Demand
from ...calls.recorder import Recorder
from ...calls.routine import Routine
from ...calls.views import View, part, restrided, transposed
from ...core.arithmetic import (
    DOUBLE_PRODUCT,
    EIGH_BAND_ROWS,
    EIGH_LANES,
    EIGH_LEAF_ROWS,
    EIGH_REFLECTORS,
    ceil_div,
    round_up,
)
from ...core.kernel_spec import KernelSpec
from ...core.triangle import LOWER
from ...gemm.forms import Factor
from ...gemm.operation import multiply
from ..host import order_of
from . import kernels

# One thread reduces this many last rows in a single launch, since sharing a sweep of them would save less time than its
# two launches take. It affects no bit.
SERIAL_ROWS = 512


@dataclass(frozen=True)
class Eigh(Routine):
    """Gives the eigenvalues and eigenvectors of `a`. After NaN, Inf or a failure to converge, all values are NaN."""

    activity = "Decomposing"

    def record(self, recorder: Recorder) -> tuple[View, View]:
        a = recorder.views["a"]
        n = order_of(a)
        values, vectors = recorder.new((n,), "float64"), recorder.new((n, n), "float64")
        if n:
            recorder.use_one_device(Demand(5 * n**3, 16 * n * n))
            steps = _Steps(recorder, n)
            steps.tridiagonalise(a)
            steps.divide_and_conquer()
            steps.transform_back()
            steps.deliver(values, vectors)
        return values, vectors


class _Steps:
    """The working arrays of one decomposition, and the steps that use them."""

    def __init__(self, recorder: Recorder, n: int) -> None:
        self.recorder, self.n = recorder, n
        # Long rows are padded to 9 cache lines more than a multiple of 16. Neighbouring rows then lie far apart modulo
        # 4 KB, and so the processor does not mistake a load from one for a load of what it has just stored in another.
        width = round_up(n + 1, EIGH_LANES) if n < 128 else round_up(n + 1 - 72, 128) + 72
        self.table = recorder.temporary((len(kernels.EIGH_TABLE) + n // EIGH_BAND_ROWS, width), "float64")
        # Once it has been reduced, `matrix` is free for other uses.
        self.matrix, self.reflectors, self.vectors, self.spare = (
            recorder.temporary((width, width), "float64") for _ in range(4)
        )

    def tridiagonalise(self, a: View) -> None:
        for array in self.table, self.matrix, self.reflectors:
            self.recorder.fill(array, 0.0)
        self.recorder.convert(a, _corner(self.matrix, self.n, self.n), LOWER)
        self._launch(kernels.NORMALISE, matrix=self.matrix)

        def launch(stage: str) -> None:
            code = kernels.REDUCTION_STAGES.index(stage)
            self._launch(kernels.TRIDIAGONALISE, matrix=self.matrix, reflectors=self.reflectors, stage=code)

        # The kernel counts the rows itself, so every turn of this loop has the same launches.
        for _ in self.recorder.in_blocks(1, part(self.reflectors, slice(SERIAL_ROWS, self.n))):
            launch("reflect")
            launch("sweep")
        launch("finish")

    def divide_and_conquer(self) -> None:
        depth = (ceil_div(self.n, EIGH_LEAF_ROWS) - 1).bit_length()
        self._launch(kernels.LEAVES, vectors=self.vectors, level=depth)
        for level in reversed(range(depth)):
            self._launch(kernels.DEFLATE, vectors=self.vectors, level=level)
            self._launch(kernels.SECULAR_ROOTS, level=level)
            self._launch(kernels.SECULAR_WEIGHTS, level=level)
            self._launch(kernels.SECULAR_VECTORS, matrix=self.matrix, level=level)
            for index in range(2 << level):
                block, half = self._block(index // 2, level), self._block(index, level + 1)
                factors = part(self.matrix, block, half), part(self.vectors, half, half)
                self._multiply(*factors, part(self.spare, block, half))
            self.vectors, self.spare = self.spare, self.vectors

    def transform_back(self) -> None:
        """Multiply the tridiagonal matrix's eigenvectors by the reflectors. Rows 0 and 1 have none."""
        for first in range(2, self.n, EIGH_REFLECTORS):
            end = min(self.n, first + EIGH_REFLECTORS)
            count = end - first
            v, y = part(self.reflectors, slice(first, end), slice(end)), _corner(self.spare, count, end)
            arrays = {"matrix": self.matrix, "reflectors": self.reflectors}
            self._launch(kernels.INNER_PRODUCTS, **arrays, first=first, end=end)
            self._launch(kernels.BLOCK_REFLECTOR, **arrays, vectors=self.spare, first=first, end=end)
            vectors, projections = _corner(self.vectors, self.n, end), _corner(self.matrix, self.n, count)
            self._multiply(vectors, transposed(y), projections)
            self._multiply(projections, v, vectors, scalars=(-1.0, 1.0))

    def deliver(self, values: View, vectors: View) -> None:
        self._launch(kernels.SORT_PAIRS, matrix=self.matrix, vectors=self.vectors)
        row = part(self.table, slice(kernels.EIGH_TABLE.index("sorted_values"), None))
        self.recorder.convert(restrided(row, values.shape, row.layout.strides[1:]), values)
        self.recorder.convert(transposed(_corner(self.matrix, self.n, self.n)), vectors)

    def _block(self, index: int, level: int) -> slice:
        """Return the indices of one of the 2^level blocks of that level of the tree."""
        return slice(index * self.n >> level, (index + 1) * self.n >> level)

    def _launch(self, spec: KernelSpec, **arguments: View | int) -> None:
        self.recorder.launch(spec, table=self.table, order=self.n, **arguments)

    def _multiply(self, a: View, b: View, result: View, scalars: tuple[float, float] = (1.0, 0.0)) -> None:
        multiply(self.recorder, Factor(a), Factor(b), result, mode=DOUBLE_PRODUCT, scalars=scalars)


def _corner(matrix: View, rows: int, columns: int) -> View:
    return part(matrix, slice(rows), slice(columns))
