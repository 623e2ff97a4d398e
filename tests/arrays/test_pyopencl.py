"""pyopencl arrays in and out."""

import re
import sqlite3
import time
import weakref

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.tools
import pytest

from sdgemm import DeviceError, matmul, reference, sdgemm
from sdgemm.runtime.opencl import keeper, unofficial
from sdgemm.runtime.opencl.stream import OpenCLStream
from tests.support.bits import assert_same_bits, rough
from tests.support.lifetimes import assert_released, over_host_memory

DONE = cl.command_execution_status.COMPLETE


def test_views_stay_on_the_device(queue, monkeypatch):
    a, b, cd = rough(2, 41, 9000), rough(30, 4500), rough(2, 40, 61, dtype="f8")
    x, y, z = (cl.array.to_device(queue, array) for array in (a, b, cd))
    matmul(x[0], x[0].T)
    for name in ("upload", "download", "wrap"):
        monkeypatch.delattr(OpenCLStream, name)
    view = z[:, :, 1::2]
    result = sdgemm(x[:, 1:, ::-2], y.T, 0.3, -2, view, mode="double-product")
    cd[:, :, 1::2], c = reference.sdgemm(a[:, 1:, ::-2], b.T, 0.3, -2, cd[:, :, 1::2], mode="double-product")
    assert result.cd is view
    assert_same_bits(z.get(), cd)
    assert_same_bits(result.c.get(), c)


def test_events_are_waited_for_and_kept(queue):
    own = cl.CommandQueue(queue.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    a, gate = rough(20, 20), cl.UserEvent(queue.context)
    x = cl.array.to_device(own, np.zeros_like(a))
    matmul(x, x).finish()
    try:
        x.add_event(cl.enqueue_copy(own, x.data, a, wait_for=[gate], is_blocking=False))
        results = [matmul(x, x) for _ in range(30)]  # More than pyopencl's add_event would take without blocking.
        assert results[0].events[0].command_execution_status != DONE
        assert results[-1].events[0] in x.events
    finally:
        gate.set_status(DONE)
    assert_same_bits(results[-1].get(), reference.sdgemm(a, a, mode="double-product")[0])


@pytest.mark.parametrize("in_place", [False, True])
def test_host_memory_under_an_array_lives_until_the_work_is_done(queue, in_place):
    def ones(dtype):
        return cl.array.Array(queue, (200, 200), dtype, data=over_host_memory(queue, np.ones(40_000, dtype)))

    a, b, cd, gate = ones("f4"), ones("f4"), ones("f8"), cl.UserEvent(queue.context)
    memories = [weakref.ref(x.base_data.hostbuf) for x in ((a, cd) if in_place else (a, b, cd))]
    try:
        a.add_event(gate)
        c = sdgemm(a[::-1], b, 1, 1, cd, c=b if in_place else None).c
        del a, b, cd
        time.sleep(0.05)
        assert all(memory() is not None for memory in memories)
    finally:
        gate.set_status(DONE)
    assert (c.get() == 201).all()
    assert_released(lambda: all(memory() is None for memory in memories))


def test_a_pool_gets_its_memory_back_only_when_the_work_is_done(queue):
    pool, gate = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue)), cl.UserEvent(queue.context)
    a = cl.array.to_device(queue, np.ones((20, 20), "f4"), allocator=pool)
    try:
        a.add_event(gate)
        sdgemm(a, a)
        del a
        assert pool.active_blocks == 3
    finally:
        gate.set_status(DONE)
    assert_released(lambda: pool.active_blocks == 0)


def test_a_sub_buffer_may_be_dropped_with_its_parent(queue, monkeypatch):
    monkeypatch.setattr(keeper, "_held", None)  # OpenCL keeps plain buffers itself, so they cost the call nothing.
    parent, gate = cl.array.to_device(queue, np.ones(4096, "f4")), cl.UserEvent(queue.context)
    a = cl.array.Array(queue, (20, 20), "f4", data=parent.data.get_sub_region(4096, 1600))
    try:
        a.add_event(gate)
        result = matmul(a, a)
        del a, parent
        squatters = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(16384)) for _ in range(4)]
    finally:
        gate.set_status(DONE)
    assert (result.get() == 20).all(), squatters


