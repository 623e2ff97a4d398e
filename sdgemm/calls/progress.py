"""The progress bar, on stderr."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def progress_bar(total: float, description: str, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Gives a function that advances the bar, by 1 or by what it is given."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, quiet=not shown)
    with Progress(console=console, redirect_stdout=False, refresh_per_second=2, disable=not shown) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount=1: bar.advance(task, amount)


def tracked(items: Iterable[T], total: int, description: str = "Multiplying") -> Iterator[T]:
    with progress_bar(total, description) as advance:
        for item in items:
            yield item
            advance()
