"""Which devices are listed and chosen, under drivers that are only described."""

from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import sdgemm
from sdgemm.calls import call
from sdgemm.runtime import discovery, installed
from sdgemm.runtime.native_build import INSTRUCTION_SETS, describe
from sdgemm.runtime.opencl import devices as opencl
from tests.support.devices import A100, H100, RADEON
from tests.support.needs import need

STRONG_CPU = describe(next(x for x in INSTRUCTION_SETS["x86_64"] if x.name == "avx2"), "CPU", 16)
RTX_4060 = replace(A100, id="opencl:6", name="RTX 4060", compute_units=24, ptx_arch=89)
RTX_4090 = replace(RTX_4060, id="opencl:7", name="RTX 4090", compute_units=128)
V100 = replace(A100, id="opencl:8", name="V100", compute_units=80, ptx_arch=70)
IRIS = replace(RADEON, id="opencl:9", name="Intel(R) Iris(R) Xe Graphics", vendor="other", compute_units=128)
INTEL_MAX = replace(IRIS, id="opencl:10", name="Intel(R) Data Center GPU Max 1100", compute_units=448)
LARGE = np.broadcast_to(np.ones((1, 8192), "f4"), (8192, 8192))


@pytest.fixture
def machine(monkeypatch):
    """Takes the GPUs that OpenCL finds, and CUDA's devices and refusals."""
    monkeypatch.delenv("SDGEMM_DEVICE", raising=False)
    monkeypatch.setattr(installed, "may_have_opencl_gpu", lambda: True)
    monkeypatch.setattr(discovery, "has_cuda_extra", lambda: True)

    def install(gpus, cuda=([], [])):
        found = {"native": ([STRONG_CPU], []), "cuda": cuda, "opencl": (gpus, [])}
        monkeypatch.setattr(discovery, "_find", found.get)

    yield install
    call.forget()


@pytest.mark.parametrize(
    ("gpus", "mode", "wanted", "expected"),
    [
        ([IRIS, A100], "double-product", None, A100),
        ([IRIS, A100], "double-product", "gpu", A100),
        ([IRIS], "double-product", None, STRONG_CPU),
        ([RTX_4090, INTEL_MAX], "double-product", None, INTEL_MAX),
        ([RTX_4060], "double-product", None, STRONG_CPU),
        ([RTX_4060], "float-product", None, STRONG_CPU),
        ([RTX_4060], "float-block", None, RTX_4060),
        ([RTX_4060], "correctly-rounded", None, RTX_4060),
        ([RTX_4060], "double-product", "gpu", RTX_4060),
        ([RTX_4090, V100], "double-product", "gpu", V100),
        ([V100, RTX_4090], "correctly-rounded", "gpu", RTX_4090),
        ([A100], "double-product", "cpu", STRONG_CPU),
    ],
    ids=lambda x: "+".join(gpu.name for gpu in x) if isinstance(x, list) else getattr(x, "name", x),
)
def test_the_device_is_the_one_that_is_done_soonest_in_the_mode(machine, monkeypatch, gpus, mode, wanted, expected):
    machine(gpus)
    assert sdgemm.explain(LARGE, LARGE, mode=mode, device=wanted).device == expected
    monkeypatch.setenv("SDGEMM_DEVICE", wanted or "")
    assert sdgemm.explain(LARGE, LARGE, mode=mode).device == expected


def test_a_small_product_goes_to_a_gpu_only_if_asked(machine):
    machine([IRIS, A100])
    small = LARGE[:8, :8]
    assert sdgemm.explain(small, small).device == STRONG_CPU
    assert sdgemm.explain(small, small, device="gpu").device == A100
    assert sdgemm.devices() == [A100, IRIS, STRONG_CPU]
    machine([])
    with pytest.raises(sdgemm.DeviceError, match="no such device is usable"):
        sdgemm.explain(small, small, device="gpu")


