"""The kernels of a model's layers, other than its products (kernels/torch)."""

from ctypes import c_double, c_int32
from math import prod

from ..core.arithmetic import ceil_div
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values
from ..core.structs import codes

# A kernel knows each function by its position here.
OF_ELEMENTS: tuple[str, ...] = ("exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "pow", "sin", "cos", "erf", "tanh")
OF_ELEMENTS += ("sigmoid", "silu", "gelu", "gelu_tanh", "softplus", "relu")
OF_ROWS = ("softmax", "safe_softmax", "log_softmax", "layer_norm", "rms_norm")

WAYS = 32  # A row is added up in this many interleaved sums. The number fixes the bits.
_ELEMENT_COST = 32  # in multiply-adds of a large product
_GPU_THREADS = 128


def _grid(lengths: Lengths, device: Device, items: int, local_bytes: int = 0, **defines: int) -> Grid:
    # The native engine takes two vectors at a time, to hide the latency of a polynomial.
    threads, width = (1, device.vector_width << device.is_native) if device.kind == "cpu" else (_GPU_THREADS, 1)
    return Grid(threads, items, _ELEMENT_COST * prod(lengths.values()), {"M": width, **defines}, local_bytes, 64)


def _element_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    run, spread = (1024, 1) if device.kind == "cpu" else (4, 32)
    return _grid(lengths, device, ceil_div(lengths["element"], run * spread) * spread, RUN=run, SPREAD=spread)


def _row_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    team, local_bytes = (1, 0) if device.kind == "cpu" else (WAYS, 8 * _GPU_THREADS)
    return _grid(lengths, device, lengths["outer"] * lengths["inner"] * lengths["row"] * team, local_bytes, WAYS=WAYS)


EACH_ELEMENT = KernelSpec(
    file="torch/each_element",
    grid=_element_grid,
    axes="element",
    reads={"x": "element", "y": "element"},
    writes={"out": "element"},
    parameters={"function": c_int32},
    constants=("function",),
    macros=codes(OF_ELEMENTS, "CODE_OF_"),
)

EACH_ROW = KernelSpec(
    file="torch/each_row",
    grid=_row_grid,
    batch_axes="outer inner row",
    axes="element",
    whole="element",
    reads=dict.fromkeys(("x", "mask", "weight", "bias"), "element"),
    writes={"out": "element"},
    parameters={"function": c_int32, "epsilon": c_double},
    constants=("function",),
    macros=codes(OF_ROWS, "CODE_OF_"),
)

KERNELS = (EACH_ELEMENT, EACH_ROW)
