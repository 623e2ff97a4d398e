"""sdgemm.buffers, on queues and buffers of the caller's own."""

import itertools
import time
import weakref

import numpy as np
import pyopencl as cl
import pytest

from sdgemm import buffers, reference
from sdgemm.buffers import call as buffer_call
from sdgemm.calls import call
from sdgemm.calls.options import Options
from sdgemm.gemm import operation
from sdgemm.gemm.families import PackedGpu
from sdgemm.gemm.planning import planner
from sdgemm.runtime.opencl.stream import OpenCLStream
from tests.support.bits import assert_same_bits, rough
from tests.support.lifetimes import assert_released, over_host_memory

MODE = "double-product"
GUARD = -777.0
DONE = cl.command_execution_status.COMPLETE


class Stored:
    """Matrices in a buffer, at odd offsets and among guard values. `by_rows` says which way they lie."""

    def __init__(self, queue, values, by_rows=True, order=None):
        self.queue, self.by_rows = queue, by_rows
        count, runs, length = (values if by_rows else values.mT).shape
        self.shape, self.ld = (runs, length), length + 3
        self.stride = runs * self.ld + 5
        self.offsets = [7 + self.stride * member for member in order or range(count)]
        self.dtype, self.size = values.dtype, 7 + count * self.stride
        self.buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=self.laid_out(values))
        self.one = self.buffer, self.offsets[0], self.ld
        self.strided, self.listed = (*self.one, self.stride), (self.buffer, self.offsets, self.ld)

    def laid_out(self, values):
        flat = np.full(self.size, GUARD, self.dtype)
        for offset, matrix in zip(self.offsets, values, strict=True):
            runs = flat[offset:][: self.shape[0] * self.ld].reshape(-1, self.ld)
            runs[:, : self.shape[1]] = matrix if self.by_rows else matrix.T
        return flat

    def assert_holds(self, values):
        """Also that not a byte around them has changed."""
        flat = np.empty(self.size, self.dtype)
        cl.enqueue_copy(self.queue, flat, self.buffer)
        assert_same_bits(flat, self.laid_out(values))


class Batch:
    def __init__(self, queue, count, m, n, k, layout="row", trans_a="n", trans_b="n", order=None):
        self.head = queue, layout, trans_a, trans_b, m, n, k
        self.values = rough(count, m, k), rough(count, k, n, seed=1), rough(count, m, n, dtype="f8")
        by_rows = layout == "row"
        self.a = Stored(queue, self.values[0], by_rows == (trans_a == "n"), order)
        self.b = Stored(queue, self.values[1], by_rows == (trans_b == "n"))
        self.cd = Stored(queue, self.values[2], by_rows, order)
        self.c = Stored(queue, np.zeros((count, m, n), "f4"), by_rows)

    def gemm(self, alpha=0.3, beta=-2.0, **changes):
        parts = {name: changes.pop(name, getattr(self, name).one) for name in ("a", "b", "c", "cd")}
        changes.setdefault("mode", MODE)
        return buffers.gemm(*self.head, alpha, *parts["a"], *parts["b"], beta, *parts["c"], *parts["cd"], **changes)

    def assert_done(self, alphas=(0.3,), betas=(-2.0,), mode=MODE):
        members = zip(*self.values, itertools.cycle(alphas), itertools.cycle(betas))
        expected = [reference.sdgemm(a, b, alpha, beta, cd, mode=mode) for a, b, cd, alpha, beta in members]
        self.cd.assert_holds([cd for cd, _ in expected])
        self.c.assert_holds([c for _, c in expected])

    def temp(self, count=1, mode=MODE):
        size = buffers.temp_buffer_size(*self.head, batch_count=count, mode=mode)
        return cl.Buffer(self.head[0].context, cl.mem_flags.READ_WRITE, size) if size else None


