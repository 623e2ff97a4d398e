"""The hooks and fixtures that all tests share. Tests run on every device that is found, or on SDGEMM_DEVICE alone."""

import ctypes
import os
import sys
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from sdgemm.runtime import discovery, sources
from sdgemm.runtime.discovery import find_device
from sdgemm.runtime.native import stream
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import symbol
from tests.support.devices import devices_under_test, queue_on
from tests.support.extent import LONG
from tests.support.kinds import KINDS
from tests.support.needs import add_implied_markers, need_cuda, skip_unless_needs_are_met
from tests.support.selection import device_label, is_impossible, mark_cases_outside_pocls_sample
from tests.support.summary import skip_summary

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
for name in ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"):  # Without a cache, each link takes a quarter of a minute.
    os.environ.setdefault(name, str(Path(__file__).parents[1] / ".pytest_cache" / "zig"))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# `python -m pytest`, run from this folder, would let tests/torch pass for a torch that is not installed.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]

_NO_DRIVER = "they need a driver, such as OpenCL's: `sdgemm devices` says what to install"

# A test that takes one of these arguments runs once for each device that suits it.
_DEVICE_PARAMETERS = {
    "device": lambda device: True,
    "cpu_device": lambda device: device.kind == "cpu",
    "driven_device": lambda device: not device.is_native,
    "opencl_device": lambda device: device.runtime == "opencl",
}


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, metavar="N", help="run a sample of the cases, for an emulator")


def pytest_report_header():
    devices = ", ".join(device.id for device in devices_under_test())
    cases = "all" if LONG else "a sample, with the rest deselected (SDGEMM_TEST_PROFILE=long runs all)"
    return f"devices: {devices}; cases: {cases}"


def pytest_terminal_summary(terminalreporter):
    for line in skip_summary(terminalreporter.stats.get("skipped", [])):
        terminalreporter.write_line(line)


def pytest_generate_tests(metafunc):
    for name, suits in _DEVICE_PARAMETERS.items():
        if name in metafunc.fixturenames:
            found = [pytest.param(device, id=device_label(device)) for device in devices_under_test() if suits(device)]
            absent = pytest.mark.skip(reason=_NO_DRIVER)
            metafunc.parametrize(name, found or [pytest.param(None, id="absent", marks=absent)])


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem():
    """Choose PoCL's sample from all the cases of a test function, whichever of them the command line names."""
    collected = yield
    if isinstance(collected, list):
        mark_cases_outside_pocls_sample(collected)
    return collected


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Deselect the cases that are not to run, and mark the others before `-m` reads their markers."""

    def deselect(left_out):
        config.hook.pytest_deselected(items=[item for item in items if item in left_out])
        items[:] = [item for item in items if item not in left_out]

    deselect({item for item in items if is_impossible(item) or item.get_closest_marker("unsampled")})
    for item in items:
        add_implied_markers(item)
    yield
    # A checksum of its name picks a case, so that adding a test leaves the rest of the sample as it was.
    deselect({item for item in items if zlib.crc32(item.nodeid.encode()) % config.getoption("one_in")})


def pytest_runtest_setup(item):
    skip_unless_needs_are_met(item)


@pytest.fixture
def cpu():
    """The native engine."""
    return find_device("native:0")


@pytest.fixture
def opencl_cpu():
    if not (found := discovery.opencl_cpu()):
        pytest.skip(_NO_DRIVER)
    return found


@pytest.fixture
def emulating_cpu(opencl_cpu):
    if opencl_cpu.miscompiles_emulations:
        pytest.skip("this driver miscompiles the emulations of matrix instructions: install a PoCL other than 5")
    return opencl_cpu


@pytest.fixture
def queue(opencl_device):
    """A queue in a context that the tests share, so that its kernels are built once."""
    return queue_on(opencl_device)


@pytest.fixture(params=KINDS)
def kind(request, device):
    return KINDS[request.param](device)


@pytest.fixture
def cuda():
    return need_cuda()


@pytest.fixture(scope="session")
def builder():
    from builder import engine

    return engine


@pytest.fixture
def rebuilt(builder, cpu, monkeypatch, tmp_path):
    """Return a function that gives a device like `cpu`, whose kernels are built with a Fault or with other defines."""

    def device(fault=None, defines=None, **changes):
        special, usual = replace(cpu, name=str(tmp_path), **changes), stream.entry_point

        @cache
        def built(kernel):
            own = dict(kernel.defines)
            changed = kernel._replace(
                defines=tuple((own | {x: y for x, y in (defines or {}).items() if x in own}).items())
            )
            with monkeypatch.context() as patch:
                if fault:
                    patch.setattr(sources, "read_kernel_file", fault.reader())
                units = builder.kernel_units(instruction_sets()[-1], [changed])
            builder.link(builder.this_target(), units, path := tmp_path / f"{symbol(kernel, cpu.target)}.so")
            return ctypes.cast(ctypes.CDLL(path)[symbol(changed, cpu.target)], ctypes.c_void_p).value

        def entry_point(kernel, device):
            return built(kernel._replace(constants=())) if device == special else usual(kernel, device)

        monkeypatch.setattr(stream, "entry_point", entry_point)
        return special

    return device


@pytest.fixture
def synchronous_dask():
    """Make Dask run its tasks in the test's own thread."""
    import dask

    with dask.config.set(scheduler="synchronous"):
        yield
