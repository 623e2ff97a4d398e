"""The two kernels of a convolution, other than its product (kernels/torch/convolution)."""

from ctypes import c_int32
from math import prod

from ...core.arithmetic import ceil_div
from ...core.device import Device
from ...core.kernel_spec import Grid, KernelSpec, Lengths, Values

AXES = ("plane", "row", "column")  # A convolution in fewer dimensions has length 1 along the first of these.
_INPUT, _TAPS, _POSITIONS = (" ".join(prefix + axis for axis in AXES) for prefix in ("", "tap_", "out_"))
_WINDOW = {f"{axis}_{name}": c_int32 for axis in AXES for name in ("start", "stride", "dilation")}
_TERM_COST = 8  # of copying or adding one term, in multiply-adds of a large product
_GPU_THREADS = 128


def _count(lengths: Lengths, axes: str) -> int:
    return prod(lengths[axis] for axis in axes.split())


def _unfold_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    threads, shared_out = (1, _TAPS) if device.kind == "cpu" else (_GPU_THREADS, _POSITIONS)
    work = _TERM_COST * _count(lengths, f"image group channel {_TAPS} {_POSITIONS}")
    return Grid(threads, _count(lengths, f"image group channel {shared_out}"), work, registers=64)


def _direct_grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    # The native engine takes two vectors at a time, to hide the latency of an addition.
    width = 2 * device.vector_width if device.is_native else 1
    items = _count(lengths, "image group filter out_plane out_row") * ceil_div(lengths["out_column"], width)
    work = _TERM_COST * _count(lengths, f"image group filter channel {_TAPS} {_POSITIONS}")
    return Grid(1 if device.kind == "cpu" else _GPU_THREADS, items, work, {"M": width, "DOUBLE_FACTORS": 0}, 0, 64)


# These boxes have the axes of both the input and the result, so their size says nothing about their cost. Their
# slowness is therefore 0, and the routine keeps each launch short.
UNFOLD = KernelSpec(
    file="torch/convolution/unfold",
    grid=_unfold_grid,
    axes=f"image group channel {_INPUT} {_TAPS} {_POSITIONS}",
    whole=f"{_INPUT} {_TAPS} {_POSITIONS}",
    reads={"x": f"image group channel {_INPUT}"},
    writes={"result": f"group channel {_TAPS} image {_POSITIONS}"},
    parameters=_WINDOW,
    slowness=0,
)

DIRECT = KernelSpec(
    file="torch/convolution/direct",
    grid=_direct_grid,
    axes=f"image group filter channel {_INPUT} {_TAPS} {_POSITIONS}",
    whole=f"channel {_INPUT} {_TAPS} {_POSITIONS}",
    reads={"x": f"image group channel {_INPUT}", "weight": f"group filter channel {_TAPS}", "bias": "group filter"},
    writes={"result": f"image group filter {_POSITIONS}"},
    parameters=_WINDOW,
    slowness=0,
)

KERNELS = (UNFOLD, DIRECT)
