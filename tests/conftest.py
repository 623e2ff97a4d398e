"""Tests run on every device that is found, or on SDGEMM_DEVICE alone."""

import os

import pytest
from hypothesis import HealthCheck, Phase, settings

import sdgemm
from tests.support.devices import devices_under_test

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


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", devices_under_test(), ids=lambda device: f"{device.kind}-{device.id}")


@pytest.fixture
def cpu():
    found = [device for device in sdgemm.devices() if device.kind == "cpu"]
    if not found:
        pytest.skip("there is no CPU device")
    return found[0]
