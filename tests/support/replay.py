"""Sends the native engine's launches to replay.c, which may run under an emulator or valgrind."""

import ctypes
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from numpy.lib.array_utils import byte_bounds

from sdgemm.calls.call import forget
from sdgemm.core.structs import NativeLaunch
from sdgemm.runtime import native
from sdgemm.runtime.native.stream import lay_out
from sdgemm.runtime.native_build import INSTRUCTION_SETS, describe, symbol


def build_replay(target, folder):
    program = folder / "replay"
    options = "-target", target.triple, "-mcpu=baseline", "-O1", "-s", "-fno-sanitize=all", "-dynamic"
    source = Path(__file__).with_suffix(".c")
    subprocess.run([sys.executable, "-m", "ziglang", "cc", *options, source, "-o", program], check=True)
    return program


def _number(value):
    return struct.pack("q", value)


def _block(data):
    return _number(len(data)) + data


@contextmanager
def replaying(command, architecture):
    """Gives a device with the best instruction set that the library finds there, and the process."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        count, units = process.stdout.read(2)
        remote = describe(INSTRUCTION_SETS[architecture][count - 1], "replay", threads=3, units=units)

        def bind(device, launches, slots, local=native.bind):
            if device.name != remote.name:
                return local(device, launches, slots)
            head = _block(lay_out(launches, slots, lambda kernel: 0))
            names, start = _number(len(launches)), 0
            for launch in launches:
                names += _block(symbol(launch.kernel, device.target).encode() + b"\0")
                names += _number(start + NativeLaunch.kernel.offset)
                start += ctypes.sizeof(NativeLaunch) + launch.kernel.signature.size
            return lambda stream, *arguments: _exchange(process, head, names, *arguments)

        with mock.patch.object(native, "bind", bind):
            yield remote, process
        forget()


def _exchange(process, head, names, buffers, offsets, scalars):
    bounds = [(0, 0) if x is None else byte_bounds(x) for x in buffers]
    starts = [offset - low for offset, (low, _) in zip(offsets, bounds, strict=True)]
    call = struct.pack(f"4d{len(starts)}q", *scalars, *starts)
    blocks = (_block(ctypes.string_at(low, high - low)) for low, high in bounds)
    process.stdin.write(b"".join((head, _block(call), names, _number(len(bounds)), *blocks)))
    process.stdin.flush()
    for low, high in bounds:
        data = process.stdout.read(high - low)
        assert len(data) == high - low, f"The replay ended with status {process.wait()}"
        ctypes.memmove(low, data, len(data))