@pytest.mark.parametrize("flags", list(itertools.product(("row", "col"), "ntc", "nt")), ids="-".join)
@pytest.mark.parametrize("sizes", [(37, 70, 45), (50, 1, 4100), (3, 5, 0)], ids=str)
def test_every_layout_and_transpose_writes_only_its_results(queue, flags, sizes):
    batch = Batch(queue, 1, *sizes, *flags)
    batch.gemm().wait()
    batch.assert_done()


@pytest.mark.quick
def test_the_default_mode_is_float_product(queue):
    batch = Batch(queue, 1, 5, 6, 7)
    buffers.gemm(*batch.head, 0.3, *batch.a.one, *batch.b.one, -2, *batch.c.one, *batch.cd.one).wait()
    batch.assert_done(mode="float-product")


def test_either_result_may_be_left_out(queue):
    batch = Batch(queue, 1, 5, 6, 7)
    batch.gemm(beta=0, c=(None, 0, 0)).wait()
    batch.gemm(beta=0, cd=(None, 0, 0)).wait()
    batch.assert_done(betas=[0])


def test_alpha_zero_needs_no_operands_and_no_rows_need_no_work(queue):
    batch = Batch(queue, 1, 5, 6, 7)
    batch.gemm(alpha=0, a=(None, 0, 0), b=(None, 0, 0)).wait()
    batch.assert_done(alphas=[0])
    batch.head = (*batch.head[:4], 0, 6, 7)
    batch.gemm().wait()
    batch.assert_done(alphas=[0])


@pytest.fixture
def counted(monkeypatch):
    """The names of the stream's methods that get called."""
    calls = []
    for name, method in (("enqueue", OpenCLStream.enqueue), ("allocate", OpenCLStream.allocate)):

        def counting(*arguments, name=name, method=method):
            calls.extend(["launch"] * len(arguments[-1]) if name == "enqueue" else [name])
            return method(*arguments)

        monkeypatch.setattr(OpenCLStream, name, counting)
    return calls


@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize("sizes", [(9, 40, 33), (3, 2, 9000), (4, 4, 0)], ids=str)
@pytest.mark.parametrize("with_temp", [False, True])
def test_batches_take_one_launch_sequence(queue, counted, layout, sizes, with_temp):
    count = 12
    alphas, betas = [0.3, 0.0, np.inf, -1.0] * 3, [0.0, 1.0, -2.0] * 4
    strided = Batch(queue, count, *sizes, layout, "t")
    listed = Batch(queue, count, *sizes, layout, "t", order=[5 * member % count for member in range(count)])
    options = {"mode": MODE, "temp_buffer": strided.temp(count) if with_temp else None}
    strided.temp(count)
    counted.clear()
    x = strided
    buffers.gemm_strided_batched(
        *x.head, 0.3, *x.a.strided, *x.b.strided, -2.0, *x.c.strided, *x.cd.strided, count, **options
    ).wait()
    x = listed
    buffers.gemm_batched(
        *x.head, alphas, *x.a.listed, *x.b.listed, betas, *x.c.listed, *x.cd.listed, count, **options
    ).wait()
    strided.assert_done()
    listed.assert_done(alphas, betas)
    assert counted.count("launch") <= 4
    assert not (with_temp and "allocate" in counted)


def test_a_listed_batch_through_packed_panels(queue, monkeypatch):
    family = PackedGpu(tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4)
    monkeypatch.setattr(buffer_call, "Options", lambda **options: Options(path=family, **options))
    x = Batch(queue, 3, 9, 40, 4100, "col", order=[2, 0, 1])
    alphas, betas = [1.0, 2.0, 3.0], [0.0, 1.0, 0.5]
    buffers.gemm_batched(
        *x.head, alphas, *x.a.listed, *x.b.listed, betas, *x.c.listed, *x.cd.listed, 3, mode=MODE
    ).wait()
    x.assert_done(alphas, betas)


@pytest.fixture
def plans(monkeypatch):
    """Those of the calls that run, each made anew."""
    made = []
    plan = operation.trusted_plan
    monkeypatch.setattr(operation, "trusted_plan", lambda *x: made.append(plan(*x)) or made[-1])
    call.forget()
    return made


