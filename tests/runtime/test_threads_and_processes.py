"""Threads, processes, damaged caches, missing tools, and long runs."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pyopencl as cl
import pyopencl.array
import pytest

from sdgemm import matmul, reference
from sdgemm.calls.call import forget
from sdgemm.runtime import sources
from sdgemm.runtime.discovery import runtime
from sdgemm.runtime.opencl import programs
from tests.support.bits import assert_same_bits, rough
from tests.support.devices import queue_on
from tests.support.processes import SMALL_PRODUCT, finish, run_script, start_python

pytestmark = pytest.mark.on_pocl


def caches_in(folder):
    names = {"POCL_CACHE_DIR": "pocl", "SDGEMM_CACHE_DIR": "sdgemm", "XDG_CACHE_HOME": "all"}
    return {name: folder / part for name, part in names.items()}


def in_eight_threads(multiply):
    def work(seed):
        a, b = rough(20 + seed, 4100, seed=seed), rough(4100, 40, seed=seed)
        expected = reference.sdgemm(a, b, mode="double-product")[0]
        for result in multiply(a, b):
            assert_same_bits(result, expected)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_eight_threads_on_one_device(device):
    in_eight_threads(lambda a, b: (matmul(a, b, device=device) for _ in range(25)))


@pytest.mark.parametrize("own_contexts", [False, True])
def test_eight_threads_with_device_arrays(queue, own_contexts):
    def multiply(a, b):
        mine = cl.CommandQueue(cl.Context([queue.device])) if own_contexts else queue
        x, y = cl.array.to_device(mine, a), cl.array.to_device(mine, b)
        return (matmul(x, y).get() for _ in range(25))

    in_eight_threads(multiply)


def test_eight_processes_on_an_empty_cache_and_then_on_a_corrupt_one(driven_device, tmp_path):
    def eight():
        script = f"DEVICE = {driven_device.id!r}; {SMALL_PRODUCT}"
        for process in [start_python("-c", script, **caches_in(tmp_path)) for _ in range(8)]:
            done = finish(process)
            assert (done.returncode, done.stdout, done.stderr) == (0, "4.0\n", "")

    eight()
    ours = [path for name in ("sdgemm", "all") for path in (tmp_path / name).rglob("*") if path.is_file()]
    assert ours
    for path in ours:
        path.write_bytes(path.read_bytes()[:20] + b"damage" * 50)
    eight()


def test_a_cache_that_cannot_be_written(device, tmp_path):
    (tmp_path / "file").touch()  # Nothing can be made below a file, even by root.
    # The native engine looks there for a tuning file, and the drivers for kernels too.
    script = f"""
        import os, sys
        opened = []
        sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
        {SMALL_PRODUCT}
        print(any(path.startswith(os.environ["SDGEMM_CACHE_DIR"]) for path in opened))
    """
    assert run_script(script, device, **caches_in(tmp_path / "file")).split() == ["4.0", "True"]


def test_a_second_process_compiles_nothing(driven_device, tmp_path):
    def compiled():
        run_script(SMALL_PRODUCT, driven_device, **caches_in(tmp_path))
        return {path: path.stat().st_mtime_ns for path in (*tmp_path.rglob("*.so"), *tmp_path.glob("sdgemm/kernels/*"))}

    assert compiled() == compiled() != {}


def test_a_new_shape_of_a_known_class_needs_no_new_kernel(device, monkeypatch):
    kernels, bind = [], runtime(device.runtime).bind

    def noting(device, launches, slots):
        kernels.extend(launch.kernel for launch in launches)
        return bind(device, launches, slots)

    monkeypatch.setattr(runtime(device.runtime), "bind", noting)
    forget()
    matmul(rough(100, 100), rough(100, 100), device=device)
    known = set(kernels)
    monkeypatch.delattr(sources, "read_kernel_file")
    others = [(101, 67, 33), (64, 128, 4096), (333, 40, 2)] * (device.kind == "cpu")  # A GPU has classes for these.
    for m, n, k in [(101, 119, 33), (64, 128, 127), (333, 40, 34), *others]:
        kernels.clear()
        assert matmul(np.ones((m, k), "f4"), np.ones((k, n), "f4"), device=device).min() == k
        assert kernels
        assert set(kernels) <= known


def test_a_first_call_from_a_thread_with_a_stack_of_64_kb(driven_device, tmp_path):
    script = f"""
        import os, threading
        size = max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN") if os.name == "posix" else 0)
        def work():
            {SMALL_PRODUCT}
            print(threading.stack_size() == size)
        threading.stack_size(size)
        threading.Thread(target=work).start()
    """
    assert run_script(script, driven_device, **caches_in(tmp_path)).split() == ["4.0", "True"]


_CALLS_INSIDE_A_CALL = """
import os; os.environ["SDGEMM_NUM_THREADS"] = "3"
import faulthandler, sys, threading, numpy as np, sdgemm
faulthandler.dump_traceback_later(200, exit=True)

