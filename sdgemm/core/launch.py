"""Kernels and their launches, as plain values that any runtime can compile and enqueue."""

import struct
from typing import NamedTuple

# A call has two scalars, whose values may change from one run to the next without its being prepared again. For a
# product they are alpha and beta. These are the two real parts, and then the two imaginary parts.
Scalars = tuple[float, float, float, float]
UNSCALED: Scalars = (1.0, 0.0, 0.0, 0.0)

Defines = tuple[tuple[str, int | str], ...]

# A planned launch names each buffer by its position among the operation's arrays, or by one of these. Those
# positions become a call's slots (calls/recorder.py) only when the launch is bound.
WORKSPACE, NOWHERE = -2, -1


class Signature(NamedTuple):
    """What a kernel is passed: one struct, and then its buffers.

    The struct starts with the values that change from call to call: `scalars` doubles, and then an offset in bytes
    into each buffer. The rest of it is fixed when the launch is planned.
    """

    struct_name: str
    size: int  # of the struct, in bytes
    scalars: int
    buffers: tuple[str, ...]  # their declarations, such as "GLOBAL const char* a"
    declarations: str  # C source that defines the struct

    @property
    def changing_fields(self) -> struct.Struct:
        """The format of the struct's scalars and offsets."""
        return struct.Struct(f"{self.scalars}d{len(self.buffers)}q")

    @property
    def header(self) -> str:
        """The text that a kernel includes as "arguments.h". It declares its entry point as ENTRY(PARAMETERS)."""
        parameters = ", ".join((f"const {self.struct_name} arguments", *self.buffers))
        return f"{self.declarations}#define PARAMETERS {parameters} POOL_PARAMETERS\n"


class Kernel(NamedTuple):
    """All that a runtime needs to compile a kernel. It holds no size or stride, so it serves many shapes."""

    file: str  # under kernels/, without its suffix
    signature: Signature
    threads: int  # in a work-group
    local_bytes: int
    defines: Defines
    # Macros whose values the struct holds too. The native engine, which is compiled in advance, reads them from there.
    constants: Defines = ()
    registers: int = 255  # the most that a thread may have, on NVIDIA's GPUs
    # Functions that it calls, which the native engine compiles separately so that many kernels can share them.
    linked: tuple["Kernel", ...] = ()

    @property
    def name(self) -> str:
        return f"sdgemm_{self.file.rpartition('/')[2]}"


class Launch(NamedTuple):
    """One run of a kernel."""

    kernel: Kernel
    groups: int  # how many work-groups
    bindings: tuple[tuple[int, int], ...]  # for each buffer, the array that it is and an offset in bytes
    fixed_fields: bytes  # the kernel's struct, after its scalars and offsets
    scalars: Scalars | None  # None if it takes those of the call

    def argument_bytes(self) -> bytes:
        """Return the kernel's struct, for a runtime whose buffers are addresses, so that no offset ever changes."""
        signature, offsets = self.kernel.signature, (offset for _, offset in self.bindings)
        scalars = (self.scalars or UNSCALED)[: signature.scalars]
        return signature.changing_fields.pack(*scalars, *offsets) + self.fixed_fields


def split_scalars(first: complex, second: complex) -> Scalars:
    return first.real, second.real, first.imag, second.imag
