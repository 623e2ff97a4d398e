"""Writes output files so that they appear complete or not at all."""

import math
import os
import secrets
import shutil
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from ...core.errors import format_bytes
from .errors import naming, require_memory

_ZEROS_AT_ONCE = 1 << 20


def check_output(path: str, ndim: int) -> None:
    """Refuse an output that cannot be written, before any work is spent on it."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    with naming(path):
        if os.path.isdir(target) or path.endswith(os.sep):
            raise ValueError("it is a folder; name a .npy, .mtx or .csv file")
        if _suffix(path) not in (".npy", ".mtx", ".csv"):
            raise ValueError("the suffix names no output format; use .npy, .mtx or .csv")
        if ndim > 2 and _suffix(path) != ".npy":
            raise ValueError(f"the result has {ndim} dimensions and {_suffix(path)} holds 2; use .npy")
        if not os.path.isdir(folder):
            raise FileNotFoundError(f"there is no folder {folder}; create it first")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(f"the folder {folder} is not writable; choose another")
        if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
            raise PermissionError("it is read-only or not a regular file; choose another name")


@contextmanager
def open_outputs(requests: Sequence[tuple[str, tuple[int, ...], np.dtype]]) -> Iterator[list[np.ndarray]]:
    """Yield a list with a writable C-order array for each (path, shape, dtype); the files appear on a clean exit.

    Keep no reference to the arrays: a map closes with its last one, and Windows cannot rename or remove a mapped file.
    """
    outputs: list[_Output] = []
    arrays: list[np.ndarray] = []
    with ExitStack() as cleanup:
        for path, shape, dtype in requests:
            check_output(path, len(shape))
            output = _Output(path, cleanup)
            cleanup.callback(arrays.clear)
            with naming(path):
                if duplicates := [other.path for other in outputs if _same_file(other.target, output.target)]:
                    raise ValueError(f"it is the same file as the output {duplicates[0]}; give each its own")
                arrays.append(output.start(shape, np.dtype(dtype)))
            outputs.append(output)
        try:
            yield arrays
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)  # The frames' variables would keep the files mapped.
            raise
        for output in outputs:
            with naming(output.path):
                output.complete(arrays.pop(0))
        with ExitStack() as undo:
            for output in outputs:
                with naming(output.path):
                    output.publish(undo)
            undo.pop_all()


class _Output:
    """One output file, which is written under a temporary name beside its target and then renamed."""

    def __init__(self, path: str, cleanup: ExitStack) -> None:
        self.path = path
        self.target = os.path.realpath(path)  # A symbolic link is written through, not replaced.
        stem = os.path.join(os.path.dirname(self.target), f".sdgemm-{secrets.token_hex(8)}")
        self._new, self._old = f"{stem}.new", f"{stem}.old"
        cleanup.callback(_remove, self._new, self._old)

    def start(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """Create the temporary file, and return the array to fill. For .npy, that array is a map of the file."""
        # A replacement is private until it takes the permissions of the file that it replaces.
        Path(self._new).touch(0o600 if os.path.exists(self.target) else 0o666, exist_ok=False)
        if _suffix(self.path) != ".npy":
            require_memory(shape, dtype.itemsize)
            return np.zeros(shape, dtype)
        size, free = math.prod(shape) * dtype.itemsize, shutil.disk_usage(self._new).free
        if size > free:
            raise OSError(f"the result takes {format_bytes(size)} and the disk has {format_bytes(free)}; free space")
        array: np.memmap = open_memmap(self._new, "w+", dtype, tuple(map(int, shape)))
        _reserve(self._new, array.offset, size)
        return array

    def complete(self, array: np.ndarray) -> None:
        """Write the array to disk, and give the file the owner and permissions of the one that it will replace."""
        if isinstance(array, np.memmap):
            array.flush()
        with open(self._new, "a", encoding="ascii", newline="\n") as stream:
            matrix = array if array.ndim == 2 else array.reshape(array.size, 1)
            if _suffix(self.path) == ".csv":
                stream.writelines(_text_lines(matrix, ","))
            elif _suffix(self.path) == ".mtx":
                stream.write(f"%%MatrixMarket matrix array real general\n{matrix.shape[0]} {matrix.shape[1]}\n")
                stream.writelines(_text_lines(matrix.T, "\n"))
            stream.flush()
            os.fsync(stream.fileno())
        if os.path.isfile(self.target):
            with suppress(AttributeError, OSError):  # Windows has no chown, and only root gives a file away.
                os.chown(self._new, -1, os.stat(self.target).st_gid)
                os.chown(self._new, os.stat(self.target).st_uid, -1)
            with suppress(PermissionError):  # FAT has no permissions to set.
                shutil.copymode(self.target, self._new)

    def publish(self, undo: ExitStack) -> None:
        """Rename the file into place, and record how to take that back if a later output fails."""
        if os.path.isfile(self.target):
            undo.callback(self._restore)
            try:
                os.link(self.target, self._old)
            except OSError:  # Some file systems have no hard links.
                os.replace(self.target, self._old)
        else:
            undo.callback(_remove, self.target)
        os.replace(self._new, self.target)

    def _restore(self) -> None:
        with suppress(FileNotFoundError):
            os.replace(self._old, self.target)


def _text_lines(matrix: np.ndarray, separator: str) -> Iterator[str]:
    """Yield each row as text. float32 values get the digits of their float64 equal, and so read back as either type."""
    for row in matrix if matrix.size else ():
        texts = list(map(repr, row.tolist()))
        for index in np.flatnonzero(np.isnan(row) & np.signbit(row)):
            texts[index] = "-nan"
        yield separator.join(texts) + "\n"


def _reserve(path: str, offset: int, size: int) -> None:
    """Claim the disk space now: a full disk under a memory map kills the process with SIGBUS."""
    with open(path, "r+b") as stream:
        # If posix_fallocate is missing or fails, the zeros below claim the space, and raise OSError on a full disk.
        with suppress(AttributeError, OSError):
            os.posix_fallocate(stream.fileno(), 0, offset + size)
            return
        stream.seek(offset)
        stream.writelines(bytes(min(_ZEROS_AT_ONCE, size - start)) for start in range(0, size, _ZEROS_AT_ONCE))


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _same_file(first: str, second: str) -> bool:
    return first == second or (all(map(os.path.exists, (first, second))) and os.path.samefile(first, second))


def _remove(*paths: str) -> None:
    for path in paths:
        with suppress(OSError):  # A failure to tidy up must not hide the error that caused it.
            os.unlink(path)
