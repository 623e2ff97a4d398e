"""Under Oclgrind, no kernel family leaves its buffers or races, and each gives the reference's bits."""

import os
import subprocess
import sys

import pytest

from sdgemm.gemm.families import FAMILIES, Int8Cpu, Vector
from tests.support.under_oclgrind import RUNS

pytestmark = pytest.mark.slow


@pytest.fixture
def simulate(pytestconfig, tmp_path):
    def run(*arguments):
        """The process, and Oclgrind's findings, which do not affect its exit status."""
        log = tmp_path / "findings"
        options = ["--data-races", "--uniform-writes", "--compute-units", "2", "--max-errors", "20", "--log", log]
        # Optimising and inlining both bring in LLVM intrinsics that Oclgrind 21.10 cannot run.
        options += ["--build-options", "-cl-opt-disable -Dalways_inline=noinline"]
        process = subprocess.run(
            ["oclgrind", *options, sys.executable, "-m", "tests.support.under_oclgrind", *arguments],
            cwd=pytestconfig.rootpath,
            env=os.environ | {"SDGEMM_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert log.exists(), f"Oclgrind did not start:\n{process.stderr}"
        return process, log.read_text()

    return run


def test_every_family_is_simulated():
    assert {type(family) for family, _ in RUNS.values()} == set(FAMILIES) - {Int8Cpu, Vector}  # valgrind has those.


@pytest.mark.tool("oclgrind")
@pytest.mark.parametrize("family", [*RUNS, "routines", "gpu-rounding"])
def test_no_invalid_access_and_no_race(simulate, family):
    process, findings = simulate(family)
    assert findings == ""
    assert (process.returncode, process.stdout) == (0, "finished\n"), process.stderr


@pytest.mark.tool("oclgrind")
@pytest.mark.parametrize(
    ("fault", "finding"), [("overrun", "Invalid write"), ("overread", "Invalid read"), ("race", "data race")]
)
def test_a_planted_fault_is_reported(simulate, fault, finding):
    process, findings = simulate("direct", fault)
    assert finding in findings, process.stderr
