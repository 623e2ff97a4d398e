"""The libraries that the wheels hold give the reference's bits under emulators, and valgrind finds no fault."""

import os
import subprocess
import sys
from functools import cache

import pytest

from sdgemm.core.int8_units import PMADDWD, SDOT
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import this_platform
from tests.support.replay import build_replay, replaying
from tests.support.tour import take_tour

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(this_platform() != ("linux", "x86_64"), reason="the emulators are set up for x86-64 Linux"),
]
ZEN_5 = "EPYC-Milan,family=26"


@pytest.fixture(scope="module")
def program(builder, tmp_path_factory):
    """For a platform's name, replay.c and the library that it is to load."""

    @cache
    def built(name):
        target, folder = builder.TARGETS[name], tmp_path_factory.mktemp(name)
        return build_replay(target, folder), builder.build(target)

    return built


@pytest.mark.tool("qemu-x86_64")
@pytest.mark.parametrize(("model", "chosen"), [("Nehalem", "sse2"), ("Haswell", "avx2"), (ZEN_5, "avx2")])
def test_x86_64(program, model, chosen):
    command = "qemu-x86_64", "-cpu", model, *program("linux-x86_64")
    with replaying(command, "x86_64") as (device, _):
        assert device.target == chosen
        take_tour(device)


@pytest.mark.tool("qemu-aarch64")
@pytest.mark.parametrize(("model", "units"), [("cortex-a53", (PMADDWD,)), ("neoverse-n1", (PMADDWD, SDOT))])
def test_aarch64(program, model, units):
    if not os.path.isdir(root := "/usr/aarch64-linux-gnu"):
        pytest.skip("apt install libc6-arm64-cross")
    command = "qemu-aarch64", "-cpu", model, "-L", root, *program("linux-aarch64")
    with replaying(command, "aarch64") as (device, _):
        assert device.int8_units == units
        take_tour(device)


def test_musl(program, builder, monkeypatch):
    if not os.path.exists("/lib/ld-musl-x86_64.so.1"):
        pytest.skip("apt install musl")
    monkeypatch.setitem(builder.INSTRUCTION_SETS, "x86_64", instruction_sets()[-1:])  # The library will pick no other.
    command = program("musl-x86_64")
    monkeypatch.undo()
    with replaying(command, "x86_64") as (device, _):
        take_tour(device)


@pytest.mark.tool("valgrind")
def test_valgrind_finds_no_invalid_access(program, tmp_path):
    command = "valgrind", f"--log-file={tmp_path / 'log'}", "--partial-loads-ok=no"
    with replaying((*command, "--fair-sched=yes", *program("linux-x86_64")), "x86_64") as (device, _):
        take_tour(device)
    assert "ERROR SUMMARY: 0 errors" in (tmp_path / "log").read_text()


@pytest.mark.tool("qemu-x86_64")
def test_a_whole_script_on_a_cpu_that_pips_opencl_driver_does_not_know():
    script = "import sdgemm; print(sdgemm.matmul([1, 2], [3, 4])); from sdgemm.tools.cli import main; main()"
    command = "qemu-x86_64", "-cpu", ZEN_5, sys.executable, "-c", script, "devices"
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OCL_ICD_VENDORS": "none"})
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("11.0\nnative:0")
    assert "opencl:0  cpu" not in done.stdout