def test_the_temp_buffers_size_does_not_depend_on_free_memory(queue, monkeypatch, plans):
    batch, sizes = Batch(queue, 1, 40, 40, 9000), set()
    monkeypatch.setattr(call, "AFFORDABLE_BYTES", 0)
    for free in (1 << 10, 1 << 40):
        monkeypatch.setattr(call, "free_host_memory", lambda free=free: free)
        planner.make_plan.cache_clear()
        buffer_call._workspace_bytes.cache_clear()
        sizes.add((batch.temp().size, buffers.temp_buffer_size(queue, "row", "n", "n", 4096, 4096, 70_000)))
    ((size, _),) = sizes
    batch.gemm(temp_buffer=batch.temp()).wait()
    batch.assert_done()
    assert 0 < plans[0].footprint.workspace <= size


def test_a_plan_that_outgrows_the_temp_buffer_is_refused(queue, monkeypatch, counted):
    batch = Batch(queue, 1, 40, 40, 9000)
    monkeypatch.setattr(buffer_call.BufferCall, "temp_size", lambda _: 8)
    with pytest.raises(ValueError, match="temp_buffer has 8 bytes"):
        batch.gemm(temp_buffer=batch.temp())
    assert "launch" not in counted


@pytest.mark.parametrize("layout", ["row", "col"])
def test_rows_that_share_their_b_run_as_one_product(queue, plans, layout):
    x = Batch(queue, 1024, 1, 24, 40, layout)
    temp = x.temp(1024)
    buffers.gemm_strided_batched(
        *x.head, 0.3, *x.a.strided, *x.b.one, 0, -2.0, *x.c.strided, *x.cd.strided, 1024, mode=MODE, temp_buffer=temp
    ).wait()
    ((*batch, m, n, k),) = (plan.problem.shape for plan in plans)
    assert (batch, sorted((m, n)), k) == ([1, 1], [24, 1024], 40)
    a, b, cd = x.values
    x.cd.assert_holds(reference.sdgemm(a, b[0], 0.3, -2.0, cd, mode=MODE)[0])


def test_host_memory_under_any_buffer_lives_until_the_work_is_done(queue):
    m, k = 40, 9000
    head, gate = (queue, "row", "n", "n", m, m, k), cl.UserEvent(queue.context)
    sizes = [(m * k, "f4"), (m * k, "f4"), (m * m, "f8"), (buffers.temp_buffer_size(*head, mode=MODE), "u1")]
    a, b, cd, temp = (over_host_memory(queue, np.ones(*size)) for size in sizes)
    memories, c = [weakref.ref(x.hostbuf) for x in (a, b, cd, temp)], Stored(queue, np.zeros((1, m, m), "f4"))
    try:
        done = buffers.gemm(
            *head, 1, a, 0, k, b, 0, m, 1, *c.one, cd, 0, m, mode=MODE, temp_buffer=temp, wait_for=[gate]
        )
        del a, b, cd, temp
        time.sleep(0.05)
        assert all(memory() is not None for memory in memories)
    finally:
        gate.set_status(DONE)
    done.wait()
    c.assert_holds(np.full((1, m, m), k + 1))
    assert_released(lambda: all(memory() is None for memory in memories))


def test_a_temp_buffer_over_misaligned_host_memory(queue):
    batch = Batch(queue, 1, 40, 40, 9000)
    memory = np.empty(batch.temp().size + 4, np.uint8)[4:]
    batch.gemm(temp_buffer=cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)).wait()
    batch.assert_done()


