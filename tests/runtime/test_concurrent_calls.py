"""Calls are right from many threads at once, from a thread with a small stack, and from inside another call."""

from concurrent.futures import ThreadPoolExecutor

import pyopencl as cl
import pyopencl.array
import pytest

from sdgemm import matmul, reference
from tests.support.bits import assert_same_bits, rough
from tests.support.processes import SMALL_PRODUCT, caches_in, run_script

pytestmark = pytest.mark.on_pocl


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
