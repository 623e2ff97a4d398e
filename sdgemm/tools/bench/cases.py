"""The matrix products that the benchmark measures, grouped into suites, with their speed targets."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arithmetic import CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_BLOCK, FLOAT_PRODUCT, MODES
from ...core.choices import Mode
from ...core.device import Device
from ...core.int8_units import AMX
from ...core.layout import ITEM_SIZES
from . import inputs
from .inputs import Reshaper

SUITES = ("main", "shapes", "cliffs", "rounded", "routines", "blas", "types", "nearest", "linalg", "model", "script")


@dataclass(frozen=True)
class Case:
    """One product to measure: its shape, layout and operand type, the modes to run, and their targets."""

    m: int
    n: int
    k: int
    batch: int = 1
    transposes: str = "nn"  # how A and B lie in memory: "t" is column-major
    modes: tuple[Mode, ...] = (DOUBLE_PRODUCT,)
    target: float | None = None  # double-product's speed target, as a multiple of the baseline's speed
    all_peers: bool = False  # whether to measure the optional peers too, such as SGEMM and DGEMM alone
    other_targets: dict[Any, float] = field(default_factory=dict, compare=False)  # the other modes' targets, by mode
    reshape: Reshaper | None = None  # makes the operands, if they are not to be normally distributed
    remark: str = ""  # text to add to the case's name
    dtype: str = "float32"

    def target_for(self, mode: str | None) -> float | None:
        return self.target if mode == DOUBLE_PRODUCT else self.other_targets.get(mode or "")

    @property
    def name(self) -> str:
        def side(length: int) -> str:
            return f"2^{length.bit_length() - 1}" if length > 16384 and length.bit_count() == 1 else str(length)

        shape = f"{self.m}³" if self.m == self.n == self.k else " x ".join(map(side, (self.m, self.n, self.k)))
        layout = {"nn": "", "tn": ", Aᵀ", "nt": ", Bᵀ", "tt": ", Aᵀ Bᵀ"}[self.transposes]
        remarks = f", {self.dtype}" * (self.dtype != "float32") + f", {self.remark}" * bool(self.remark)
        return f"{self.batch:,} of " * (self.batch > 1) + shape + layout + remarks

    @property
    def flops(self) -> int:
        return 2 * prod((self.batch, self.m, self.n, self.k))

    @property
    def operand_sizes(self) -> tuple[int, int]:
        """The numbers of elements in A and in B."""
        return self.batch * self.m * self.k, self.batch * self.k * self.n

    @property
    def least_bytes(self) -> int:
        """The least memory traffic possible: each operand is read once, and CD and C are written once."""
        return ITEM_SIZES[self.dtype] * sum(self.operand_sizes) + 12 * self.batch * self.m * self.n


def _cube(size: int, target: float | None = None) -> Case:
    return Case(size, size, size, target=target)


_SHAPES = {
    "cpu": [
        _cube(16, 0.4),
        _cube(128, 1.0),
        _cube(256, 1.0),
        _cube(512, 1.0),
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


def _rounded(kind: str, has_amx: bool) -> list[Case]:
    """Return the correctly-rounded suite: normally distributed inputs, and then some that are hard for that mode."""

    def exact(case: Case, target: float | None = None, reshape: Reshaper | None = None, remark: str = "") -> Case:
        targets = {CORRECTLY_ROUNDED: target} if target else {}
        return replace(case, modes=(CORRECTLY_ROUNDED,), other_targets=targets, reshape=reshape, remark=remark)

    on_gpu, size = kind == "gpu", 4096 if kind == "gpu" or has_amx else 2048
    if on_gpu:
        normal = [exact(_cube(8192), 1.55), exact(_cube(4096)), exact(_cube(2048), 1.0), exact(_cube(1024))]
        normal += exact(Case(768, 768, 2**20), 0.8), exact(Case(8192, 8192, 256), 0.5)
    else:
        normal = [exact(_cube(size), 1.0 if has_amx else 0.4)]
    return [
        *normal,
        exact(Case(64, 64, 2**20)),
        exact(Case(8192, 1, 8192)),
        exact(_cube(size), 0.7 * on_gpu, inputs.softmax, "A = softmax(4 * normal)"),
        exact(_cube(size), 0.7 * on_gpu, inputs.in_mixed_units, "A's columns scaled from 1e-6 to 1e6"),
        exact(_cube(size), None, inputs.with_tiny_outliers, "tiny outliers"),
        exact(_cube(size if on_gpu else 1024), None, inputs.with_wide_exponents, "exponents ±40"),
        exact(_cube(2048 if on_gpu else 512), None, inputs.cancelling_wholly, "the same, all cancelling"),
    ]


def suite(name: str, device: Device) -> list[Case]:
    """Return the products of the named suite. The suites of other routines have none; see routine_list.py."""
    kind = device.kind
    if name == "main":
        main = _cube(2048, 1.05) if kind == "cpu" else _cube(4096, 1.0)
        targets = {FLOAT_PRODUCT: 0.45} if kind == "cpu" else {}
        return [
            replace(main, modes=(DOUBLE_PRODUCT, FLOAT_PRODUCT, FLOAT_BLOCK), all_peers=True, other_targets=targets)
        ]
    if name == "rounded":
        return _rounded(kind, AMX in device.int8_units)
    if name == "shapes":
        return _SHAPES[kind]
    if name != "cliffs":
        return []
    return [_cube(2048), _cube(2047), _cube(2049), *(replace(_cube(2048), transposes=x) for x in ("tn", "nt", "tt"))]


def own_case(a: NDArray[Any], b: NDArray[Any], remark: str) -> Case:
    """Return a case that measures the product of a user's own matrices, in every mode and beside every peer."""
    if a.ndim != 2 or b.ndim != 2 or not (a.size and b.size) or not all(np.isfinite(x).all() for x in (a, b)):
        raise ValueError(f"A has shape {a.shape} and B {b.shape}. bench takes two matrices of finite numbers.")
    operands = np.array(a, np.float32), np.array(b, np.float32)  # This loads mapped files, and keeps their layout.
    # If A is B's transpose, the two share one array, as they would in a user's own call. Some paths are faster then.
    if np.array_equal(a, b.T):
        operands = operands[1].T, operands[1]
    return Case(len(a), b.shape[1], len(b), modes=MODES, all_peers=True, reshape=lambda *_: operands, remark=remark)


def parse_case(text: str, modes: tuple[Mode, ...] = MODES) -> Case:
    """Return the case that --shape describes, as MxNxK or BATCHxMxNxK."""
    parts = text.lower().split("x")
    if len(parts) not in (3, 4) or not all(part.isdecimal() and int(part) for part in parts):
        raise ValueError(f"--shape is {text!r}. Write it as MxNxK or BATCHxMxNxK, such as 512x512x4096.")
    *batch, m, n, k = map(int, parts)
    return Case(m, n, k, prod(batch), modes=modes, all_peers=True)
