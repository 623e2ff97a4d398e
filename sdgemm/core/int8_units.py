"""Describes the int8 dot-product units of CPUs: how each wants its operands, and how many sums fit in registers."""

from typing import NamedTuple


class Unit(NamedTuple):
    """One dot-product instruction. kernels/gemm/cpu/int8_planes.cl draws the layout of its packed operands."""

    instruction: str
    per_word: int = 4  # indices of k in each 32-bit word of an operand
    a_unsigned: bool = False  # A's bytes are given with 128 added.
    a_by_lines: bool = False  # A's squares of 16 x 16 words are [line][word], and not [word][line] as B's are.
    features: tuple[str, ...] = ()  # the compiler's names for what it needs, beyond its instruction set


# A unit's number is its place here, from 1, and its bit in kernels/native/processor.h. The best come last.
UNITS = (
    Unit("pmaddwd", per_word=2),
    Unit("sdot", features=("dotprod",)),
    Unit("vpdpbusd.256", a_unsigned=True, features=("avxvnni",)),
    Unit("vpdpbusd", a_unsigned=True, features=("avx512vnni",)),
    Unit("tdpbssd", a_by_lines=True, features=("avx512vnni", "amx_tile", "amx_int8")),
)
PMADDWD, SDOT, AVX_VNNI, AVX512_VNNI, AMX = range(1, len(UNITS) + 1)

# The native engine is built with these units for each instruction set. On NEON, pmaddwd is a portable emulation.
BUILT = {
    "sse2": (PMADDWD,),
    "avx2": (PMADDWD, AVX_VNNI),
    "avx512": (PMADDWD, AVX512_VNNI, AMX),
    "neon": (PMADDWD, SDOT),
}


def int8_register_tile(target: str) -> tuple[int, int]:
    """Return the rows, and the vectors in each row, of the sums that an instruction set keeps in registers."""
    return {"avx512": (8, 2), "neon": (4, 4)}.get(target, (4, 2))
