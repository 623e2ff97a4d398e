"""The int8 instructions' layouts agree with their makers' formulas and with the docs, and AMD's kernel compiles."""

import subprocess
from dataclasses import replace
from itertools import combinations, product
from math import gcd, prod
from pathlib import Path

import pytest

from sdgemm.core.arithmetic import CORRECTLY_ROUNDED, INTEGER
from sdgemm.gemm.families.layouts import MFMA, MMA, Fragment, wgmma
from sdgemm.gemm.families.moduli import MODULI, limbs, weights
from sdgemm.runtime.sources import kernel_source
from tests.support.devices import MI250
from tests.support.problems import launches_of, plan_of, problem_of

# From the lane, the register and the byte. For A and B: the line and k.
FORMULAS = {
    "mma A": (MMA.a, lambda lane, r, byte: (lane // 4 + r % 2 * 8, lane % 4 * 4 + byte + r // 2 * 16)),
    "mma B": (MMA.b, lambda lane, r, byte: (lane // 4, lane % 4 * 4 + byte + r * 16)),
    "mma C": (MMA.c, lambda lane, r, _: (lane // 4 + r // 2 * 8, lane % 4 * 2 + r % 2)),
    "mfma A": (MFMA.a, lambda lane, r, byte: (lane % 16, lane // 16 * 4 + byte)),
    "mfma B": (MFMA.b, lambda lane, r, byte: (lane % 16, lane // 16 * 4 + byte)),
    "mfma C": (MFMA.c, lambda lane, r, _: (lane // 16 * 4 + r, lane % 16)),
    "wgmma C": (
        wgmma(256).c,
        lambda lane, r, _: (lane // 32 * 16 + lane % 32 // 4 + r // 2 % 2 * 8, r // 4 * 8 + lane % 4 * 2 + r % 2),
    ),
}


def places(fragment):
    return list(product(*(range(1 << fragment.bits_of(source)) for source in "lrb")))


def drawing(fragment):
    """Up to 17 rows and 16 columns, as lane.register. A register of A or B gets one column, for its first k."""
    held = {fragment.element(lane, r): f"{lane}.{r}" for lane, r, _ in places(fragment)}
    rows, columns = (sorted({element[axis] for element in held})[:most] for axis, most in ((0, 17), (1, 16)))
    lines = ["    " + "".join(f"{column:>5}" for column in columns)]
    return "\n".join(lines + [f"{row:>2} |" + "".join(f"{held[row, x]:>5}" for x in columns) for row in rows])


@pytest.mark.parametrize("name", FORMULAS)
def test_each_layout_is_its_makers_and_is_drawn_in_the_docs(name):
    fragment, formula = FORMULAS[name]
    assert [fragment.element(*place) for place in places(fragment)] == [formula(*place) for place in places(fragment)]
    assert len({fragment.element(*place) for place in places(fragment)}) == prod(fragment.shape)
    assert drawing(fragment) in (Path(__file__).parents[3] / "docs/internals/int8.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Fragment("l0 l1", "l1 r0"), "each bit once"),
        (lambda: Fragment("l0 l2", "r0"), "each bit once"),
        (lambda: replace(MMA, a=Fragment("l2 l3 l4 r0", "b1 b0 l0 l1 r1")), "lowest in the lowest byte"),
        (lambda: replace(MMA, a=Fragment(MMA.a.second, MMA.a.first)), "does not fit"),
        (lambda: replace(MMA, c=Fragment(MMA.c.second, MMA.c.first)), "does not fit"),
    ],
)
def test_a_layout_checks_itself(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_the_moduli_are_coprime_and_their_weights_fit_three_limbs():
    assert all(gcd(p, q) == 1 for p, q in combinations(MODULI, 2))
    for count in range(1, len(MODULI) + 1):
        for own, weight in zip(MODULI, weights(count), strict=False):
            assert [weight % p for p in MODULI[:count]] == [p == own for p in MODULI[:count]]
            assert sum(map(int, limbs(weight))) == weight
            assert all(abs(limb) <= 2 ** (41 + 42 * place) for place, limb in enumerate(limbs(weight)))


@pytest.mark.slow
@pytest.mark.tool("clang")
@pytest.mark.parametrize(("mode", "dtype"), [(INTEGER, "int8"), (CORRECTLY_ROUNDED, "float32")])
def test_amds_kernels_compile_for_gfx90a_and_hold_the_instruction(mode, dtype):
    command = "clang -x cl -cl-std=CL1.2 -Xclang -finclude-default-header -target amdgcn-amd-amdhsa -mcpu=gfx90a"
    assembly = ""
    for launch in launches_of(plan_of(problem_of(1000, 1000, 1000, mode, dtype=dtype), MI250, False)):
        source = kernel_source(launch.kernel, MI250)
        done = subprocess.run(
            f"{command} -nogpulib -O3 -w -S -o - -".split(), input=source, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assembly += done.stdout
    assert MFMA.name in assembly
