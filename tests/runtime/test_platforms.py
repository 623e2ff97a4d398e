"""The package finds the library for its interpreter, and works without the packages that some platforms lack."""

import platform
import sys
import sysconfig

import pytest

from sdgemm.runtime.native_build import this_platform
from tests.support.processes import finish, start_python


@pytest.mark.parametrize(("built_for", "architecture"), [("win-amd64", "x86_64"), ("win-arm64", "aarch64")])
def test_on_windows_for_arm_the_interpreter_decides(monkeypatch, built_for, architecture):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(platform, "machine", lambda: "ARM64")
        patch.setattr(sysconfig, "get_platform", lambda: built_for)
        found = this_platform()
    assert found == ("windows", architecture)


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("verify", 0, "Not checked: OpenCL devices need pyopencl"),
        ("bench --shape 9x9x9 --rounds 1", 0, "double-product"),
        ("bench --shape 9x9x9 --plot speed.png", 2, 'pip install "sdgemm[plots]"'),
        ("verify --device opencl:0", 2, "pip install pyopencl"),
    ],
)
def test_commands_work_or_say_what_to_install_without_optional_packages(line, status, said):
    absent = "pyopencl", "matplotlib", "ml_dtypes", "scipy", "torch", "cuda"
    script = f"import sys; sys.modules |= dict.fromkeys({absent}); from sdgemm.tools.cli import main; main()"
    done = finish(start_python("-c", script, *line.split(), SDGEMM_DEVICE=""))
    assert done.returncode == status, done.stderr
    assert said in done.stdout + done.stderr
