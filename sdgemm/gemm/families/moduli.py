"""Generates the tables by which kernels rebuild exact sums from their residues (the Chinese remainder theorem).

kernels/gemm/exact/moduli.cl and pieces.cl receive them as macros.
"""

import struct
from functools import cache
from math import prod

MODULI = (256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193)  # pairwise coprime
_LIMB_BITS = 42


def _centred(x: int, modulus: int) -> int:
    """Return the residue of x that is nearest to zero."""
    return (x + modulus // 2) % modulus - modulus // 2


def limbs(x: int) -> list[float]:
    """Return three doubles that add up to x, each a signed integer of 42 bits times its power of two."""
    low = _centred(x, 1 << _LIMB_BITS)
    middle = _centred(x - low, 1 << 2 * _LIMB_BITS)
    return [float(low), float(middle), float(x - low - middle)]


def weights(count: int) -> list[int]:
    """Return, for each of the first `count` moduli, the number that is 1 modulo it and 0 modulo the others."""
    product = prod(MODULI[:count])
    return [_centred(product // modulus * pow(product // modulus, -1, modulus), product) for modulus in MODULI[:count]]


def _modulus_fields(modulus: int) -> list[str]:
    """Return the fields of the kernels' Modulus struct, as C literals."""
    of_bytes = bytes(_centred(256**place, modulus) % 256 for place in range(12))
    words = ",".join(f"{word}u" for word in struct.unpack("<3I", of_bytes))
    biases = ",".join(f"{-(2**bit) % modulus}u" for bit in (31, 63, 95))
    return [f"{modulus}u", f"{(1 / modulus).hex()}f", f"{{{words}}}", f"{{{biases}}}"]


@cache
def tables() -> dict[str, str]:
    """Return the macros that hold the tables, as C initialisers by name."""

    def braces(items: list[str]) -> str:
        return "{" + ",".join(items) + "}"

    def weight_rows(count: int) -> str:
        """Return the limbs of each weight and of the moduli's product, and then that product's inverse."""
        product = prod(MODULI[:count])
        rows = [*map(limbs, weights(count) + [0] * (len(MODULI) - count) + [product]), [1 / product]]
        return braces([braces([x.hex() if x else "0" for x in row]) for row in rows])

    counts = range(1, len(MODULI) + 1)
    return {
        "MODULI": ",".join(braces(_modulus_fields(modulus)) for modulus in MODULI),
        "CAPACITIES": ",".join(str(prod(MODULI[:count]).bit_length() - 1) for count in counts),
        "WEIGHTS": ",".join(map(weight_rows, counts)),
    }
