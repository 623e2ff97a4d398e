"""Tests run on every device that is found, or on SDGEMM_DEVICE alone."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

import sdgemm
from tests.support.devices import devices_under_test, queue_on
from tests.support.kinds import KINDS

_COMMON = {"deadline": None, "suppress_health_check": list(HealthCheck), "print_blob": True}
settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    database=None,
    phases=[phase for phase in Phase if phase != Phase.explain],
    **_COMMON,
)
settings.register_profile("long", max_examples=1000, derandomize=False, **_COMMON)
settings.load_profile(os.environ.get("SDGEMM_TEST_PROFILE", "quick"))

# A tuning file of the user's own would change which kernels the tests reach. Child processes inherit the path.
os.environ.setdefault("SDGEMM_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "sdgemm"))
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_generate_tests(metafunc):
    for name, runtime in (("device", ""), ("opencl_device", "opencl:")):
        if name in metafunc.fixturenames:
            found = [device for device in devices_under_test() if device.id.startswith(runtime)]
            metafunc.parametrize(name, found, ids=lambda device: f"{device.kind}-{device.id}")


@pytest.fixture
def cpu():
    found = [device for device in sdgemm.devices() if device.kind == "cpu"]
    if not found:
        pytest.skip("there is no CPU device")
    return found[0]


@pytest.fixture
def queue(opencl_device):
    """A queue in a context that the tests share, so that its kernels are built once."""
    return queue_on(opencl_device)


@pytest.fixture(params=KINDS)
def kind(request, device):
    return KINDS[request.param](device)
