"""What is measured, and the targets."""

from dataclasses import dataclass, replace
from math import prod

from ..core.arithmetic import DOUBLE_PRODUCT, FLOAT_BLOCK, FLOAT_PRODUCT, MODES

SUITES = ("main", "shapes", "cliffs")


@dataclass(frozen=True)
class Case:
    m: int
    n: int
    k: int
    batch: int = 1
    transposes: str = "nn"  # how A and B lie in memory: "t" is column-major
    modes: tuple[str, ...] = (DOUBLE_PRODUCT,)
    target: float | None = None  # for double-product, as a multiple of the baseline's speed
    all_peers: bool = False

    @property
    def name(self) -> str:
        def side(length: int) -> str:
            return f"2^{length.bit_length() - 1}" if length > 16384 and length.bit_count() == 1 else str(length)

        shape = f"{self.m}³" if self.m == self.n == self.k else " x ".join(map(side, (self.m, self.n, self.k)))
        layout = {"nn": "", "tn": ", Aᵀ", "nt": ", Bᵀ", "tt": ", Aᵀ Bᵀ"}[self.transposes]
        return f"{self.batch:,} of " * (self.batch > 1) + shape + layout

    @property
    def flops(self) -> int:
        return 2 * prod((self.batch, self.m, self.n, self.k))

    @property
    def operand_sizes(self) -> tuple[int, int]:
        return self.batch * self.m * self.k, self.batch * self.k * self.n

    @property
    def least_bytes(self) -> int:
        """Each operand read once, and CD and C written once."""
        return 4 * sum(self.operand_sizes) + 12 * self.batch * self.m * self.n


def _cube(size: int, target: float | None = None) -> Case:
    return Case(size, size, size, target=target)


_SHAPES = {
    "cpu": [
        _cube(16),
        _cube(256, 0.8),
        _cube(1024, 1.05),
        _cube(4096, 1.05),
        Case(64, 64, 2**20, target=2),
        Case(2**18, 64, 64, target=1.2),
        Case(8192, 1, 8192, target=5),
        Case(8192, 1, 8192, transposes="tn", target=5),
        Case(1, 1, 2**26, target=5),
        Case(16, 16, 16, batch=10_000, target=1.2),
    ],
    "gpu": [
        _cube(1024, 0.9),
        _cube(8192, 1.0),
        Case(256, 256, 2**20, target=1.6),
        Case(64, 64, 2**22, target=4),
        Case(2**20, 64, 64, target=2.2),
        Case(16384, 1, 16384, target=4),
        Case(16384, 1, 16384, transposes="tn", target=4),
        Case(16384, 16, 16384, target=3.5),
        Case(1, 1, 2**26),
        Case(32, 32, 32, batch=10_000, target=1.5),
        _cube(16),
    ],
}


def suite(name: str, kind: str) -> list[Case]:
    if name == "main":
        main = _cube(2048, 1.05) if kind == "cpu" else _cube(4096, 1.0)
        return [replace(main, modes=(DOUBLE_PRODUCT, FLOAT_PRODUCT, FLOAT_BLOCK), all_peers=True)]
    if name == "shapes":
        return _SHAPES[kind]
    return [_cube(2048), _cube(2047), _cube(2049), *(replace(_cube(2048), transposes=x) for x in ("tn", "nt", "tt"))]


def parse_case(text: str, modes: tuple[str, ...] = MODES) -> Case:
    """From MxNxK or BATCHxMxNxK."""
    parts = text.lower().split("x")
    if len(parts) not in (3, 4) or not all(part.isdecimal() and int(part) for part in parts):
        raise ValueError(f"--shape is {text!r}. Write it as MxNxK or BATCHxMxNxK, such as 512x512x4096.")
    *batch, m, n, k = map(int, parts)
    return Case(m, n, k, prod(batch), modes=modes, all_peers=True)
