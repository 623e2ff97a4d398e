"""Work that is cut into blocks has the bits of work that is not, and keeps within its memory."""

import dataclasses

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdgemm import explain, matmul, reference
from sdgemm.calls.staging import release_memory
from sdgemm.runtime.discovery import open_stream
from sdgemm.runtime.native import stream as native
from tests.support.bits import assert_matches_reference, assert_same_bits, rough
from tests.support.memory import peak_of
from tests.support.processes import run_script
from tests.support.strategies import cases

_CUT = cases(sides=(1, 7, 33, 50), depths=(300, 4097, 20_000, 70_001), batches=((), (2,)))
half_as_many = settings(max_examples=settings().max_examples // 2)  # An example can take a thousand steps.


@half_as_many
@given(case=_CUT, limit=st.sampled_from([600_000, 2_000_000, 6_000_000]))
def test_a_memory_limit_changes_no_bit(device, case, limit):
    assert_matches_reference(*case.arguments(), device=device, memory_limit=limit)


@given(case=_CUT, limit=st.sampled_from([None, 600_000, 6_000_000]))
def test_the_gpus_staging_channels_on_the_cpu(cpu, case, limit):
    apart = dataclasses.replace(cpu, shares_host_memory=False)
    assert_matches_reference(*case.arguments(), device=apart, memory_limit=limit)


@pytest.mark.slow
@half_as_many
@given(case=_CUT)
def test_arrays_that_span_more_than_the_largest_allocation(device, case):
    assert_matches_reference(*case.arguments(), device=dataclasses.replace(device, max_allocation=400_000))


@pytest.mark.parametrize("limit", [400_000, 3_000_000, 6_000_000])
def test_three_levels_of_sums_in_steps(device, limit):
    k = 4096 * (256 + 16 + 1) + 5
    a, b = rough(2, k).astype(">f4"), rough(k, 3)
    assert explain(a, b, device=device, memory_limit=limit).step_count > 1
    assert_matches_reference(a, b, device=device, memory_limit=limit)


def test_a_gram_product_streams_from_a_mapped_file(device, tmp_path):
    rows, limit = 200_000, 8 << 20
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", ">f4", (100, rows))
    x[:3] = rough(3, rows)
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "gram.npy", "w+", "f8", (100, 100))
    _, peak = peak_of(lambda: matmul(x, x.T, out=out, device=device, memory_limit=limit), device)
    assert peak < limit + 500_000
    assert_same_bits(out[:4, :4], reference.sdgemm(x[:4], x[:4].T, mode="double-product")[0])


@pytest.mark.slow
def test_an_operand_of_more_than_two_billion_elements(device, tmp_path):
    # The file has holes, so it takes no room; one byte an element keeps the time down.
    a = np.memmap(tmp_path / "a", np.int8, "w+", shape=(2**15 + 1, 2**16))
    a[-1], b = np.arange(2**16) % 251, rough(2**16, 1)
    assert a.size > 2**31
    result = matmul(a, b, device=device)
    assert not result[:-1].any()
    assert_same_bits(result[-1:], reference.sdgemm(a[-1:], b, mode="double-product")[0])


def test_a_result_that_cannot_fit_is_a_quick_error_with_its_size(device):
    column = np.ones((2**22, 1), "f4")
    with pytest.raises(MemoryError, match=r"takes 128\.0 TiB"):
        matmul(column, column.T, device=device)
    with pytest.raises(MemoryError, match=r"Pass memory_limit=\d+ or more"):
        matmul(rough(40, 5000), rough(5000, 40), device=device, memory_limit=100)
    assert matmul([1, 2], [3, 4], device=device) == 11


def test_after_a_failed_allocation_the_next_call_works(device, monkeypatch):
    a = rough(40, 5000)

    def fail(*arguments, **options):
        raise MemoryError

    release_memory(device)
    with monkeypatch.context() as patch:
        patch.setattr(native, "allocate", fail)
        for name in ("allocate", "wrap"):
            patch.setattr(type(open_stream(device)), name, fail)
        with pytest.raises(MemoryError):
            matmul(a, a.T, device=device)
    assert_matches_reference(a, a.T, device=device)


def test_ctrl_c_stops_long_work_and_the_next_call_works(device):
    script = """
        import signal, threading, time, numpy as np, sdgemm

        def press_ctrl_c():
            global pressed
            pressed = time.process_time()  # A busy machine does not stretch processor time.
            signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.broadcast_to(np.ones((2048, 1), "f4"), (2048, 2**32))
        sdgemm.matmul(x[:, :9000], x[:, :9000].T, device=DEVICE)
        try:
            threading.Timer(1, press_ctrl_c).start()
            sdgemm.matmul(x, x.T, device=DEVICE)
        except KeyboardInterrupt:
            print(time.process_time() - pressed, sdgemm.matmul(x[:, :7], x[:, :7].T, device=DEVICE).min())
    """
    seconds, least = map(float, run_script(script, device).split())
    assert seconds < 2 * psutil.cpu_count()
    assert least == 7
