"""The native engine changes nothing in its host program, and works in whatever state that is in."""

import platform
import signal
import time
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import sdgemm
from sdgemm import reference
from sdgemm.core.arithmetic import MODES
from sdgemm.runtime.native.library import library
from tests.support.bits import assert_same_bits, rough
from tests.support.needs import linux_only, posix_only
from tests.support.processes import finish, run_script, start_python

# `work` is large enough to use the pool.
PRELUDE = """
import os; os.environ["SDGEMM_NUM_THREADS"] = "3"
import numpy as np, sdgemm
def work(*_, size=300):
    x = np.ones((size, size), "f4")
    return int(sdgemm.matmul(x, x, device="cpu").min())
"""


def run(script, **environment):
    return run_script(PRELUDE + script, **environment).split()


@posix_only
def test_after_a_fork_in_the_middle_of_another_threads_call():
    script = """
import multiprocessing, threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)
work()
threading.Thread(target=lambda: [work(size=700) for _ in iter(int, 1)], daemon=True).start()
for _ in range(3):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(*pool.map(work, range(2)))
"""
    assert run(script) == ["300"] * 6


@posix_only
def test_after_a_fork_in_the_middle_of_an_import_that_another_threads_call_began():
    script = """
import signal, sys, threading, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)
importing, parent = threading.Event(), os.getpid()
def linger(event, arguments):
    if event == "import" and "rich" in sys.modules and os.getpid() == parent and not importing.is_set():
        importing.set()
        time.sleep(0.3)
sys.addaudithook(linger)
sys.stderr = open(os.devnull, "w")
with_a_bar = lambda: sdgemm.matmul([1, 2], [3, 4], device="cpu", progress=True)
threading.Thread(target=with_a_bar).start()
assert importing.wait(60)
if not os.fork():
    signal.alarm(30)
    print(with_a_bar(), flush=True)
    os._exit(0)
print(os.wait()[1])
"""
    assert run(script) == ["11.0", "0"]


def test_a_large_staged_call_on_numpy_arrays_imports_nothing():
    script = """
import sys
x, before = np.ones((2100, 600), ">f4"), set(sys.modules)
sdgemm.matmul(x, x.T, device="cpu")
print(*(x for x in sys.modules.keys() - before if not x.startswith("sdgemm")))
"""
    assert run(script) == []


def test_staging_memory_is_shared_between_thread_counts():
    x = np.ones((1000, 1000), ">f4")
    tracemalloc.start()
    try:
        held = []
        for threads in range(1, 9):
            with threadpool_limits(threads):
                assert sdgemm.matmul(x, x[0], device="cpu").min() == 1000
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[-1] - held[0] < 2 * x.nbytes


@pytest.mark.needs("torch")
@pytest.mark.slow
@linux_only
def test_in_a_dataloaders_workers():
    script = """
import torch, warnings
warnings.simplefilter("ignore")
x = torch.ones(300, 300)
product = lambda _: int(sdgemm.matmul(x, x).min())
loader = torch.utils.data.DataLoader(range(3), num_workers=2, collate_fn=product, multiprocessing_context="fork")
print(product(0), *loader)
"""
    assert run(script) == ["300"] * 4


@pytest.mark.parametrize("before", ["", "work()"], ids=["first call", "later call"])
def test_in_atexit_and_after_the_main_thread(before):
    script = f"""
import atexit, threading
{before}
def late():
    threading.main_thread().join()
    x = np.ones((1200, 1200), ">f4")  # It must be copied.
    print(work(), int(sdgemm.matmul(x, x[0], device="cpu").min()))
threading.Thread(target=late).start()
atexit.register(lambda: print(work(size=1100)))
"""
    assert run(script) == ["300", "1200", "1100"]


def test_a_daemon_thread_inside_a_call_leaves_the_exit_status_0():
    script = """
import threading, time
begun = threading.Event()
def endless():
    while True:
        work(size=1200)
        begun.set()
threading.Thread(target=endless, daemon=True).start()
begun.wait()
time.sleep(0.01)
print("ending")
"""
    for _ in range(3):
        assert run(script) == ["ending"]


