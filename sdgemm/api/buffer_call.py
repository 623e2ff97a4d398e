"""The route of a call on raw buffers: flags and leading dimensions become a Problem, and are checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from ..arrays.opencl import locate_buffer
from ..arrays.overlap import any_overlap, overlaps_itself
from ..core.arithmetic import MODES, round_up
from ..core.errors import check_choice
from ..core.layout import ITEM_SIZES, Layout, extent
from ..core.problem import Operand, Problem
from ..execution.first_use import trusted_plan
from ..execution.resident import NO_ADDRESS, Address, run_resident
from ..planning.workspace import ALIGNMENT
from ..runtime.fork import check_not_forked
from ..runtime.opencl import OpenCLStream
from .arguments import count, real_number

# The struct Entry of kernels/job.cl.
_ENTRY = np.dtype([("alpha", "f8"), ("beta", "f8"), ("a", "i8"), ("b", "i8"), ("cd", "i8"), ("c", "i8")])


class Matrices(NamedTuple):
    """One of A, B, C and CD, as the caller gives it."""

    buffer: Any
    offset: Any  # or one for each member of a batch
    ld: Any
    stride: Any = 0


class _Placed(NamedTuple):
    buffer: Any
    layout: Layout  # (members a stride apart, rows, columns)
    starts: NDArray[np.int64]  # in bytes: one for a strided batch, else one for each member


class BufferCall:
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
        check_not_forked()
        if not isinstance(queue, cl.CommandQueue):
            raise TypeError(f"queue is a {type(queue).__name__}. Pass a pyopencl.CommandQueue.")
        check_choice("layout", layout, ("row", "col"))
        check_choice("trans_a", trans_a, ("n", "t", "c"))
        check_choice("trans_b", trans_b, ("n", "t", "c"))
        check_choice("mode", mode, MODES)
        m, n, k = count("m", m), count("n", n), count("k", k)
        self.mode, self.sizes, self.members = mode, (m, n, k), count("batch_count", batch_count)
        by_rows = layout == "row"
        # Each matrix as the product sees it: its shape, and whether its rows are the runs in memory.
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
        layouts = {name: self._layout(name, max(shape), 1, self.members) for name, (shape, _) in self.forms.items()}
        plan = trusted_plan(self._problem(layouts, False, False), self.stream.device, False, None, None)
        size = plan.workspace_bytes + round_up(_ENTRY.itemsize * self.members, ALIGNMENT) * (self.members > 1)
        return size and size + ALIGNMENT  # A buffer over host memory may start anywhere.

    def run_strided(self, alpha: Any, beta: Any, temp: Any, given: dict[str, Matrices]) -> Any:
        alpha, beta = real_number("alpha", alpha), real_number("beta", beta)
        placed = {
            name: self._place(name, x, [count(f"{name}_offset", x.offset)], self.members)
            for name, x in self._used(given, alpha != 0, beta != 0).items()
        }
        return self._run(placed, alpha, beta, None, temp)

    def run_listed(self, alphas: Any, betas: Any, temp: Any, given: dict[str, Matrices]) -> Any:
        table = np.zeros(self.members, _ENTRY)
        table["alpha"], table["beta"] = self._each("alphas", alphas, "biuf"), self._each("betas", betas, "biuf")
        placed = {
            name: self._place(name, x, self._each(f"{name}_offsets", x.offset, "iu").tolist(), min(1, self.members))
            for name, x in self._used(given, bool(table["alpha"].any()), bool(table["beta"].any())).items()
        }
        if self.members == 1:
            return self._run(placed, float(table["alpha"][0]), float(table["beta"][0]), None, temp)
        for name, x in placed.items():
            table[name] = x.starts
        return self._run(placed, 1.0, float(table["beta"].any()), table, temp)

    def _each(self, name: str, values: Any, kinds: str) -> NDArray[Any]:
        array = np.asarray(values)
        if array.shape != (self.members,):
            raise ValueError(f"{name} has shape {array.shape}. Pass one value for each of the {self.members} products.")
        if array.size and array.dtype.kind not in kinds:
            raise TypeError(f"{name} holds {array.dtype} values. Pass {'numbers' if 'f' in kinds else 'integers'}.")
        return array

    def _used(self, given: dict[str, Matrices], reads_operands: bool, reads_cd: bool) -> dict[str, Matrices]:
        if given["cd"].buffer is None and reads_cd:
            raise ValueError("beta is not 0, so CD is read, but cd is None. Pass cd, or beta=0.")
        if given["cd"].buffer is None and given["c"].buffer is None:
            raise ValueError("c and cd are both None, so there is nothing to compute. Pass at least one.")
        needed = ("a", "b") if reads_operands and all(self.sizes) and self.members else ()
        return {name: x for name, x in given.items() if name in needed or (name[0] == "c" and x.buffer is not None)}

    def _layout(self, name: str, ld: int, stride: int, members: int) -> Layout:
        shape, by_rows = self.forms[name]
        dtype = "float64" if name == "cd" else "float32"
        steps = zip((members, *shape), (stride, ld, 1) if by_rows else (stride, 1, ld), strict=True)
        return Layout(dtype, (members, *shape), tuple(ITEM_SIZES[dtype] * step * (size > 1) for size, step in steps))

    def _place(self, name: str, given: Matrices, offsets: list[int], members: int) -> _Placed:
        self._check_buffer(name, given.buffer, cl.mem_flags.WRITE_ONLY if name in "ab" else cl.mem_flags.READ_ONLY)
        shape, by_rows = self.forms[name]
        ld = count(f"{name}_ld", given.ld)
        if ld < shape[by_rows]:
            raise ValueError(f"{name}_ld is {ld}. With this layout and transpose it must be at least {shape[by_rows]}.")
        layout = self._layout(name, ld, count(f"{name}_stride", given.stride), members)
        size = ITEM_SIZES[layout.dtype]
        if 0 in layout.shape:
            return _Placed(given.buffer, layout, np.zeros(len(offsets), np.int64))
        count(f"the least of {name}_offsets", min(offsets))
        needed = max(offsets) * size + extent(layout.shape, layout.strides, size)[1]
        if given.buffer.size < needed:
            raise ValueError(
                f"{name} has {given.buffer.size} bytes, and needs {needed} for {layout.dtype} matrices of "
                f"{shape[0]} x {shape[1]} at offset {max(offsets)} with {name}_ld {ld}. Pass a larger buffer."
            )
        return _Placed(given.buffer, layout, size * np.array(offsets, np.int64))

    def _check_buffer(self, name: str, buffer: Any, bad_flags: int) -> None:
        if not isinstance(buffer, cl.MemoryObjectHolder):
            raise TypeError(f"{name} is a {type(buffer).__name__}. Pass a pyopencl.Buffer, such as array.base_data.")
        if buffer.get_info(cl.mem_info.CONTEXT) != self.stream.context:
            raise ValueError(f"{name} belongs to another context than the queue's. Make them in the same one.")
        if buffer.flags & bad_flags:
            access = "READ_ONLY" if buffer.flags & cl.mem_flags.READ_ONLY else "WRITE_ONLY"
            raise ValueError(f"{name} was made {access}, which its use here forbids. Make it READ_WRITE.")

    def _problem(self, layouts: dict[str, Layout], reads_cd: bool, listed: bool) -> Problem:
        def operand(name: str) -> Operand | None:
            if name not in layouts:
                return None
            member, down, across = layouts[name].strides
            axes = {"a": (down, 0, across), "b": (0, across, down)}.get(name, (down, across, 0))
            return Operand(layouts[name].dtype, (0, member, *axes))

        table = Operand("float64", (0, _ENTRY.itemsize, 0, 0, 0)) if listed else None
        cd_in = operand("cd") if reads_cd else None
        arrays = operand("a"), operand("b"), None, None, cd_in, operand("cd"), operand("c"), table
        m, n, k = self.sizes
        return Problem(self.mode, (1, self.members, m, n, k * ("a" in layouts)), arrays)

    def _run(self, placed: dict[str, _Placed], alpha: float, beta: float, table: NDArray[Any] | None, temp: Any) -> Any:
        stream = self.stream
        if beta != 0:
            self._check_buffer("cd", placed["cd"].buffer, cl.mem_flags.WRITE_ONLY)
        _check_overlaps(placed | self._place_temp(temp))
        problem = self._problem({name: x.layout for name, x in placed.items()}, beta != 0, table is not None)
        if problem.outputs:
            plan = trusted_plan(problem, stream.device, False, None, None)
            # Only a CPU works in the host's memory itself. Other devices have a copy, which is aligned.
            start = 0 if temp is None or stream.device.kind != "cpu" else -locate_buffer(temp, 0)[1] % ALIGNMENT
            listing = NO_ADDRESS
            if table is not None:
                if plan.transposed:
                    table["a"], table["b"] = table["b"].copy(), table["a"].copy()
                if "a" not in placed:
                    table["alpha"] = 0.0  # With k = 0 there is no sum, even for alpha = Inf.
                listing = (stream.allocate(table.nbytes), 0) if temp is None else (temp, start + plan.workspace_bytes)
                stream.upload(*listing, table.view(np.uint8))

            def address(name: str) -> Address:
                x = placed.get(name)
                return (x.buffer, 0 if table is not None else int(x.starts[0])) if x else NO_ADDRESS

            arrays = [*map(address, (*("ba" if plan.transposed else "ab"), "a2", "b2", "cd", "cd", "c")), listing]
            workspace = None if temp is None else (temp, start)
            run_resident(plan, stream, arrays, alpha if "a" in placed else 0.0, beta, workspace=workspace)
        stream.mark()
        return stream.last_event

    def _place_temp(self, temp: Any) -> dict[str, _Placed]:
        if temp is None:
            return {}
        self._check_buffer("temp_buffer", temp, cl.mem_flags.READ_ONLY | cl.mem_flags.WRITE_ONLY)
        needed = self.temp_size()
        if temp.size < needed:
            raise ValueError(f"temp_buffer has {temp.size} bytes, and needs {needed}. Ask temp_buffer_size first.")
        return {"temp_buffer": _Placed(temp, Layout("uint8", (needed,), (1,)), np.zeros(1, np.int64))}


def _check_overlaps(placed: dict[str, _Placed]) -> None:
    places = {name: locate_buffer(x.buffer, 0) for name, x in placed.items()}
    names = list(placed)
    for index, name in enumerate(names):
        if name in ("a", "b"):
            continue
        (space, base), x = places[name], placed[name]
        if overlaps_itself(x.layout) or (len(x.starts) > 1 and any_overlap(x.layout, x.starts)):
            raise ValueError(f"The matrices of {name} overlap each other. Give each product its own elements.")
        for other in names[:index]:
            (other_space, other_base), y = places[other], placed[other]
            if space == other_space and any_overlap(x.layout, x.starts + base, (y.layout, y.starts + other_base)):
                raise ValueError(f"{name} overlaps {other} in memory. Give {name} elements of its own.")
