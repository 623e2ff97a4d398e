"""Describes a kernel that is not a product, and generates the struct through which it gets its arguments.

A kernel works on a box of indices with named axes. Each of its arrays depends on some of those axes. This one would
compute result[row, column] from x[row, feature] and y[column, feature], with the entry point of
kernels/common/elementwise.cl, which needs `elementwise_grid` and `takes_triangle`:

    KernelSpec(
        file="feature/pairs",
        grid=elementwise_grid,
        takes_triangle=True,
        axes="row column feature",
        whole="feature",
        reads={"x": "row feature", "y": "column feature"},
        writes={"result": "row column"},
        parameters={"threshold": c_double},
    )

The kernel then finds `args->rows`, `args->threshold`, and `args->x` with its address, its element type and its strides
`x.row` and `x.feature` (kernels/common/arrays.cl). A routine runs it by `Recorder.launch`, which cuts the box into
blocks that fit in memory.

Each package lists its kernels as KERNELS in its `kernels.py`, where the native engine's build finds them. The build
has no dependency installed, so such a file must not import numpy, even indirectly, nor anything of its own feature.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import c_double, c_int32, c_int64, sizeof
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from .arithmetic import ceil_div
from .device import Device
from .launch import NOWHERE, Kernel, Launch, Signature
from .layout import Operand
from .sharing import groups_for
from .structs import ABSENT, ELEMENTS, OTHER_ELEMENT, declare, define_struct, header_of
from .triangle import Triangle

Lengths = Mapping[str, int]  # of a launch's axes, by name
Values = Mapping[str, Any]  # of its parameters and variants, by name

_ELEMENT_COST = 64  # of one result of an elementwise kernel, in multiply-adds of a large product


class Grid(NamedTuple):
    """How one launch is spread over a device. For the native engine, only `items` and `work` may depend on lengths."""

    threads: int  # in a work-group
    items: int  # how many threads could be kept busy
    work: int  # its duration, in multiply-adds of a large product, which decides how many of a CPU's cores it gets
    defines: Mapping[str, int | str] = {}  # M, the length of the kernel's vectors, is 1 unless it is given here
    local_bytes: int = 0
    registers: int = 255


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelSpec:
    """A kernel's file, arrays and parameters. Lists of axes are strings of names, separated by spaces."""

    file: str  # under kernels/, without its suffix
    grid: Callable[[Lengths, Values, Device], Grid]
    axes: str
    # An array may have more leading axes than it names. Those are merged where strides allow, the last few take these
    # names, and each index of any others gets a launch of its own.
    batch_axes: str = ""
    # Any axis that is not listed here may be cut into separate launches. So list each one that the kernel sums over.
    whole: str = ""
    cut_multiples: Mapping[str, int] = field(default_factory=dict)  # axes that may be cut only at such multiples
    reads: Mapping[str, str] = field(default_factory=dict)  # each array's name, and its axes
    writes: Mapping[str, str] = field(default_factory=dict)
    updates: Mapping[str, str] = field(default_factory=dict)  # arrays that it reads and writes
    takes_triangle: bool = False  # whether it can be confined to a triangle of the axes `row` and `column`
    only_for_cpus: bool = False  # whether it is written for a CPU's vectors alone, so that no GPU may be given it

    parameters: Mapping[str, Any] = field(default_factory=dict)  # each one's name and ctypes type
    constants: tuple[str, ...] = ()  # the integer parameters for which a driver compiles the kernel again
    # Macros, named in lower case here, and the values that each can have. The native engine has every combination.
    variants: Mapping[str, Sequence[int]] = field(default_factory=dict)
    scalars: tuple[str, ...] = ()  # its names for the call's Scalars, as far as it uses them
    macros: Mapping[str, int | str] = field(default_factory=dict)
    # The most that one index of the box costs, in multiply-adds. It keeps each launch short. 0 means that the kernel
    # visits few of those indices, and takes about as long as reading its arrays.
    slowness: int = 16

    @cached_property
    def arrays(self) -> dict[str, list[str]]:
        """Each array's axes. The arrays that are only read come first."""
        return {name: axes.split() for group in (self.reads, self.writes, self.updates) for name, axes in group.items()}

    @cached_property
    def all_axes(self) -> list[str]:
        return f"{self.batch_axes} {self.axes}".split()

    def launch(
        self,
        device: Device,
        shape: Sequence[int],
        arrays: Sequence[Operand | None],
        values: Values,
        triangle: Triangle,
    ) -> Launch:
        """Return the launch for one block. `shape` and each array's strides follow `all_axes`."""
        assert device.kind == "cpu" or not self.only_for_cpus
        types = tuple(_element_code(array) for array in arrays)
        grid = self.grid(dict(zip(self.all_axes, shape, strict=True)), values, device)
        packed = self._packed(
            stride=tuple(array.strides if array else () for array in arrays),
            length=tuple(shape),
            type=types,
            **{name: values[name] for name in self.parameters},
            **({"triangle_sign": triangle.sign, "triangle_least": triangle.least} if self.takes_triangle else {}),
        )
        constants = {f"type_of_{name}": code for name, code in zip(self.arrays, types, strict=True)}
        constants |= {name: values[name] for name in self.constants}
        kernel = self._kernel(grid, values)._replace(
            constants=tuple((f"CONSTANT_{name}", value) for name, value in constants.items())
        )
        bindings = tuple((index if array else NOWHERE, 0) for index, array in enumerate(arrays))
        groups = groups_for(max(1, grid.items), grid.threads, grid.work, device)
        return Launch(kernel, groups, bindings, bytes(packed)[kernel.signature.changing_fields.size :], None)

    def native_kernels(self, device: Device) -> Iterator[Kernel]:
        """Yield each variant, for the native engine's build."""
        for choice in product(*self.variants.values()):
            values = dict.fromkeys(self.parameters, 0) | dict(zip(self.variants, choice, strict=True))
            yield self._kernel(self.grid(dict.fromkeys(self.all_axes, 1), values, device), values)

    def _kernel(self, grid: Grid, values: Values) -> Kernel:
        defines = {"M": 1, "DOUBLE_FACTORS": 1, **self.macros, **grid.defines}
        defines |= {name.upper(): int(values[name]) for name in self.variants}
        return Kernel(
            self.file, self._signature, grid.threads, grid.local_bytes, tuple(defines.items()), (), grid.registers
        )

    @cached_property
    def _fields(self) -> dict[str, Any]:
        """The numbers that the kernel finds by name, with their types."""
        triangle = {"triangle_sign": c_int32, "triangle_least": c_int64} if self.takes_triangle else {}
        return {**self.parameters, **triangle}

    @cached_property
    def _packed(self) -> Any:
        """The struct that is passed to the kernel."""
        arrays, axes = len(self.arrays), len(self.all_axes)
        return define_struct(
            "PackedArguments",
            **dict.fromkeys(self.scalars, c_double),
            offset=c_int64 * arrays,
            stride=c_int64 * axes * arrays,
            length=c_int32 * axes,
            type=c_int32 * arrays,
            **self._fields,
        )

    @cached_property
    def _signature(self) -> Signature:
        """Beside the packed struct, its header declares `Arguments`, and UNPACKED, the initialiser that fills one."""
        members = {}  # each member's declaration, and its value
        for index, name in enumerate(self.arrays):
            strides = "".join(f", arguments.stride[{index}][{axis}]" for axis in range(len(self.all_axes)))
            element = f"KNOWN(type_of_{name}, arguments.type[{index}])"
            members[f"Array {name};"] = f"{{{name}_buffer + arguments.offset[{index}], {element}{strides}}}"
        members |= {f"int {axis}s;": f"arguments.length[{index}]" for index, axis in enumerate(self.all_axes)}
        for name, kind in (dict.fromkeys(self.scalars, c_double) | self._fields).items():
            value = f"arguments.{name}"
            members[declare(name, kind)] = f"KNOWN({name}, {value})" if name in self.constants else value
        declarations = (
            header_of({"UNPACKED": f"{{{', '.join(members.values())}}}"}, [self._packed])
            + f"typedef struct {{ GLOBAL char* at; int type; Index {', '.join(self.all_axes)}; }} Array;\n"
            + f"typedef struct {{ {' '.join(members)} }} Arguments;\n"
        )
        buffers = tuple(f"GLOBAL char* {name}_buffer" for name in self.arrays)
        return Signature("PackedArguments", sizeof(self._packed), len(self.scalars), buffers, declarations)


