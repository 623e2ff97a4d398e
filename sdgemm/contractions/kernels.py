"""The one kernel of a contraction that is not a product (kernels/contractions)."""

from math import prod

from ..core.arithmetic import ceil_div
from ..core.device import Device
from ..core.kernel_spec import Grid, KernelSpec, Lengths, Values

_ELEMENT_COST = 64  # in multiply-adds of a large product


def _grid(lengths: Lengths, values: Values, device: Device) -> Grid:
    threads, run = (1, 256) if device.kind == "cpu" else (min(128, device.max_threads), 1)
    elements, columns = prod(lengths.values()), lengths["column"]
    items = elements // columns * ceil_div(columns, run)
    return Grid(threads, items, _ELEMENT_COST * elements, {"RUN": run}, registers=80)


# Unlike `Recorder.convert`, this copies an array of many short axes in one launch. All its axes are batch axes, so they
# are merged wherever strides allow.
REARRANGE = KernelSpec(
    file="contractions/rearrange",
    grid=_grid,
    batch_axes="group block plane row column",
    axes="",
    reads={"source": ""},
    writes={"result": ""},
)

KERNELS = (REARRANGE,)
