"""A child process either works or is refused with the cure, whatever its parent has done with a driver."""

import pytest

from tests.support.needs import posix_only
from tests.support.processes import finish, run_script, start_python

pytestmark = pytest.mark.on_pocl


_WORKERS = """
import multiprocessing, sdgemm

def work(_):
    try:
        return float(sdgemm.matmul([1, 2], [3, 4], device={device!r}))
    except sdgemm.DeviceError as error:
        return "spawn" in str(error) and "refused"

if __name__ == "__main__":
    {before}
    with multiprocessing.get_context({method!r}).Pool(2) as pool:
        print(*pool.map(work, range(2)))
"""


@pytest.mark.on_pocl("fork-pass-11.0 11.0")
@pytest.mark.parametrize(
    ("method", "before", "expected"),
    [
        ("spawn", "work(0)", "11.0 11.0"),
        pytest.param("fork", "pass", "11.0 11.0", marks=posix_only),
        pytest.param("fork", "work(0)", "refused refused", marks=posix_only),
    ],
)
def test_multiprocessing(driven_device, tmp_path, method, before, expected):
    (tmp_path / "workers.py").write_text(_WORKERS.format(device=driven_device.id, method=method, before=before))
    assert finish(start_python(tmp_path / "workers.py")).stdout.strip() == expected


_FORK_AND_EXIT = """
import dataclasses, os, signal, sys, warnings, weakref, sdgemm
from sdgemm.calls import staging
from sdgemm.runtime.discovery import find_device

warnings.simplefilter("ignore", DeprecationWarning)
device = dataclasses.replace(find_device(DEVICE), shares_host_memory=False)
assert sdgemm.matmul([1, 2], [3, 4], device=device) == 11
queue = weakref.ref(staging._channels_of(device).free[0][0].stream)
if not os.fork():
    signal.alarm(20)
    print(sdgemm.matmul([1, 2], [3, 4], device="cpu"), queue() is not None)
    sys.exit()
print(os.wait()[1], sdgemm.matmul([1, 2], [3, 5], device=device))
"""


@posix_only
def test_a_forked_child_frees_nothing_of_the_drivers_and_so_can_exit(driven_device):
    assert run_script(_FORK_AND_EXIT, driven_device).split() == ["11.0", "True", "0", "13.0"]


@posix_only
def test_fork_after_the_program_itself_started_the_driver(opencl_cpu):
    before = "import pyopencl; [platform.get_devices() for platform in pyopencl.get_platforms()]"
    assert run_script(_WORKERS.format(device=opencl_cpu.id, method="fork", before=before)) == "refused refused"
    assert run_script(_WORKERS.format(device="cpu", method="fork", before=before)) == "11.0 11.0"