@linux_only
def test_no_signal_handler_changes_and_no_driver_starts():
    script = """
import signal, sys
def signals():
    return [line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
signal.signal(signal.SIGUSR1, lambda *_: print("caught"))
import threading; threading.Thread(target=int).start()  # With its first thread, glibc takes a signal for itself.
before = signals()
work(), sdgemm.cov(np.ones((9, 9), "f4"))
os.kill(os.getpid(), signal.SIGUSR1)
maps = open("/proc/self/maps").read()
print(signals() == before, "pyopencl" in sys.modules, "libpocl" in maps, "libcuda" in maps)
"""
    assert run(script) == ["caught", "True", "False", "False", "False"]


@posix_only
def test_with_sigchld_ignored_no_home_no_path_and_a_full_disk():
    script = """
import resource, signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
os.environ.clear()
print(work(), sdgemm.matmul([1, 2], [3, 4], mode="correctly-rounded"), sdgemm.blas.trsv([[2]], [1]).cd[0])
"""
    assert run(script, PYTHONDONTWRITEBYTECODE=1) == ["300", "11.0", "0.5"]


def test_nothing_is_written(tmp_path):
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "SDGEMM_CACHE_DIR", "TMPDIR"), tmp_path)
    assert run("print(work())", **folders) == ["300"]
    assert not list(tmp_path.iterdir())


@contextmanager
def controls(bits):
    callers = library.sdgemm_swap_controls(bits)
    try:
        yield
    finally:
        assert library.sdgemm_swap_controls(callers) >> 6 == bits >> 6, "the caller's controls were not restored"


_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
CONTROLS = {
    "flush to zero": 0x9FC0 if _IS_X86 else 1 << 24,
    "upward": 0x5F80 if _IS_X86 else 1 << 22,
    "toward zero": 0x7F80 if _IS_X86 else 3 << 22,
}


@pytest.mark.parametrize("name", CONTROLS)
@pytest.mark.parametrize("mode", MODES)
def test_a_callers_floating_point_controls_change_no_bit(name, mode):
    a, b, x = np.ldexp(rough(70, 300), -125), np.ldexp(rough(300, 90), -12), rough(50, 7)
    expected, third, covariance = reference.sdgemm(a, b, 1 / 3, mode=mode), 1 / 3, sdgemm.cov(x, device="cpu")
    tiny = reference.sdgemm(x, x.T, 5e-324, mode=mode)[0]
    with controls(CONTROLS[name]):
        result, scaled = sdgemm.sdgemm(a, b, third, mode=mode, device="cpu"), sdgemm.sdgemm(x, x.T, 5e-324, mode=mode)
        under_controls = sdgemm.cov(x.copy("F"), device="cpu")
    for actual, wanted in zip((*result, scaled.cd, under_controls), (*expected, tiny, covariance), strict=True):
        assert_same_bits(actual, wanted)


def test_those_controls_do_change_other_arithmetic():
    one, tiny = np.ones(9), np.full(9, 1e-308)
    with controls(CONTROLS["toward zero"]):
        tenth = one / 10
    with controls(CONTROLS["flush to zero"]), np.errstate(under="ignore"):
        half = tiny / 2
    assert (tenth[0] < 0.1, half[0]) == (True, 0)


@posix_only
def test_ctrl_c_is_prompt_and_the_next_call_works():
    script = """
x = np.broadcast_to(np.float32(1), (4000, 1 << 22))
try:
    print("begun", flush=True)
    sdgemm.matmul(x, x.T, device="cpu")
except KeyboardInterrupt:
    print(work())
"""
    process = start_python("-c", PRELUDE + script)
    assert process.stdout.readline() == "begun\n"
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert finish(process, timeout=30).stdout == "300\n"  # The whole product would take an hour.
