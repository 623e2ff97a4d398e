"""Compiled kernels on disk. A cache that is damaged or cannot be written only costs time."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

_FORMAT = b"sdgemm kernel 1\n"  # then the SHA-256 of the binary, then the binary


def cache_folder() -> Path:
    return Path(os.environ.get("SDGEMM_CACHE_DIR") or platformdirs.user_cache_dir("sdgemm"))


def is_writable(folder: Path) -> bool:
    """Makes the folder, if it can."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def cached_binary(key: str, build: Callable[[], bytes]) -> bytes:
    """`key` holds all that the binary depends on: compiler, device and source."""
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
    return _FORMAT + hashlib.sha256(binary).digest() + binary
