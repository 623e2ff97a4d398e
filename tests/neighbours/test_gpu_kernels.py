"""The kernels that only a GPU gets compile as CUDA, and give the CPU's bits with no race or invalid access.

PoCL does not get through the selection's nested barriers, so without a GPU they run under Oclgrind, which runs this
file as a program.
"""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import sdgemm
from sdgemm import nearest
from sdgemm.core.layout import Operand
from sdgemm.core.triangle import EVERYTHING
from sdgemm.neighbours.kernels import METRICS, NORMS, SELECT_GPU
from tests.neighbours.test_nearest import KINDS, data
from tests.support.bits import assert_same_bits
from tests.support.devices import H100


def assert_has_the_cpus_bits(queries, base, k, metric, device, **options):
    found = nearest(queries, base, k, metric=metric, device=device, **options)
    assert_same_bits(np.stack(found), np.stack(nearest(queries, base, k, metric=metric, device="cpu")))


@pytest.mark.gpu
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("queries", "rows", "width", "ks"), [(2, 150_000, 3, (1, 100, 2500)), (3000, 400, 70, (1, 40)), (3000, 8, 2, (8,))]
)
def test_a_gpu_has_the_cpus_bits_for_few_queries_and_for_many(metric, queries, rows, width, ks):
    gpu = next(device for device in sdgemm.devices() if device.kind == "gpu")
    for values in KINDS:
        for k in ks:
            assert_has_the_cpus_bits(data(values, queries, width, 0), data(values, rows, width, 0), k, metric, gpu)


@pytest.mark.slow
@pytest.mark.needs("cuda.bindings")
@pytest.mark.parametrize("spec", [NORMS, SELECT_GPU], ids=lambda spec: spec.file)
def test_they_compile_as_cuda(spec):
    from sdgemm.runtime.cuda import nvrtc

    shape = (1000,) * len(spec.all_axes)
    arrays, values = [Operand("float32", shape)] * len(spec.arrays), {"filter_error": 0, "metric": 0}
    assert nvrtc.compile_cubin(spec.launch(H100, shape, arrays, values, EVERYTHING).kernel, H100).startswith(b"\x7fELF")


@pytest.mark.slow
@pytest.mark.tool("oclgrind")
def test_a_simulated_gpu_has_the_cpus_bits_and_races_only_for_the_hash_table(pytestconfig, tmp_path):
    log = tmp_path / "findings"
    options = ["--data-races", "--log", log, "--build-options", "-cl-opt-disable -Dalways_inline=noinline"]
    subprocess.run(
        ["oclgrind", *options, sys.executable, "-m", "tests.neighbours.test_gpu_kernels"],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"SDGEMM_CACHE_DIR": str(tmp_path)},
        check=True,
        timeout=300,
    )
    findings = log.read_text()
    assert 2 * findings.count("Kernel:") == findings.count("store volatile"), findings
    assert "suppressing" not in findings


if __name__ == "__main__":
    simulator = next(device for device in sdgemm.devices() if "Oclgrind" in device.name)
    as_a_gpu = replace(simulator, kind="gpu", compute_units=1)
    assert_has_the_cpus_bits(data("ties", 4, 9, 0), data("ties", 70, 9, 0), 35, "inner-product", as_a_gpu)
