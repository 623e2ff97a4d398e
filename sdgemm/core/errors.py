"""The library's own exceptions, and the wording that its messages share."""

from collections.abc import Collection


class DeviceError(RuntimeError):
    """There is no usable device, or a device has failed. The message says what to install or do.

    It is a `RuntimeError`. If a GPU that the library chose by itself fails to start, compile or allocate, the CPU gives
    the result, and nothing is raised. This error is for a device that you named or that holds the arrays, and for a
    failure after results have begun to arrive.

    Examples
    --------
    This insists on a GPU where there is one, and gives the same bits where there is none.

    >>> import sdgemm
    >>> try:
    ...     product = sdgemm.matmul([[1, 2]], [[3], [4]], device="gpu")
    ... except sdgemm.DeviceError:
    ...     product = sdgemm.matmul([[1, 2]], [[3], [4]], device="cpu")
    >>> product
    array([[11.]])
    """

    __module__ = "sdgemm"


class NothingWrittenError(DeviceError):
    """A GPU failed to start, compile or allocate before it wrote to a host array, so another device can do the work."""

    @staticmethod
    def like(error: DeviceError | MemoryError) -> "NothingWrittenError":
        """Return a NothingWrittenError with the same message, which is a MemoryError too if `error` is."""
        return (NothingWrittenMemoryError if isinstance(error, MemoryError) else NothingWrittenError)(*error.args)


class NothingWrittenMemoryError(NothingWrittenError, MemoryError):
    """A NothingWrittenError whose cause was a lack of memory."""


class LimitError(MemoryError):
    """The memory limit is too small, by at least `shortfall` bytes. calls/call.py words this for the caller."""

    def __init__(self, shortfall: int) -> None:
        super().__init__(shortfall)
        self.shortfall = shortfall


def format_bytes(count: float) -> str:
    """Return a size as a message shows it, such as "1.5 GiB"."""
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024:
            return f"{count:.0f} {unit}" if unit == "bytes" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} PiB"


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise an error that lists the choices, unless the argument is one of them."""
    if not isinstance(value, str) or value not in choices:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} is {value!r}. Pass one of {', '.join(map(repr, choices))}.")
