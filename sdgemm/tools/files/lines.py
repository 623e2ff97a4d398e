"""Reads the lines of a text file, whatever its compression, encoding and line ends."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

_GZIP_MAGIC = b"\x1f\x8b"
_HEAD_SIZE = 512
_CONTROL_CHARACTER = re.compile(r"[\0-\3]")
_BLOCK_CELLS = 1 << 15


class TextLine(NamedTuple):
    number: int  # counted from 1
    text: str


@contextmanager
def open_lines(path: str) -> Iterator[Iterator[TextLine]]:
    """Yield the lines without their line ends."""
    with open(path, "rb") as probe:
        compressed = probe.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
    try:
        with gzip.open(path) if compressed else open(path, "rb") as stream:
            head = stream.read(_HEAD_SIZE)
            encoding = json.detect_encoding(head)
            if _CONTROL_CHARACTER.search(head.decode(encoding, "replace")):
                formats = ".npy, .npz, .safetensors, Matrix Market or delimited text (only the last two may be gzipped)"
                raise ValueError(f"it holds binary data of an unknown kind; use {formats}")
            stream.seek(0)
            # Titles come in any legacy encoding. A replaced byte never parses as part of a number.
            with io.TextIOWrapper(stream, encoding, errors="replace") as text:
                yield (TextLine(n, line.rstrip("\n")) for n, line in enumerate(text, 1))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip data is truncated or damaged ({error}); copy the file again") from error


def blocks(lines: Iterator[TextLine], width: int) -> Iterator[list[TextLine]]:
    """Group lines of `width` cells, so that parsing is vectorised and the text is never in memory whole."""
    while block := list(islice(lines, 1 + _BLOCK_CELLS // width)):
        yield block
