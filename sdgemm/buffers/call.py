"""Checks the arguments of a call on raw buffers, and turns its flags and leading dimensions into layouts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ..calls.call import call_on
from ..calls.options import Options, count, scalar
from ..calls.plan import Site
from ..calls.views import View
from ..core.arithmetic import MODES
from ..core.choices import check_flags
from ..core.device import Device
from ..core.errors import check_choice
from ..core.layout import ALIGNMENT, ITEM_SIZES, Layout
from ..gemm.fields import Entry
from ..gemm.forms import Factor
from ..gemm.planning.first_use import trusted_plan
from ..gemm.problem import make_problem
from ..runtime.opencl.stream import OpenCLStream
from .arrays import READ, WRITTEN, BufferMatrices, Matrices, RawBuffers, check_buffer, stored_layout, table_bytes
from .routine import RawProduct

_ENTRY = np.dtype(Entry)


class BufferCall:
    """One call on raw buffers. The constructor checks the arguments that all the public functions share."""

    def __init__(
        self,
        queue: Any,
        layout: str,
        trans_a: str,
        trans_b: str,
        m: int,
        n: int,
        k: int,
        batch_count: int,
        mode: str,
        wait_for: Sequence[Any] | None,
    ) -> None:
        if not isinstance(queue, cl.CommandQueue):
            raise TypeError(f"queue is a {type(queue).__name__}. Pass a pyopencl.CommandQueue.")
        check_flags(layout=layout, trans_a=trans_a, trans_b=trans_b)
        check_choice("mode", mode, MODES)
        m, n, k = count("m", m), count("n", n), count("k", k)
        self.mode, self.sizes, self.members = mode, (m, n, k), count("batch_count", batch_count)
        by_rows = layout == "row"
        # These give each matrix's shape after any transpose, and whether its rows are then contiguous in memory.
        self.forms = {
            "a": ((m, k), by_rows == (trans_a == "n")),
            "b": ((k, n), by_rows == (trans_b == "n")),
            "cd": ((m, n), by_rows),
            "c": ((m, n), by_rows),
        }
        events = [] if wait_for is None else [wait_for] if isinstance(wait_for, cl.Event) else list(wait_for)
        self.stream = OpenCLStream(queue, events)
        for event in events:
            if not isinstance(event, cl.Event):
                raise TypeError(f"wait_for holds a {type(event).__name__}. Pass a list of pyopencl events.")
            if event.context != self.stream.context:
                raise ValueError("wait_for holds an event of another context than the queue's. Wait for it first.")

    def temp_size(self) -> int:
        """Return the bytes that a `temp_buffer` needs: the workspace, a batch's table, and room to align them."""
        size = self._workspace_bytes() + table_bytes(_ENTRY.itemsize * self.members) * (self.members > 1)
        return size and size + ALIGNMENT  # A buffer over host memory may start anywhere.

    def _workspace_bytes(self) -> int:
        return _workspace_bytes(self.stream.device, self.mode, self.members, *self.forms.values())

    def run_strided(self, alpha: Any, beta: Any, temp: Any, given: dict[str, Matrices]) -> Any:
        """Enqueue a batch whose members are a stride apart, and return the last event."""
        used = self._used(given, not scalar("alpha", alpha)[1].is_zero, not scalar("beta", beta)[1].is_zero)
        placed = {
            name: self._place(name, x, [count(f"{name}_offset", x.offset)], self.members) for name, x in used.items()
        }
        return self._run(placed, alpha, beta, None, temp)

    def run_listed(self, alphas: Any, betas: Any, temp: Any, given: dict[str, Matrices]) -> Any:
        """Enqueue a batch whose members have their own scalars and offsets, and return the last event."""
        table = np.zeros(self.members, _ENTRY)
        table["alpha"], table["beta"] = self._each("alphas", alphas, "biuf"), self._each("betas", betas, "biuf")
        placed = {
            name: self._place(name, x, self._each(f"{name}_offsets", x.offset, "iu").tolist(), min(1, self.members))
            for name, x in self._used(given, bool(table["alpha"].any()), bool(table["beta"].any())).items()
        }
        if self.members <= 1:
            return self._run(placed, float(table["alpha"].sum()), float(table["beta"].sum()), None, temp)
        for name, x in placed.items():
            (table["operand"][:, "ab".index(name)] if name in "ab" else table[name])[:] = x.starts
        return self._run(placed, 1.0, float(table["beta"].any()), table, temp)

    def _each(self, name: str, values: Any, kinds: str) -> NDArray[Any]:
        """Return an argument that has one value for each member, as an array of one of numpy's dtype `kinds`."""
        array = np.asarray(values)
        if array.shape != (self.members,):
            raise ValueError(f"{name} has shape {array.shape}. Pass one value for each of the {self.members} products.")
        if array.size and array.dtype.kind not in kinds:
            raise TypeError(f"{name} holds {array.dtype} values. Pass {'numbers' if 'f' in kinds else 'integers'}.")
        return array

    def _used(self, given: dict[str, Matrices], reads_operands: bool, reads_cd: bool) -> dict[str, Matrices]:
        """Return the matrices that the call reads or writes, after checking that it has the outputs that it needs."""
        if given["cd"].buffer is None and reads_cd:
            raise ValueError("beta is not 0, so CD is read, but cd is None. Pass cd, or beta=0.")
        if given["cd"].buffer is None and given["c"].buffer is None:
            raise ValueError("c and cd are both None, so there is nothing to compute. Pass at least one.")
        if reads_cd:
            check_buffer("cd", given["cd"].buffer, self.stream.context, READ)
        needed = ("a", "b") if reads_operands and all(self.sizes) and self.members else ()
        return {name: x for name, x in given.items() if name in needed or (name[0] == "c" and x.buffer is not None)}

    def _place(self, name: str, given: Matrices, offsets: list[int], members: int) -> BufferMatrices:
        """Check that one argument's matrices lie within its buffer, and return their layout and starts."""
        check_buffer(name, given.buffer, self.stream.context, READ if name in "ab" else WRITTEN)
        (shape, by_rows), dtype = self.forms[name], "float64" if name == "cd" else "float32"
        ld = count(f"{name}_ld", given.ld)
        if ld < shape[by_rows]:
            raise ValueError(f"{name}_ld is {ld}. With this layout and transpose it must be at least {shape[by_rows]}.")
        layout, span = stored_layout(dtype, (members, *shape), by_rows, ld, count(f"{name}_stride", given.stride))
        if 0 in layout.shape:
            return BufferMatrices(given.buffer, layout, [0] * max(1, len(offsets)))
        count(f"the least of {name}_offsets", min(offsets))
        if given.buffer.size < (needed := max(offsets) * ITEM_SIZES[dtype] + span):
            raise ValueError(
                f"{name} has {given.buffer.size} bytes, and needs {needed} for {dtype} matrices of "
                f"{shape[0]} x {shape[1]} at offset {max(offsets)} with {name}_ld {ld}. Pass a larger buffer."
            )
        return BufferMatrices(given.buffer, layout, [ITEM_SIZES[dtype] * offset for offset in offsets])

    def _run(
        self, placed: dict[str, BufferMatrices], alpha: Any, beta: Any, table: NDArray[Any] | None, temp: Any
    ) -> Any:
        """Enqueue the product of matrices that have been checked, and return the last event."""
        # With a temp_buffer, the plan must fit in what temp_buffer_size asked for.
        options = Options(mode=self.mode, memory_limit=None if temp is None else max(1, self._workspace_bytes()))
        arrays = RawBuffers(self.stream, placed, None if temp is None else self._place_temp(temp), table)
        given = dict.fromkeys(placed if table is None else (*placed, "table"))
        call_on(arrays, RawProduct(self.members, *self.sizes), given, options, None, (alpha, beta))
        self.stream.mark()
        return self.stream.last_event

    def _place_temp(self, temp: Any) -> BufferMatrices:
        """Check the `temp_buffer`, and return the part of it that the call may use."""
        check_buffer("temp_buffer", temp, self.stream.context, READ | WRITTEN)
        if temp.size < (needed := self.temp_size()):
            raise ValueError(f"temp_buffer has {temp.size} bytes, and needs {needed}. Ask temp_buffer_size first.")
        return BufferMatrices(temp, Layout("uint8", (needed,), (1,)), [0])


@lru_cache(maxsize=1024)
def _workspace_bytes(device: Device, mode: str, members: int, *forms: tuple[tuple[int, int], bool]) -> int:
    """Return the largest workspace that such a batch can need, whatever its strides.

    A batch that shares its B runs as one tall product if its rows allow, so that case is planned too.
    """
    ((m, k), a_by_rows), ((_, n), b_by_rows), (_, by_rows), _ = forms

    def needed(count: int, rows: int, a_by_rows: bool, by_rows: bool) -> int:
        def view(dtype: str, shape: tuple[int, int], by_rows: bool) -> View:
            return View(stored_layout(dtype, (count, *shape), by_rows, max(shape) + 1, (max(shape) + 2) ** 2)[0], 0)

        a, b = view("float32", (rows, k), a_by_rows), view("float32", (k, n), b_by_rows)
        problem = make_problem(mode, Factor(a), Factor(b), view("float64", (rows, n), by_rows))
        return trusted_plan(problem, Site(device, on_host=False), None).footprint.workspace

    tall = [needed(1, members * m, x, y) for x in (False, True) for y in (False, True) if members > 1]
    return max([needed(members, m, a_by_rows, by_rows), *tall])
