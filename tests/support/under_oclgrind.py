"""Runs one kernel family on Oclgrind's device: oclgrind python -m tests.support.under_oclgrind FAMILY [FAULT]"""

import sys
from itertools import cycle

import numpy as np
import pyopencl as cl

from sdgemm import reference
from sdgemm.core.arithmetic import DOUBLE_PRODUCT, GROUP, MODES, SEGMENT
from sdgemm.paths import Direct, PackedCpu, PackedGpu, Tensor, Thin
from sdgemm.runtime import sources
from sdgemm.runtime.opencl_devices import describe
from tests.support.bits import assert_same_bits, rough
from tests.support.exact_buffers import multiply_in
from tests.support.planted import Fault
from tests.support.strategies import LAYOUTS

# A run is a configuration and its (batch, m, n, k). The sizes are odd, and most cross a tile's edge.
RUNS = {
    "direct": (Direct(16, 16, 16, 2, 2, 2), [((), 19, 17, 37), ((2,), 3, 5, 7)]),
    # Its second shape is enough work for two cores, which share the scratch buffer.
    "packed-cpu": (PackedCpu(4, 4, 8, 8, 16, 16, 32), [((), 19, 21, 37), ((3,), 3, 5, 621)]),
    "packed-gpu": (PackedGpu(32, 32, 16, 2, 4, 4), [((), 33, 7, 19), ((2,), 3, 5, 7)]),
    "tensor": (Tensor(16, 16, 16, 2, 16, 8, 16, 8), [((), 19, 17, 37), ((2,), 3, 5, 7)]),
    "tensor-8x4": (Tensor(16, 16, 16, 3, 16, 8, 8, 4), [((), 17, 5, 53)]),
    "thin": (Thin(4, 2), [((), 3, 5, 37), ((3,), 1, 1, 7)]),
    "fold": (Thin(1, 1), [((), 1, 3, SEGMENT + 5)]),
}
FAULTS = {
    "overrun": Fault("store", "i >= job->m ||", "i > job->m ||"),
    "overread": Fault("job", "job->k - first", "job->k + 1 - first"),
    "race": Fault("pipeline", "  BARRIER();\n", ""),
}
_LAYOUTS = [
    ("rows", "rows", "rows"),
    ("columns", "columns", "columns"),
    ("padded rows", "padded columns", "sliced"),
    ("padded columns", "padded rows", "reversed"),
    ("reversed", "sliced", "padded rows"),
]


def _check(context, config, mode, shape, layouts):
    batch, m, n, k = shape
    arrays = rough(*batch, m, k), rough(k, n), rough(*batch, m, n, dtype=np.float64)
    a, b, cd = (LAYOUTS[name](x) for name, x in zip(layouts, arrays, strict=True))
    results = multiply_in(context, a, b, 1 / 3, -0.7, cd, mode=mode, path=config)
    for actual, expected in zip(results, reference.sdgemm(a, b, 1 / 3, -0.7, cd, mode=mode), strict=True):
        assert_same_bits(actual, expected)


def main(family, fault=None):
    if fault:
        sources.read_kernel_file = FAULTS[fault].reader()
    (platform,) = (platform for platform in cl.get_platforms() if platform.name == "Oclgrind")
    context = cl.Context(platform.get_devices())
    config, shapes = RUNS[family]
    modes = [mode for mode in MODES if not config.violation(describe(context.devices[0]), mode)]
    for layouts, mode in zip(_LAYOUTS[:1] if fault else _LAYOUTS, cycle(modes)):
        for shape in shapes:
            _check(context, config, mode, shape, layouts)
    if family == "fold":  # two levels of sums, the last group short
        _check(context, config, DOUBLE_PRODUCT, ((), 1, 1, SEGMENT * (GROUP + 1) + 5), _LAYOUTS[0])
    print("finished")


if __name__ == "__main__":
    main(*sys.argv[1:])