@pytest.mark.parametrize("properties", [0, cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE])
def test_it_never_blocks_and_starts_after_wait_for(queue, properties):
    own = cl.CommandQueue(queue.context, properties=properties)
    Batch(own, 1, 20, 20, 70_000).gemm().wait()
    batches, gate = [Batch(own, 1, 20, 20, 70_000) for _ in range(3)], cl.UserEvent(queue.context)
    listed = Batch(own, 2, 20, 20, 70_000)
    late = batches[0].a.laid_out(batches[0].values[0])
    cl.enqueue_copy(own, batches[0].a.buffer, np.zeros_like(late))
    try:
        filled = cl.enqueue_copy(own, batches[0].a.buffer, late, wait_for=[gate], is_blocking=False)
        events = [batch.gemm(wait_for=[filled]) for batch in batches]
        x = listed
        arguments = *x.head, [0.3] * 2, *x.a.listed, *x.b.listed, [-2] * 2, *x.c.listed, *x.cd.listed, 2
        events.append(buffers.gemm_batched(*arguments, mode=MODE, wait_for=[gate]))
        time.sleep(0.05)
        assert all(event.command_execution_status != DONE for event in events)
    finally:
        gate.set_status(DONE)
    cl.wait_for_events(events)
    for batch in (*batches, listed):
        batch.assert_done()


def test_blocks_of_one_matrix_are_not_an_overlap(queue):
    whole = rough(1, 8, 24)
    stored = Stored(queue, whole)
    a, b, c = ((stored.buffer, stored.offsets[0] + left, stored.ld) for left in (0, 8, 16))
    buffers.gemm(queue, "row", "n", "n", 8, 8, 8, 1, *a, *b, 0, *c, None, 0, 0, mode=MODE).wait()
    whole[..., 16:] = reference.sdgemm(whole[..., :8], whole[..., 8:16], mode=MODE)[1]
    stored.assert_holds(whole)


def test_bad_arguments_are_refused_before_any_launch(queue, counted):
    x = Batch(queue, 2, 32, 32, 9000)
    x.temp()
    counted.clear()
    flags = cl.mem_flags
    foreign = cl.Buffer(cl.Context([queue.device]), flags.READ_WRITE, x.a.buffer.size)
    inside_a = x.a.buffer.get_sub_region(1024, 8192)
    roomy = cl.Buffer(queue.context, flags.READ_WRITE, 64 << 20)
    for message, changes in [
        ("a_ld is 8999.* at least 9000", {"a": (x.a.buffer, 0, 8999)}),
        ("cd_ld is 31", {"cd": (x.cd.buffer, 0, 31)}),
        (r"c has \d+ bytes, and needs", {"c": (x.c.buffer, x.c.size - 1023, 32)}),
        ("b_offset is -1", {"b": (x.b.buffer, -1, 32)}),
        ("a belongs to another context", {"a": (foreign, 0, 9000)}),
        ("c overlaps a", {"c": (x.a.buffer, 9000, 32)}),
        ("c overlaps a", {"c": (inside_a, 0, 32)}),
        ("c overlaps cd", {"c": (x.cd.buffer, 0, 32)}),
        ("c was made READ_ONLY", {"c": (cl.Buffer(queue.context, flags.READ_ONLY, 4096), 0, 32)}),
        ("cd is None", {"cd": (None, 0, 0)}),
        ("temp_buffer has 8 bytes", {"temp_buffer": cl.Buffer(queue.context, flags.READ_WRITE, 8)}),
        ("temp_buffer overlaps a", {"a": (roomy, 0, 9000), "temp_buffer": roomy}),
        ("mode is 'fast'", {"mode": "fast"}),
    ]:
        with pytest.raises(ValueError, match=message):
            x.gemm(**changes)
    with pytest.raises(TypeError, match="a is a ndarray"):
        x.gemm(a=(x.values[0], 0, 9000))
    operands = 1, *x.a.strided, *x.b.strided, 0
    with pytest.raises(ValueError, match="matrices of c overlap"):
        buffers.gemm_strided_batched(*x.head, *operands, *x.c.one, 31, None, 0, 0, 0, 2)
    operands = [1, 1], *x.a.listed, *x.b.listed, [0, 0]
    with pytest.raises(ValueError, match="matrices of c overlap"):
        buffers.gemm_batched(*x.head, *operands, x.c.buffer, [64, 0], 64, None, None, 0, 2)
    with pytest.raises(ValueError, match="c_offsets has shape"):
        buffers.gemm_batched(*x.head, *operands, x.c.buffer, [0], 32, None, None, 0, 2)
    assert not counted