def multiply(value, k=4096):  # Byte-swapped arrays are staged, and these are large enough for the copying threads.
    a, b = np.full((160, k), value, ">f4"), np.ones((k, 2), ">f4")
    assert (sdgemm.matmul(a, b, device=DEVICE) == k * value).all()

places = set()
def interrupt(frame, event, _):
    if frame.f_globals.get("__name__", "").startswith(("sdgemm.calls.staging", "sdgemm.runtime")):
        if (place := (frame.f_code, frame.f_lineno, threading.current_thread().name)) not in places:
            places.add(place)
            multiply(3)
        return interrupt

threading.settrace(interrupt)
multiply(1)
sys.settrace(interrupt)
multiply(2)
sys.settrace(None)
print(len(places))
"""


def test_a_signal_handler_or_a_finaliser_may_multiply_in_the_middle_of_a_call(device):
    """A trace function stands in for them. On any thread, it multiplies at each new line of the runtime."""
    assert int(run_script(_CALLS_INSIDE_A_CALL, device)) > 100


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


@pytest.mark.parametrize(
    ("method", "before", "expected"),
    [("spawn", "work(0)", "11.0 11.0"), ("fork", "pass", "11.0 11.0"), ("fork", "work(0)", "refused refused")],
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


def test_a_forked_child_frees_nothing_of_the_drivers_and_so_can_exit(driven_device):
    assert run_script(_FORK_AND_EXIT, driven_device).split() == ["11.0", "True", "0", "13.0"]


def test_fork_after_the_program_itself_started_the_driver(opencl_cpu):
    before = "import pyopencl; [platform.get_devices() for platform in pyopencl.get_platforms()]"
    assert run_script(_WORKERS.format(device=opencl_cpu.id, method="fork", before=before)) == "refused refused"
    assert run_script(_WORKERS.format(device="cpu", method="fork", before=before)) == "11.0 11.0"


def growth(step, warm_up, count):
    def memory(steps):
        for _ in range(steps):
            step()
        gc.collect()
        with suppress(AttributeError, TypeError):  # glibc keeps freed memory, and a compiler frees much.
            ctypes.CDLL(None).malloc_trim(0)
        return psutil.Process().memory_info().rss

    before = memory(warm_up)
    return memory(count) - before


def test_ten_thousand_calls_leave_memory_flat(device):
    a = rough(40, 40)
    assert growth(lambda: matmul(a, a, device=device), 1000, 10_000) < 1 << 20


def test_two_hundred_contexts_leave_memory_flat(opencl_cpu):
    def step():
        x = cl.array.to_device(cl.CommandQueue(cl.Context([queue_on(opencl_cpu).device])), np.ones((200, 300), "f4"))
        assert matmul(x, x.T).get().min() == 300

    assert growth(step, 10, 200) < 16 << 20
    assert len(programs._in_use) <= 16
