"""Every GPU kernel compiles as CUDA, from the same files. NVRTC needs no GPU."""

from dataclasses import astuple, replace
from functools import cache
from itertools import product

import numpy as np
import pytest

import sdgemm
from builder.engine import kernel_specs
from sdgemm import blas
from sdgemm.calls import prepared
from sdgemm.core.arithmetic import CORRECTLY_ROUNDED, INTEGER
from sdgemm.core.layout import Operand
from sdgemm.core.triangle import EVERYTHING
from sdgemm.gemm import operation
from sdgemm.gemm.planning.shipped import FALLBACKS, SHIPPED, Row
from tests.support.devices import A100, H100, T4
from tests.support.problems import launches_of, plan_of, problem_of

pytest.importorskip("cuda.bindings", reason="pip install 'sdgemm[cuda]'")
from sdgemm.runtime.cuda import nvrtc

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _less_optimised(monkeypatch):
    """It takes a third of the time, and still ends in machine code."""
    monkeypatch.setattr(nvrtc, "_OPTIONS", (*nvrtc._OPTIONS, b"--Ofast-compile=mid"))


def _cases():
    for device, rows in [
        (H100, SHIPPED["sm_90"]),
        (replace(A100, local_memory=163 << 10), SHIPPED["nvidia"]),
        (T4, SHIPPED["gpu"]),
        (H100, map(Row, FALLBACKS)),
    ]:
        for row in rows:
            for mode in row.modes:
                if not row.family.violation(device, mode):
                    yield pytest.param(
                        device, row.family, mode, id=f"{device.name}-{row.family.path}{astuple(row.family)}-{mode}"
                    )


@pytest.mark.parametrize(("gpu", "family", "mode"), list(_cases()))
def test_it_compiles(gpu, family, mode):
    dtype = "int8" if mode == INTEGER else "float16" if family in FALLBACKS else "float32"
    for launch in launches_of(plan_of(problem_of(100, 100, 20_000, mode, dtype=dtype), gpu, False, family)):
        assert_compiles(launch.kernel, gpu)


@cache  # Many plans share their smaller kernels.
def assert_compiles(kernel, gpu):
    cubin = nvrtc.compile_cubin(kernel, gpu)
    assert cubin.startswith(b"\x7fELF")
    assert kernel.name.encode() in cubin


ROUTINES = {
    "cov": lambda x, **options: sdgemm.cov(x, **options),
    "weighted": lambda x, **options: sdgemm.gram(x, weights=x[0], **options),
    "pairwise": lambda x, **options: sdgemm.corr(x, missing="pairwise", **options),
    "weighted cov": lambda x, **options: sdgemm.cov(x, x, weights=x[0], **options),
    "two levels": lambda x, **options: sdgemm.cov(
        np.ones((131_073, 1), "f4"), weights=np.ones(131_073), memory_limit=1_000_000, **options
    ),
    "moments": lambda x, **options: [
        getattr(sdgemm.Moments(len(x), **options).update(x).update(x), name)() for name in ("mean", "cov", "corr")
    ],
    "sqdist": lambda x, **options: sdgemm.sqdist(x, **options),
    "symm": lambda x, **options: blas.symm(x, x, **options),
    "syr2k": lambda x, **options: blas.syr2k(x, x, **options),
    "trmm": lambda x, **options: blas.trmm(x, x, mode=CORRECTLY_ROUNDED, **options),
    "complex trmm": lambda x, **options: blas.trmm(x * 1j, x, **options),
    "trsm": lambda x, **options: blas.trsm(x, x, **options),
    "complex trsm": lambda x, **options: blas.trsm(x * 1j, x, **options),
}


def _variants():
    for spec in (x for x in kernel_specs() if not x.only_for_cpus):
        own_name = next((value.partition("(")[0] for value in spec.macros.values() if isinstance(value, str)), "")
        codes = {value for name, value in spec.macros.items() if name.startswith("CODE_OF_")}
        choices = {**spec.variants, **dict.fromkeys(spec.constants, codes)}
        for choice in product(*choices.values()):
            yield pytest.param(spec, dict(zip(choices, choice, strict=True)), id=f"{spec.file}-{own_name}{choice}")


@pytest.mark.parametrize(("spec", "variant"), list(_variants()))
def test_every_kernel_that_is_not_a_product_compiles(spec, variant):
    shape = [1] * len(spec.all_axes)
    arrays = [Operand("float32", tuple(shape))] * len(spec.arrays)
    assert_compiles(
        spec.launch(H100, shape, arrays, dict.fromkeys(spec.parameters, 0) | variant, EVERYTHING).kernel, H100
    )


@pytest.mark.parametrize("name", ROUTINES)
def test_the_derived_routines_kernels_compile(monkeypatch, name):
    plans = []
    monkeypatch.setattr(operation, "trusted_plan", operation.current_plan)
    monkeypatch.setattr(prepared, "run_staged", lambda plan, *_: plans.append(plan))
    monkeypatch.setattr("sdgemm.statistics.functions.refuse_negative_weights", id)  # No kernel sums them here.
    ROUTINES[name](np.ones((600, 600), "f4"), device=H100)
    assert plans
    for kernel in {launch.kernel for plan in plans for launch in launches_of(plan)}:
        assert_compiles(kernel, H100)