@pytest.fixture
def cuda_under(monkeypatch):
    """What CUDA's runtime finds for GPUs of these architectures, under a driver and an NVRTC."""
    need("cuda.bindings")
    from sdgemm.runtime.cuda import devices, nvrtc

    def find(architectures, driver_version, compiler):
        known = {12: [50, 70, 75, 80, 89, 90], 13: [75, 80, 89, 90]}
        stand_in = SimpleNamespace(
            nvrtcVersion=lambda: (0, compiler, known[compiler] and 0),
            nvrtcGetSupportedArchs=lambda: (0, known[compiler]),
        )
        driver = SimpleNamespace(
            cuInit=lambda _: (0,),
            cuDriverGetVersion=lambda: (0, driver_version),
            cuDeviceGetCount=lambda: (0, len(architectures)),
        )
        monkeypatch.setattr(nvrtc, "nvrtc", stand_in)
        monkeypatch.setattr(devices, "driver", driver)
        monkeypatch.setattr(devices, "started_drivers", set())
        monkeypatch.setattr(
            devices, "_describe", lambda i, _: replace(H100, id=f"cuda:{i}", ptx_arch=architectures[i], target="")
        )
        return devices.find_devices.__wrapped__()

    return find


@pytest.mark.parametrize(
    ("architecture", "driver_version", "compiler", "cure"),
    [
        (80, 12040, 13, "driver is for CUDA 12. Install a driver for CUDA 13, or use CUDA 12: pip install"),
        (80, 11080, 13, r"driver is for CUDA 11. Install a driver for CUDA 13\."),
        (70, 13000, 13, "sm_70, and CUDA 13 compiles for sm_75 and later. Use CUDA 12: pip install"),
        (130, 13000, 13, "sm_130, which this NVRTC does not know. Upgrade it"),
        (80, 13000, None, "NVRTC, the CUDA compiler, was not found. Install it: pip install"),
    ],
)
def test_a_gpu_that_cuda_cannot_serve_says_why_and_falls_to_opencl(
    machine, cuda_under, architecture, driver_version, compiler, cure
):
    machine([V100], cuda_under([architecture], driver_version, compiler))
    assert sdgemm.explain(LARGE, LARGE).device == V100
    for refused in (lambda: discovery.cuda_device(0), lambda: sdgemm.explain(LARGE, LARGE, device="cuda:0")):
        with pytest.raises(sdgemm.DeviceError, match=f"{cure}.*OpenCL"):
            refused()


def test_cuda_12s_compiler_serves_an_old_driver_and_a_v100(cuda_under):
    found, reasons = cuda_under([70, 80], 12040, 12)
    assert ([x.id for x in found], reasons) == (["cuda:0", "cuda:1"], [])


def test_a_refused_gpu_competes_through_opencl_with_those_that_cuda_serves(machine, cuda_under):
    machine([V100], cuda_under([70, 89], 13000, 13))
    assert [x.id for x in sdgemm.devices()] == ["opencl:8", "cuda:1", "native:0"]
    assert sdgemm.explain(LARGE, LARGE).device == V100


def test_every_intel_gpu_is_listed_after_the_devices_that_were_numbered_before(monkeypatch):
    addresses = count(1)

    def platform(name, *models):
        made = SimpleNamespace(name=name, version="OpenCL 3.0")
        facts = {"platform": made, "type": cl.device_type.GPU, "single_fp_config": cl.device_fp_config.DENORM}
        facts |= dict.fromkeys(("global_mem_size", "max_mem_alloc_size", "local_mem_size"), 1 << 30)
        facts |= {"driver_version": "1", "vendor_id": 0, "max_compute_units": 8, "max_work_group_size": 256}
        handles = [
            SimpleNamespace(name=x, int_ptr=next(addresses), extensions="cl_khr_fp64" * (x != "Old"), **facts)
            for x in models
        ]
        made.get_devices = lambda: handles
        return made

    platforms = [
        platform("Intel(R) OpenCL Graphics", "UHD"),
        platform("Intel(R) OpenCL Graphics", "Arc", "Arc"),
        platform("AMD", "Old", "gfx90a"),
        platform("AMD", "Old", "gfx90a"),  # one driver, registered twice
    ]
    monkeypatch.setattr(cl, "get_platforms", lambda: platforms)
    for name, fresh in {"_numbers": count(), "_described": {}, "_handles": {}}.items():
        monkeypatch.setattr(opencl, name, fresh)
    found, reasons = opencl._find_devices.__wrapped__()
    assert {x.id: x.name for x in found} == {
        "opencl:0": "UHD",
        "opencl:1": "gfx90a",
        "opencl:2": "Arc",
        "opencl:3": "Arc",
    }
    assert reasons == ["Old has no float64. Use another device."]
