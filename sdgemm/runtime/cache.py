"""Keeps compiled kernels on disk. A cache that is damaged or cannot be written only costs time."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

_FORMAT = b"sdgemm kernel 1\n"  # A file holds this line, the SHA-256 of the binary, and then the binary.


def cache_folder() -> Path:
    return Path(os.environ.get("SDGEMM_CACHE_DIR") or platformdirs.user_cache_dir("sdgemm"))


def is_writable(folder: Path) -> bool:
    """Return whether a file can be made in the folder, making the folder first if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that any reader finds either its old content or all of its new content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def cached_binary(key: str, build: Callable[[], bytes]) -> bytes:
    """Return the binary that is stored for `key`, or else build it and store it.

    `key` must hold all that the binary depends on: compiler, device and source.
    """
    path = cache_folder() / "kernels" / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        binary = stored[len(_FORMAT) + 32 :]
        if stored == _sealed(binary):
            return binary
    binary = build()
    with suppress(OSError):
        write_atomically(path, _sealed(binary))
    return binary


def _sealed(binary: bytes) -> bytes:
    """Return the content of a cache file: the binary, after a header by which damage is noticed."""
    return _FORMAT + hashlib.sha256(binary).digest() + binary
