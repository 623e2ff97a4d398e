"""Builds the one-line error messages about files.

A reader's message gives the line, the cause and the cure, and `naming` adds the file's name.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...core.errors import format_bytes
from ...core.memory import free_host_memory

COMPLEX_REFUSAL = "complex data is not supported; save the real and imaginary parts as separate matrices"


class LineError(ValueError):
    """A fault on one line of a text file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


def excerpt(text: str) -> str:
    """Quote text from a file, short and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def require_memory(shape: Sequence[int], itemsize: int, held: int = 0) -> None:
    """Raise MemoryError if an array of this shape would not fit. `held` bytes of it are in memory already.

    Without this check, the system could grant the memory lazily, and kill the process when it is used.
    """
    needed, available = math.prod(shape) * itemsize, free_host_memory() + held
    if needed > available:
        sizes = f"needs {format_bytes(needed)} of memory and {format_bytes(available)} is free"
        raise MemoryError(f"a {' x '.join(map(str, shape))} array {sizes}; use a float32 .npy file, which is mapped")


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Put the file's name in front of each ValueError, MemoryError or OSError that is raised inside the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except MemoryError as error:
        raise MemoryError(f"{path}: {str(error) or 'it does not fit in memory'}") from error
    except OSError as error:
        raise type(error)(f"{path}: {error.strerror or error}") from error
