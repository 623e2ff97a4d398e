"""Describes which element of A, B and C each lane of an int8 matrix instruction holds, and makes macros of that.

In all these instructions, each bit of a row, column or k is one bit of the lane's number (l), of the register's (r),
or of the byte's within the register (b). A layout names those bits, from the coordinate's lowest up. So a row of
"l2 l3 r0" has bits 2 and 3 of the lane's number as its lowest two, and bit 0 of the register's as its third.
"""

from dataclasses import dataclass
from functools import cache

_SOURCES = {"l": "lane", "r": "e", "b": "byte"}  # what the macros call each number


@dataclass(frozen=True)
class Fragment:
    """The layout of one of an instruction's matrices: the bits of each of its two coordinates.

    For A and B, the first coordinate is the line (a row of A, or a column of B) and the second is k. For C, they are
    the row and the column.
    """

    first: str
    second: str

    def __post_init__(self) -> None:
        expected = [f"{source}{bit}" for source in _SOURCES for bit in range(self.bits_of(source))]
        if sorted(f"{self.first} {self.second}".split()) != sorted(expected):
            raise ValueError(f"{self} does not use each bit once, so some element is held twice or not at all.")

    def bits_of(self, source: str) -> int:
        """Return how many bits the layout takes from the lane ("l"), the register ("r") or the byte ("b")."""
        return f"{self.first} {self.second}".count(source)

    @property
    def shape(self) -> tuple[int, int]:
        return 1 << len(self.first.split()), 1 << len(self.second.split())

    def element(self, lane: int, register: int, byte: int = 0) -> tuple[int, int]:
        """Return the coordinates of the element that this byte of a lane's register holds."""
        numbers = {"l": lane, "r": register, "b": byte}
        first, second = (
            sum((numbers[name[0]] >> int(name[1:]) & 1) << place for place, name in enumerate(bits.split()))
            for bits in (self.first, self.second)
        )
        return first, second


@dataclass(frozen=True)
class Instruction:
    """An int8 matrix instruction, C += A B, and the layouts of its matrices."""

    name: str
    c: Fragment
    k: int  # the indices of k that one instruction takes
    a: Fragment | None = None  # None where the operands are read from local memory
    b: Fragment | None = None

    def __post_init__(self) -> None:
        for operand, lines in zip((self.a, self.b), self.c.shape, strict=True):
            if operand is None:
                continue
            if operand.shape != (lines, self.k) or 1 << operand.bits_of("l") != self.lanes:
                raise ValueError(f"{self.name}: {operand} does not fit {self.c} and k = {self.k}.")
            if operand.second.split()[:2] != ["b0", "b1"]:
                raise ValueError(f"{self.name}: a register holds four indices of k, the lowest in the lowest byte.")

    @property
    def lanes(self) -> int:
        """The number of threads that run one instruction together."""
        return 1 << self.c.bits_of("l")

    def defines(self) -> dict[str, int | str]:
        """Return the macros that give the kernels the instruction's shape and layouts."""
        defines: dict[str, int | str] = {"LANES": self.lanes, "MMA_K": self.k}
        defines["MMA_M"], defines["MMA_N"] = self.c.shape
        defines |= {"C_ROW(lane, e)": _formula(self.c.first), "C_COLUMN(lane, e)": _formula(self.c.second)}
        if self.a and self.b:
            defines |= {"A_ROW(lane, e)": _formula(self.a.first), "A_K(lane, e, byte)": _formula(self.a.second)}
            defines |= {"B_COLUMN(lane, e)": _formula(self.b.first), "B_K(lane, e, byte)": _formula(self.b.second)}
        return defines


def _formula(bits: str) -> str:
    """Return the C expression that assembles a coordinate from these bits."""
    terms = (f"(({_SOURCES[name[0]]}) >> {name[1:]} & 1) << {place}" for place, name in enumerate(bits.split()))
    return f"({' | '.join(terms)})"


MMA = Instruction(
    "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32",
    a=Fragment("l2 l3 l4 r0", "b0 b1 l0 l1 r1"),
    b=Fragment("l2 l3 l4", "b0 b1 l0 l1 r0"),
    c=Fragment("l2 l3 l4 r1", "r0 l0 l1"),
    k=32,
)
MFMA = Instruction(
    "v_mfma_i32_16x16x16i8",
    a=Fragment("l0 l1 l2 l3", "b0 b1 l4 l5"),
    b=Fragment("l0 l1 l2 l3", "b0 b1 l4 l5"),
    c=Fragment("r0 r1 l4 l5", "l0 l1 l2 l3"),
    k=16,
)


@cache
def wgmma(n: int) -> Instruction:
    """Return the wgmma instruction whose result has 64 rows and n columns."""
    columns = " ".join(["r0 l0 l1", *(f"r{bit}" for bit in range(2, n.bit_length() - 2))])
    return Instruction(
        f"wgmma.mma_async.sync.aligned.m64n{n}k32.s32.s8.s8", c=Fragment("l2 l3 l4 r1 l5 l6", columns), k=32
    )
