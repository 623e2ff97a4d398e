"""Enters and leaves the reproducible block, by `with` or as a decorator of any kind of function."""

import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from threading import Lock
from types import TracebackType
from typing import Any, TypeVar, cast

from ...arrays.torch_unofficial import push_dispatch_mode
from .modes import SCOPES, Modes, Scope
from .unofficial import function_modes, remove_modes

_F = TypeVar("_F", bound=Callable[..., Any])


def reproducible(strict: bool = True) -> "Block":
    """Return a block in which a model's results have the same bits in any batch, and on any device.

    Inside it, torch's operations are replaced by reproducible ones. Their bits do not depend on the batch, on masked
    padding at either end, on the number of threads, or on whether the model is on a CPU or an NVIDIA GPU. The model may
    be float32, float16 or bfloat16. It needs torch 2.11 or later.

    Parameters
    ----------
    strict : bool, default True
        Whether an operation that is not known to be reproducible raises a `RuntimeError` that names it. With False it
        runs as usual, and gives one `RuntimeWarning` for each block.

    Returns
    -------
    context manager and decorator
        Use it as `with reproducible():`, or as `@reproducible()` on a function, a generator, an `async def` or an
        async generator. It applies to the thread or asyncio task that enters it, and to the tasks started inside it.
        Another thread must enter a block of its own.

    Raises
    ------
    TypeError
        `strict` is not a bool, as happens if the decorator is written without its parentheses.

    Notes
    -----
    The block is for inference, so it refuses dropout, most random numbers and backward passes. Values that were
    computed before it are inputs, so load a pretrained model inside the block: some compute tables as they load.

    Examples
    --------
    A row gives the same bits alone as in a batch.

    >>> import torch
    >>> import sdgemm.torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(300, 50), torch.nn.GELU(), torch.nn.LayerNorm(50))
    >>> batch = torch.randn(64, 300)
    >>> with sdgemm.torch.reproducible():
    ...     alone, together = model(batch[:1]), model(batch)
    >>> torch.equal(alone[0], together[0])
    True
    """
    if not isinstance(strict, bool):
        raise TypeError(f"strict is {strict!r}. Pass True or False. As a decorator, write @reproducible().")
    return Block(strict)


class Block:
    """The context manager and decorator that `reproducible` returns."""

    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._is_open = Lock()

    def __enter__(self) -> None:
        if not self._is_open.acquire(blocking=False):
            raise RuntimeError("This block is already open. Call reproducible() again for each thread, task or level.")
        with ExitStack() as stack:
            stack.callback(self._is_open.release)
            stack.enter_context(_entered(self._strict, set()))
            self._exits = stack.pop_all()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._exits.__exit__(kind, error, traceback)

    def __call__(self, function: _F) -> _F:
        """Return a wrapper that runs the function's body inside the block.

        The wrapper is of the same kind (plain, generator, coroutine or async generator), since frameworks inspect that.
        """
        strict = self._strict

        def generator(*arguments: Any, **keywords: Any) -> Any:
            return (yield from _iterate(strict, function(*arguments, **keywords)))

        async def coroutine(*arguments: Any, **keywords: Any) -> Any:
            return await _await(strict, function(*arguments, **keywords))

        def plain(*arguments: Any, **keywords: Any) -> Any:
            with _entered(strict, set()):
                result = function(*arguments, **keywords)
            # Another decorator may have hidden the function's kind, in which case its body has yet to run.
            if inspect.isgenerator(result):
                return _iterate(strict, result)
            if inspect.isasyncgen(result):
                return _async_generator(strict, lambda: result)()
            return _await(strict, result) if inspect.iscoroutine(result) else result

        wrapper: Callable[..., Any] = plain
        if inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(function):
            wrapper = _async_generator(strict, function)
        return cast(_F, wraps(function)(wrapper))


@contextmanager
def _entered(strict: bool, warned: set[str]) -> Iterator[None]:
    """Open a scope, and install the thread's torch modes if they are not there yet.

    asyncio tasks share their thread's modes and may leave in any order, so the last one to leave removes them.
    """
    modes = next((mode for mode in function_modes() if isinstance(mode, Modes)), None)
    outer = modes.scope() if modes else None
    scope = Scope(strict, outer.warned if outer else warned)
    # Half the least normal number is 0 only if this thread flushes subnormal numbers to zero.
    if not outer and not sys.float_info.min / 2 > 0:
        scope.refuse("Arithmetic under torch.set_flush_denormal(True)")
    if modes is None:
        modes = Modes()
        push_dispatch_mode(modes.operators)
        modes.__enter__()
    scope.modes = modes
    modes.open_scopes += 1
    SCOPES.set((*SCOPES.get(), scope))
    try:
        yield
    except RuntimeError as error:
        # TorchScript's interpreter drops the text of our error, so add it back.
        if scope.refusal not in str(error) and "TorchScript" in str(error):
            error.add_note(scope.refusal)
        raise
    finally:
        scope.modes = None
        SCOPES.set(tuple(other for other in SCOPES.get() if other.modes))
        modes.open_scopes -= 1
        if not modes.open_scopes:
            remove_modes(modes, modes.operators)


@contextmanager
def _resumed(own: list[Scope]) -> Iterator[None]:
    """Put a generator's own scopes in force until it next yields, and then keep them in `own`, away from its caller."""
    callers = SCOPES.get()
    token = SCOPES.set((*callers, *own))
    try:
        yield
    finally:
        own[:] = [scope for scope in SCOPES.get() if scope not in callers]
        with suppress(ValueError):  # The garbage collector closes an abandoned task in another task's context.
            SCOPES.reset(token)


async def _await(strict: bool, body: Awaitable[Any]) -> Any:
    with _entered(strict, set()):
        return await body


def _iterate(strict: bool, body: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Delegate to a generator, entering the block each time it resumes, since it may resume in another thread."""
    own: list[Scope] = []
    warned: set[str] = set()
    resume: Callable[[Any], Any] = body.send
    given = None
    while True:
        try:
            with _entered(strict, warned), _resumed(own):
                value = resume(given)
        except StopIteration as stop:
            return stop.value
        try:
            resume, given = body.send, (yield value)
        except BaseException as error:  # GeneratorExit is passed on too, so that the body cleans up in the block.
            resume, given = body.throw, error


def _async_generator(strict: bool, function: Callable[..., Any]) -> Callable[..., AsyncGenerator[Any, Any]]:
    """Wrap an async generator function so that its body runs inside the block.

    One scope lasts for the generator's whole life, so that the tasks it starts stay inside the block between yields.
    """

    async def wrapper(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        body, own = function(*arguments, **keywords), list[Scope]()
        with ExitStack() as stack:
            with _resumed(own):
                stack.enter_context(_entered(strict, set()))
            resume = _start_unregistered(body)
            while True:
                try:
                    with _resumed(own):
                        value = await resume
                except StopAsyncIteration:
                    return
                try:
                    resume = body.asend((yield value))
                except BaseException as error:
                    resume = body.athrow(error)

    return wrapper


def _start_unregistered(body: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Return the awaitable that starts an async generator, without registering the generator with the event loop.

    The loop would otherwise close it outside the block.
    """
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return body.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
