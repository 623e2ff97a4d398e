"""Which code sdgemm.torch.reproducible covers: generators, coroutines and tasks that overlap."""

import asyncio
import inspect
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

pytest.importorskip("torch", reason="pip install torch")
import torch

from sdgemm.arrays.torch_unofficial import is_watched
from sdgemm.torch import reproducible
from sdgemm.torch.reproducing.unofficial import function_modes

NAMES = "acos acosh asin asinh atan atanh cosh sinh tan erfc erfinv lgamma digamma log2 log10 exp2 i0 sinc frac logit"
# A block warns once for each operation, so each look takes another.
UNCOVERED = cycle(getattr(torch, name) for name in NAMES.split())


def state():
    """Return "off", "strict" or "lenient", by what happens to an operation that is not covered."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            next(UNCOVERED)(torch.ones(1))
    except RuntimeError:
        return "strict"
    return "lenient" if caught else "off"


@pytest.fixture(autouse=True)
def _nothing_is_left_behind():
    yield
    assert (function_modes(), is_watched()) == ([], False)


def test_a_generator_is_covered_and_its_caller_is_not():
    @reproducible()
    def steps():
        sent = yield state()
        try:
            with reproducible(strict=False):
                yield sent, state()
                yield state()
        except KeyError:
            yield state()
        return state()

    assert inspect.isgeneratorfunction(steps)
    run = steps()
    assert (next(run), state()) == ("strict", "off")
    assert (run.send(7), state()) == ((7, "lenient"), "off")
    assert (next(run), run.throw(KeyError())) == ("lenient", "strict")
    with pytest.raises(StopIteration, match="strict"):
        next(run)


def test_a_generator_may_change_threads_and_cleans_up_in_the_block():
    seen = []

    @reproducible()
    def steps():
        try:
            while True:
                yield state()
        finally:
            seen.append(state())

    run = steps()
    with ThreadPoolExecutor(1) as pool:
        seen += next(run), pool.submit(next, run).result(), pool.submit(state).result()
    run.close()
    assert seen == ["strict", "strict", "off", "strict"]


@pytest.mark.parametrize("ending", ["aclose", "the loop's shutdown"])
def test_an_async_generator_is_covered_and_its_caller_is_not(ending):
    seen = []

    @reproducible()
    async def steps():
        try:
            await asyncio.sleep(0)
            sent = yield state()
            yield sent, state()
        except KeyError:
            yield state()
        finally:
            await asyncio.sleep(0)
            seen.append(state())

    async def main():
        seen.extend([await anext(run), state(), await asyncio.ensure_future(run.asend(7))])
        seen.extend([await run.athrow(KeyError()), state()])
        if ending == "aclose":
            await run.aclose()

    assert inspect.isasyncgenfunction(steps)
    run = steps()
    asyncio.run(main())
    assert seen == ["strict", "off", (7, "strict"), "strict", "off", "strict"]


async def states(count):
    return {await asyncio.sleep(0) or state() for _ in range(count)}


def test_overlapping_tasks_do_not_switch_the_block_for_each_other():
    async def within(strict, count):
        with reproducible(strict):
            return await states(count)

    decorated = reproducible()(states)

    async def main():
        return await asyncio.gather(within(True, 2), states(9), within(False, 4), decorated(6), decorated(1))

    assert inspect.iscoroutinefunction(decorated)
    assert asyncio.run(main()) == [{"strict"}, {"off"}, {"lenient"}, {"strict"}, {"strict"}]


def test_a_task_that_is_started_inside_is_covered_until_the_block_is_left():
    async def main():
        with reproducible():
            inside, later = await asyncio.create_task(states(2)), asyncio.create_task(states(2))
        return inside, await later

    assert asyncio.run(main()) == ({"strict"}, {"off"})
    with reproducible():
        assert asyncio.run(states(2)) == {"strict"}


def test_a_function_that_only_returns_a_generator_or_a_coroutine_is_covered():
    async def stream():
        yield state()

    async def collect(items):
        return [item async for item in items]

    assert list(reproducible()(lambda: (state() for _ in "a"))()) == ["strict"]
    assert asyncio.run(reproducible()(lambda: states(1))()) == {"strict"}
    assert asyncio.run(collect(reproducible()(lambda: stream())())) == ["strict"]


def test_a_block_may_be_entered_again_but_not_while_it_is_open():
    block = reproducible()
    for _ in range(2):
        with block:
            with pytest.raises(RuntimeError, match="already open"), block:
                pass
            with pytest.raises(RuntimeError, match="reproducible"):
                torch.rand(2)
    assert torch.rand(2).shape == (2,)
