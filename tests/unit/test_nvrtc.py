"""Every GPU kernel compiles as CUDA, from the same files. NVRTC needs no GPU."""

from dataclasses import astuple

import pytest

from sdgemm.planning.planner import make_plan
from sdgemm.planning.shipped import FALLBACKS, SHIPPED, Row
from tests.support.devices import A100, H100, T4
from tests.support.problems import launches_of, problem_of

pytest.importorskip("cuda.bindings", reason="the cuda extra is not installed")
from sdgemm.runtime.nvrtc import compile_cubin


def _cases():
    for device, rows in [
        (H100, SHIPPED["sm_90"]),
        (A100, SHIPPED["nvidia"]),
        (T4, SHIPPED["gpu"]),
        (H100, map(Row, FALLBACKS)),
    ]:
        for row in rows:
            for mode in row.modes:
                if not row.config.violation(device, mode):
                    yield pytest.param(
                        device, row.config, mode, id=f"{device.name}-{row.config.path}{astuple(row.config)}-{mode}"
                    )


@pytest.mark.parametrize(("gpu", "config", "mode"), list(_cases()))
def test_it_compiles(gpu, config, mode):
    dtype = "float16" if config in FALLBACKS else "float32"
    for launch in launches_of(make_plan(problem_of(100, 100, 9000, mode, dtype=dtype), gpu, False, config)):
        cubin = compile_cubin(launch.kernel, gpu)
        assert cubin.startswith(b"\x7fELF")
        assert launch.kernel.name.encode() in cubin
