"""The kernels of a model's layers, other than its products (kernels/torch)."""

from ctypes import c_double, c_int32, c_int64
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

KERNELS: tuple[KernelSpec, ...] = (EACH_ELEMENT, EACH_ROW)

# The kernels of batch norm, pooling and interpolation.
OF_WINDOWS = ("max", "mean", "linear", "cubic")
_NORM_COST, _WINDOW_COST = 16, 256  # in multiply-adds of a large product
_ROWS = 16  # that share the scales of a work-item, if channels are last
_OF_AXIS = dict.fromkeys(("length", "results", "size", "stride", "padding", "dilation"), c_int32) | {"scale": c_double}


def _norm_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    is_cpu, by_element = device.kind == "cpu", values["by_element"]
    threads, width, run, spread = (1, device.vector_width, 4096, 1) if is_cpu else (_GPU_THREADS, 1, 8, 32)
    bands = lengths["image"] * ceil_div(lengths["row"], _ROWS if by_element else 1)
    items, work = bands * ceil_div(lengths["element"], run * spread) * spread, _NORM_COST * prod(lengths.values())
    return Grid(threads, items, work, {"M": width, "RUN": run, "SPREAD": spread, "ROWS": _ROWS}, registers=64)


def _window_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    threads, run = (1, 256) if device.kind == "cpu" else (_GPU_THREADS, 1)
    planes = lengths["image"] * lengths["channel"]
    work = planes * (_WINDOW_COST * lengths["result"] + _NORM_COST * lengths["element"])
    return Grid(threads, planes * ceil_div(lengths["result"], run), work, {"RUN": run}, registers=128)


BATCH_NORM = KernelSpec(
    file="torch/batch_norm",
    grid=_norm_grid,
    axes="image row element",
    reads=dict.fromkeys(("x", "mean", "variance", "weight", "bias"), "image row element"),
    writes={"out": "image row element"},
    parameters={"epsilon": c_double},
    variants={"by_element": (0, 1)},
)

EACH_WINDOW = KernelSpec(
    file="torch/each_window",
    grid=_window_grid,
    batch_axes="image channel",
    axes="result element",
    whole="result element",
    reads={"x": "element"},
    writes={"out": "result", "places": "result"},
    parameters={
        **dict.fromkeys(("function", "counts_padding", "aligns_corners", "antialias"), c_int32),
        "divisor": c_int64,
        **{f"{name}{axis}": kind for axis in range(3) for name, kind in _OF_AXIS.items()},
    },
    constants=("function",),
    macros=codes(OF_WINDOWS, "CODE_OF_"),
    slowness=0,  # A result reads only its window, so the box of results and elements says nothing of the time.
)

KERNELS += (BATCH_NORM, EACH_WINDOW)
