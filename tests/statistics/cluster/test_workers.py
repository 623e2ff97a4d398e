"""A real cluster: two worker processes on loopback."""

import os
import time

import numpy as np
import psutil
import pytest

import sdgemm
from sdgemm.core.arithmetic import SEGMENT
from tests.support.bits import assert_same_bits, rough

dask = pytest.importorskip("dask", reason="pip install 'sdgemm[dask]'")
da = pytest.importorskip("dask.array", reason="pip install 'sdgemm[dask]'")
distributed = pytest.importorskip("distributed", reason="pip install 'sdgemm[dask]'")

pytestmark = pytest.mark.slow

WORKER_MEMORY = 640 << 20


@pytest.fixture(scope="module")
def running_client(tmp_path_factory):
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("workers"))}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit=WORKER_MEMORY, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running_client, cpu):
    running_client.wait_for_workers(2, timeout=60)
    # A restarted worker gets a pickle of the configuration, so the client itself stays out of it.
    with running_client.as_current(), dask.config.set({"scheduler": "distributed", "array.chunk-size": "300KiB"}):
        yield running_client


def test_workers_run_the_code_under_test(client):
    assert list(client.run(lambda: sdgemm.__file__).values()) == [sdgemm.__file__] * 2


def test_two_workers_give_the_bits_of_one_machine(client):
    x, y, weights = rough(20 * SEGMENT + 9, 24), rough(20 * SEGMENT + 9, 3), rough(20 * SEGMENT + 9)
    cd = rough(24, 3, dtype=np.float64)

    def results(x, y, weights, cd):
        return [*sdgemm.sdgemm(x.T, y, 1 / 3, -0.7, cd), sdgemm.gram(x), sdgemm.gram(x, weights=weights), sdgemm.cov(x)]

    chunks = [(10_000, 15), (33_333, 2), 7777, 7]
    on_workers = [client.persist(da.from_array(*pair)) for pair in zip((x, y, weights, cd), chunks, strict=True)]
    for actual, expected in zip(dask.compute(*results(*on_workers)), results(x, y, weights, cd), strict=True):
        assert_same_bits(actual, expected)


def test_cov_takes_an_array_that_comes_from_a_shuffle(client):
    x = rough(3 * SEGMENT, 6)
    shuffled = da.from_array(x, (-1, 1)).rechunk((1000, -1), method="p2p")
    assert_same_bits(sdgemm.cov(shuffled).compute(), sdgemm.cov(x))


def test_gram_of_four_times_the_workers_memory_is_neither_held_nor_spilled(client):
    n_columns, chunk_rows = 16, 250_000
    n_chunks = -(-4 * 2 * WORKER_MEMORY // (4 * n_columns * chunk_rows))
    # Small integers, so that the exact answer is known without a second pass.
    pattern = np.random.default_rng(0).integers(-9, 10, (1000, n_columns))

    def load(block_id):
        return np.tile((pattern * (1 + block_id[0] % 3)).astype(np.float32), (chunk_rows // 1000, 1))

    x = da.map_blocks(load, chunks=((chunk_rows,) * n_chunks, (n_columns,)), meta=np.empty((0, 0), np.float32))
    assert x.nbytes >= 4 * 2 * WORKER_MEMORY
    workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    with dask.config.set({"array.chunk-size": "32MiB"}):
        result = client.compute(sdgemm.gram(x, device="cpu"))
    peak = 0
    while not result.done():
        peak = max(peak, *(worker.memory_info().rss for worker in workers))
        time.sleep(0.01)

    repeats = chunk_rows // 1000 * sum((1 + chunk % 3) ** 2 for chunk in range(n_chunks))
    assert_same_bits(result.result(), (repeats * pattern.T @ pattern).astype(np.float64))
    print(f"{x.nbytes / 2**30:.2f} GiB of data, and at most {peak / 2**20:.0f} MiB in a worker")
    assert 0 < peak < WORKER_MEMORY
    assert not any(client.run(lambda dask_worker: dask_worker.data.cumulative_metrics["disk-write", "bytes"]).values())


def test_a_worker_killed_midway_changes_no_bit(client, tmp_path):
    x = rough(40 * SEGMENT, 8)
    victim = tmp_path / "victim"

    def die_once_midway(chunk, block_id):
        if block_id[0] == 16 and not victim.exists():
            victim.write_text(str(os.getpid()))
            psutil.Process().kill()
        return chunk

    before = set(client.run(os.getpid).values())
    lazy = da.from_array(x, (5000, -1)).map_blocks(die_once_midway, meta=x[:0, :0])
    assert_same_bits(sdgemm.gram(lazy).compute(), sdgemm.gram(x))
    assert int(victim.read_text()) in before
