"""How many threads the native engine takes, and how they behave."""

import os
import threading

import numpy as np
import pytest
import threadpoolctl

from sdgemm import explain, matmul
from sdgemm.core import cgroups
from sdgemm.runtime.native import threads
from tests.support.bits import assert_matches_reference, rough
from tests.support.needs import linux_only
from tests.support.processes import run_script

VARIABLES = ("SDGEMM_NUM_THREADS", "OMP_NUM_THREADS")

THREADS_AT_WORK = """
import numpy as np, psutil, sdgemm
{}
x, before = np.ones((900, 900), "f4"), psutil.Process().num_threads()
assert sdgemm.matmul(x, x, device="cpu").min() == 900
print(1 + psutil.Process().num_threads() - before)
"""


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SDGEMM_NUM_THREADS": 5, "OMP_NUM_THREADS": 1}, 5),
        ({"OMP_NUM_THREADS": "1,4"}, 1),
    ],
)
def test_the_variables(variables, expected):
    assert run_script(THREADS_AT_WORK.format(""), **variables) == str(expected)


@pytest.mark.parametrize("text", ["0", "many", "-2", "1.5"])
def test_a_bad_count_is_named(monkeypatch, text):
    monkeypatch.setenv("SDGEMM_NUM_THREADS", text)
    with pytest.raises(ValueError, match=f"SDGEMM_NUM_THREADS is '{text}'"):
        threads._from_environment()


@linux_only
def test_the_affinity_mask_is_obeyed_and_no_thread_is_pinned():
    one_core = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert run_script(THREADS_AT_WORK.format(one_core)) == "1"
    masks = "import os; print(len({frozenset(os.sched_getaffinity(x.id)) for x in psutil.Process().threads()}))"
    assert run_script(THREADS_AT_WORK.format("") + masks, SDGEMM_NUM_THREADS=3).split() == ["3", "1"]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 4),
        ("3:cpuacct,cpu:/x", {"cpu,cpuacct/x/cpu.cfs_quota_us": "200", "cpu,cpuacct/x/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_a_containers_quota(monkeypatch, tmp_path, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert threads.allowed_cores() == expected


def test_threadpoolctl_sets_the_count_and_no_bit_changes():
    a, b, before = rough(130, 4200), rough(4200, 70), threads.thread_count()
    assert "sdgemm" in [pool["internal_api"] for pool in threadpoolctl.threadpool_info()]
    for count in (1, 7):
        with threadpoolctl.threadpool_limits(count):
            assert explain(a, b, device="cpu").device.compute_units == count
            assert_matches_reference(a, b, device="cpu")
    assert threads.thread_count() == before
    limited = "import threadpoolctl; threadpoolctl.threadpool_limits(1)"
    assert run_script(THREADS_AT_WORK.format(limited), SDGEMM_NUM_THREADS=4) == "1"


def test_the_pool_goes_idle():
    rest = "from time import *; sleep(0.3); start = process_time(); sleep(0.5); print(process_time() - start)"
    count, seconds = run_script(THREADS_AT_WORK.format("") + rest, SDGEMM_NUM_THREADS=4, OPENBLAS_NUM_THREADS=1).split()
    assert count == "4"
    assert float(seconds) < 0.02


def test_small_calls_run_during_another_threads_long_launch():
    """They could not if the launch held the GIL, or if they waited for the pool."""
    big, small = np.ones((1500, 1500), "f4"), np.ones((200, 200), "f4")
    matmul(small, small, device="cpu")
    out = np.zeros((1500, 1500))
    other = threading.Thread(
        target=matmul, args=(big, big), kwargs={"out": out, "device": "cpu", "mode": "float-product"}
    )
    assert explain(big, big, device="cpu", mode="float-product").step_count == 1
    other.start()
    during = 0
    while other.is_alive():
        begun = out[:100, :100].any()
        assert matmul(small, small, device="cpu").min() == 200
        during += begun and not out[-1].all()
    assert during


@linux_only
def test_it_works_when_the_system_refuses_threads():
    script = """
    import resource, numpy as np, psutil, sdgemm
    x = np.ones((300, 300), "f4")
    sdgemm.explain(x, x, device="cpu")
    before = psutil.Process().num_threads()
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (100 << 20), -1))
    print(sdgemm.matmul(x, x, device="cpu").min(), psutil.Process().num_threads() - before < 63)
    """
    assert run_script(script, SDGEMM_NUM_THREADS=64) == "300.0 True"