def _element_code(array: Operand | None) -> int:
    if array is None:
        return ABSENT
    return ELEMENTS.index(array.dtype) if array.dtype in ELEMENTS else OTHER_ELEMENT


def elementwise_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    """Return the grid of a kernel that is built on kernels/common/elementwise.cl."""
    rows, columns = lengths["row"], lengths["column"]
    gpu_run = 8 if columns >= 1024 else 1  # A run saves index arithmetic, but leaves fewer threads.
    threads, run = (1, 64) if device.kind == "cpu" else (min(128, device.max_threads), gpu_run)
    spread = 32 if device.kind == "gpu" and run > 1 else 1
    items = rows * ceil_div(columns, run * spread) * spread
    return Grid(threads, items, _ELEMENT_COST * rows * columns, {"RUN": run, "SPREAD": spread}, registers=80)


def elementwise(file: str, reads: str, writes: str = "result", **others: Any) -> KernelSpec:
    """Describe a kernel that computes each element of a matrix from the same elements of the arrays that it reads."""
    return KernelSpec(
        file=file,
        grid=elementwise_grid,
        axes="row column",
        reads=dict.fromkeys(reads.split(), "row column"),
        writes=dict.fromkeys(writes.split(), "row column"),
        takes_triangle=True,
        **others,
    )