def test_an_output_that_is_an_input(queue):
    a = rough(150, 150)
    x = cl.array.to_device(queue, a)
    with pytest.raises(MemoryError, match="a overlaps an output") as refusal:
        matmul(x, x.T, out=x, memory_limit=1000)
    matmul(x, x.T, out=x, memory_limit=int(re.search(r"memory_limit=(\d+)", str(refusal.value))[1]))
    assert_same_bits(x.get(), reference.sdgemm(a, a.T, mode="double-product")[1])


def test_vectors_and_empty_arrays(queue):
    x = cl.array.to_device(queue, np.arange(4, dtype="f4"))
    assert matmul(x, x).get() == 14
    empty = cl.array.empty(queue, (0, 3), "f4")
    assert matmul(empty, cl.array.zeros(queue, (3, 2), "f4")).shape == (0, 2)
    assert matmul(empty.T, empty).get().tolist() == [[0] * 3] * 3


def test_a_memory_limit_changes_no_bit(queue):
    a, b = rough(70, 20_000), rough(20_000, 50)
    result = matmul(cl.array.to_device(queue, a), cl.array.to_device(queue, b), memory_limit=100_000)
    assert_same_bits(result.get(), reference.sdgemm(a, b, mode="double-product")[0])


def test_refusals(queue):
    x = cl.array.to_device(queue, np.ones((2, 2), "f4"))
    elsewhere = cl.array.to_device(cl.CommandQueue(cl.Context([queue.device])), np.ones((2, 2), "f4"))
    with pytest.raises(ValueError, match="b belongs to another OpenCL context"):
        sdgemm(x, elsewhere)
    with pytest.raises(TypeError, match="a is a pyopencl array and b is a numpy array"):
        sdgemm(x, x.get())
    with pytest.raises(ValueError, match="no queue"):
        sdgemm(x.with_queue(None), x.with_queue(None))
    assert matmul(x.with_queue(None), x, device=cl.CommandQueue(queue.context)).get().tolist() == [[2, 2], [2, 2]]


SOURCE = """
#ifdef FROM_THE_ENVIRONMENT
#error pyopencl added its own options
#endif
kernel void put(global int *x, int value) { *x = value + OFFSET; }
"""


def run_put(queue, program):
    x = cl.array.zeros(queue, 1, "i4")
    unofficial.entry_point(program, "put", [None, np.int32])(queue, (1,), None, x.data, 40).wait()
    return x.get()[0]


def test_pyopencls_private_builder_takes_our_options_alone(queue, monkeypatch):
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-DFROM_THE_ENVIRONMENT")
    program = unofficial.build_program(queue.context, queue.device, SOURCE, "-DOFFSET=2")
    assert run_put(queue, program) == 42
    binary = bytes(program.get_info(cl.program_info.BINARIES)[0])
    assert run_put(queue, unofficial.build_program(queue.context, queue.device, binary, "")) == 42
    with pytest.raises(DeviceError, match="OFFSET"):
        unofficial.build_program(queue.context, queue.device, SOURCE, "")


def test_pyopencls_private_switch_turns_its_damaged_database_off(queue, monkeypatch):
    def damaged(*_):
        tried.append(True)
        raise sqlite3.DatabaseError

    tried, program = [], unofficial.build_program(queue.context, queue.device, SOURCE, "-DOFFSET=3")
    monkeypatch.setattr(cl, "_PYOPENCL_NO_CACHE", False)
    monkeypatch.setattr(unofficial, "is_writable", lambda _: True)
    monkeypatch.setattr("pytools.persistent_dict.WriteOncePersistentDict.fetch", damaged)
    assert run_put(queue, program) == 43
    assert tried == [True]
