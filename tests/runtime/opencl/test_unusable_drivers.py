"""An OpenCL driver that cannot be used is not listed, says why, and leaves host arrays working."""

import pytest

from sdgemm.runtime.opencl import devices
from tests.support.processes import finish, run_script, start_python

pytestmark = pytest.mark.slow

_REPORT = """
import sdgemm
assert sdgemm.matmul([2], [3]) == 6
assert not [x for x in sdgemm.devices() if x.runtime == "opencl" and x.kind == "cpu"]
from sdgemm.tools.cli import main
import contextlib, sys
sys.argv[1:], sys.stderr = ["devices"], sys.stdout
with contextlib.suppress(SystemExit):
    main()
"""


_UNUSABLE = """
import sdgemm
assert sdgemm.devices()[-1].is_native
print(*sdgemm.runtime.discovery.unusable())
"""


def test_without_a_driver():
    assert "sdgemm[pocl]" in run_script("import pyopencl; pyopencl.get_platforms = list\n" + _REPORT)


def test_without_float64(opencl_cpu):
    assert "has no float64" in run_script("import pyopencl; pyopencl.Device.extensions = ''\n" + _REPORT)


def test_without_a_linker_there_is_an_error_not_an_abort(opencl_cpu):
    hide = "from sdgemm.runtime.opencl import pocl; pocl.can_link = bool\n"
    assert "apt install gcc" in run_script(hide + _REPORT)


def test_a_driver_that_cannot_compile(opencl_cpu):
    spoil = "from sdgemm.runtime.opencl import devices; devices._WIDTH_PROBE = '#error unknown target CPU'\n"
    report = finish(start_python("-c", spoil + _REPORT)).stdout  # The compiler itself writes to stderr.
    assert "cannot compile for this processor" in report
    assert "conda install" in report


def test_the_vector_width_is_the_compilers(opencl_cpu, monkeypatch):
    monkeypatch.setattr(devices, "_WIDTH_PROBE", "#undef __AVX512F__\n#undef __AVX__\n" + devices._WIDTH_PROBE)
    assert devices._compiled_width(devices.handle_of(opencl_cpu), opencl_cpu) == 2


def test_a_binding_that_cannot_be_imported(tmp_path):
    (tmp_path / "pyopencl.py").write_text("raise ImportError('a library is missing')")
    assert "opencl runtime cannot start" in run_script(f"import sys; sys.path[:0] = [{str(tmp_path)!r}]" + _UNUSABLE)


@pytest.mark.parametrize("refused", ["Context", "CommandQueue", "Buffer"])
def test_a_drivers_refusal_to_start_or_allocate_is_a_device_error(opencl_cpu, refused):
    script = f"""
        import dataclasses, pyopencl as cl, sdgemm
        from sdgemm.core.errors import NothingWrittenError
        from sdgemm.runtime.discovery import find_device
        from tests.support.devices import queue_on

        device = dataclasses.replace(find_device(DEVICE), shares_host_memory=False)
        context, buffer = queue_on(device).context, cl.Buffer
        cl.{refused} = lambda *_: buffer(context, 0, 0)  # The driver refuses a buffer with no bytes.
        try:
            sdgemm.matmul([1], [1], device=device)
        except NothingWrittenError as error:
            print(error)
    """
    assert run_script(script, opencl_cpu).startswith("OpenCL failed")
