"""What is kept from one call to the next is bounded in size, and does not depend on the moment when it was made."""

import gc
import tracemalloc

import numpy as np

import sdgemm
from sdgemm.calls import call
from tests.support.bits import assert_same_bits, rough


def test_calls_of_many_operations_do_not_pile_up(cpu, monkeypatch):
    monkeypatch.setattr(call, "_MOST_KEPT_BYTES", most := 2 << 20)
    x, weights = rough(30_000, 12), np.ones(30_000)

    def kept_after(shapes):
        for rows in shapes:
            sdgemm.corr(x[:rows], weights=weights[:rows], memory_limit=600_000, device=cpu)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    call.forget()
    tracemalloc.start()
    try:
        first, last = kept_after([30_000]), kept_after(range(29_970, 30_000))
    finally:
        tracemalloc.stop()
    assert last - first < most
    assert call._prepared


def test_a_plan_follows_the_memory_that_is_free_at_each_call(cpu, monkeypatch):
    taken, run = [], call.Prepared.run
    monkeypatch.setattr(
        call.Prepared, "run", lambda self, *rest: taken.append(self.plans[0].footprint.total) or run(self, *rest)
    )
    monkeypatch.setattr(call, "AFFORDABLE_BYTES", 1 << 20)
    monkeypatch.setattr("sdgemm.calls.prepared.AFFORDABLE_BYTES", 1 << 20)
    a, results = rough(3000, 1000).astype(">f4"), []  # It is staged, and so takes much working memory.
    call.forget()
    for free in (8 << 20, 1 << 40, 8 << 20):
        monkeypatch.setattr(call, "free_host_memory", lambda free=free: free)
        results.append(sdgemm.matmul(a, a[0], device=cpu))
    call.forget()
    assert taken[0] == taken[2] <= 2 << 20 < a.nbytes <= taken[1]
    assert_same_bits(results[0], results[1])
