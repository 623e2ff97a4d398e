"""The command line, run as a user runs it."""

import os
import subprocess
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
import scipy.io

from sdgemm import reference
from sdgemm.tools.cli import multiply
from tests.support.bits import assert_same_bits, rough
from tests.support.needs import posix_only
from tests.support.processes import run_script

pytestmark = pytest.mark.on_pocl

A, B, OLD = rough(7, 5), rough(6, 7), rough(5, 6, dtype="f8")


@pytest.fixture
def run(run_command):
    """Save this module's matrices in the working folder, and return `run_command`."""
    for name, array in {"a": A, "b": B, "old": OLD, "large": rough(40, 40)}.items():
        np.save(name, array)
    return run_command


def test_multiply_writes_both_results(run, device):
    scipy.io.mmwrite("b.mtx", B.astype("f8"))
    line = "multiply a.npy b.mtx --trans-a --trans-b --alpha 0.3 --beta -2 --cd-in old.npy --cd cd.npy --c c.npy"
    assert run(f"{line} --device {device.id}") == (0, "", "")
    for name, expected in zip(("cd.npy", "c.npy"), reference.sdgemm(A.T, B.T, 0.3, -2, OLD), strict=True):
        assert_same_bits(np.load(name), expected)


def test_multiply_may_update_its_cd_or_write_c_alone(run):
    line = "multiply a.npy b.npy --trans-a --trans-b --beta 1 --cd-in old.npy --mode float-block --memory-limit 1MiB"
    assert run(f"{line} --c c.npy")[0] == run(f"{line} --cd old.npy")[0] == 0
    for name, expected in zip(
        ("old.npy", "c.npy"), reference.sdgemm(A.T, B.T, 1, 1, OLD, mode="float-block"), strict=True
    ):
        assert_same_bits(np.load(name), expected)


@pytest.mark.parametrize("replaced", ["a.npy", "b.npy", "old.npy"])
def test_no_input_is_still_mapped_when_an_output_replaces_it(run, monkeypatch, replaced):
    """Windows would refuse the rename."""
    maps, memmap, rename = [], np.memmap.__new__, os.replace

    def mapped(*arguments, **keywords):
        array = memmap(*arguments, **keywords)
        maps.append(weakref.ref(array.base))
        return array

    def replace(*paths):
        assert len(maps) == 4
        assert not any(alive() for alive in maps)
        rename(*paths)

    monkeypatch.setattr(np.memmap, "__new__", mapped)
    monkeypatch.setattr(os, "replace", replace)
    assert run(f"multiply a.npy b.npy --trans-a --trans-b --beta 1 --cd-in old.npy --cd {replaced}") == (0, "", "")
    assert_same_bits(np.load(replaced), reference.sdgemm(A.T, B.T, 1, 1, OLD)[0])


def test_a_sign_that_the_encoding_of_a_pipe_lacks_is_escaped():
    script = (
        "import sys; from sdgemm.tools.cli import devices, main; devices.unusable = lambda: [chr(0x3A3)]; "
        "sys.argv[1:] = ['devices']; main()"
    )
    assert run_script(script, PYTHONIOENCODING="cp1252").endswith(r"Not usable: \u03a3")


def test_a_small_result_is_printed_with_all_its_bits(run):
    status, out, err = run("multiply b.npy a.npy -v")
    assert (status, "path" in err) == (0, True)
    assert_same_bits(np.loadtxt(out.splitlines()), reference.sdgemm(B, A)[0])


@pytest.mark.parametrize(("values", "columns"), [(1 << 20, 1 << 16), (130, 50), (130, 7)])
def test_a_redirected_result_is_printed_whatever_its_size(run, monkeypatch, values, columns):
    monkeypatch.setattr(multiply, "_BLOCK_VALUES", values)
    monkeypatch.setattr(multiply, "_BLOCK_COLUMNS", columns)
    np.save("batch.npy", batch := rough(2, 20, 40))
    np.save("old.npy", old := rough(2, 20, 40, dtype="f8"))
    status, out, _ = run("multiply batch.npy large.npy --beta 0.5 --cd-in old.npy")
    printed = np.array([np.loadtxt(member.splitlines()) for member in out.split("\n\n")])
    assert status == 0
    assert_same_bits(printed, reference.sdgemm(batch, np.load("large.npy"), 1, 0.5, old)[0])


def test_a_printed_result_is_never_in_memory_whole(run, monkeypatch):
    monkeypatch.setattr(multiply, "_BLOCK_VALUES", 4000)
    np.save("tall.npy", np.ones((500, 1), "f4"))
    run("multiply b.npy a.npy")
    with open("printed.txt", "w") as sink, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", sink)
        tracemalloc.start()
        status = run("multiply tall.npy tall.npy --trans-b")[0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (status, peak < 500 * 500 * 8 / 2) == (0, True)


def test_a_terminal_gets_only_a_small_result(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    status, out, err = run("multiply large.npy large.npy")
    assert (status, out, "too large for a terminal" in err) == (2, "", True)
    assert run("multiply b.npy a.npy")[0] == 0


def test_rounding_is_reported_on_one_line(run):
    status, _, err = run("multiply old.npy old.npy --trans-a")
    assert (status, err.count("\n")) == (0, 1)
    assert "30" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("multiply a.npy b.npy --cd out.npy", "5 columns do not match B's 6 rows"),
        ("multiply missing.npy b.npy", "missing.npy"),
        ("multiply b.npy a.npy --beta 1", "--cd-in"),
        ("multiply b.npy a.npy --cd-in old.npy", "--beta is 0"),
        ("multiply b.npy a.npy --beta 1 --cd-in old.npy --cd out.npy", "shape (5, 6)"),
        ("multiply b.npy a.npy --cd out.xlsx", "out.xlsx"),
        ("multiply b.npy a.npy --mode exact", "--mode"),
        ("multiply b.npy a.npy --device abacus --cd out.npy", "abacus"),
        ("multiply b.npy a.npy --memory-limit lots", "not a size"),
        ("multiply b.npy a.npy --memory-limit 10 --device cpu --cd out.npy", "memory_limit"),
        ("multiply a.npy", "Missing argument"),
        ("bench --shape 5x5", "MxNxK"),
        ("tune --minutes 0", "--minutes"),
        ("divide", "No such command"),
    ],
)
def test_a_mistake_is_one_line_and_status_two_and_leaves_no_file(run, line, message):
    before = set(os.listdir())
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert set(os.listdir()) == before


def test_devices_are_listed(run, device):
    assert f"{device.id:10}{device.kind:5}{device.name}" in run("devices")[1]


@posix_only
def test_progress_is_shown_on_a_terminal(run, cpu, tmp_path):
    theirs, ours = os.openpty()
    files = [tmp_path / name for name in ("large.npy", "large.npy", "out.npy")]
    command = [sys.executable, "-m", "sdgemm", "multiply", *files[:2], "--cd", files[2], "--device", cpu.id]
    subprocess.run([*command, "--memory-limit", "10k"], stderr=ours, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"Multiplying" in os.read(theirs, 10_000)
