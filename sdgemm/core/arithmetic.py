"""The modes, and the constants of the order of summation. They fix the bits of every result, and can never change."""

from .choices import Mode

FLOAT_PRODUCT: Mode = "float-product"
DOUBLE_PRODUCT: Mode = "double-product"
FLOAT_BLOCK: Mode = "float-block"
CORRECTLY_ROUNDED: Mode = "correctly-rounded"
# In these modes a sum depends on the order of its additions.
ORDERED_MODES: tuple[Mode, ...] = (FLOAT_PRODUCT, DOUBLE_PRODUCT, FLOAT_BLOCK)
MODES: tuple[Mode, ...] = (*ORDERED_MODES, CORRECTLY_ROUNDED)

# The library uses these modes internally. Users cannot ask for them.
DOUBLE_FACTOR = "double-factor"  # double-product, where a factor is a float64 and so products are not exact
INTEGER = "integer"  # the mode of int8_gemm
# A nearest-neighbour search filters in this mode. Each segment is summed in float, and the bits may differ by device.
FLOAT_SUM = "float-sum"
DOUBLE_MODES = (DOUBLE_PRODUCT, DOUBLE_FACTOR)

BLOCK = 16  # products that float-block sums in float
SEGMENT = 4096  # indices of k that are summed left to right
GROUP = 16  # sums that are joined into one, level by level
CENTRE_ROWS = 15  # rows in the sample from which sqdist and nearest take their centre
SOLVE_ROWS = 64  # the most rows that a triangular solve takes by substitution
EIGH_LANES = 8  # interleaved partial sums in each of eigh's own sums
EIGH_BAND_ROWS = 64  # rows whose share of a symmetric matrix times a vector is summed together
EIGH_LEAF_ROWS = 32  # the most rows of a tridiagonal block that is not divided further
EIGH_REFLECTORS = 64  # reflectors that are applied to the eigenvectors at once
LONG_SLICE = 16384  # This takes the place of SEGMENT in int8 products, where it affects no bit.


def public_name(mode: str) -> str:
    """Return how messages name a mode, which may be an internal one."""
    return {DOUBLE_FACTOR: "double-product with float64 factors", INTEGER: "int8"}.get(mode, mode)


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def round_up(x: int, multiple: int) -> int:
    return ceil_div(x, multiple) * multiple


def sums_per_level(k: int, segment: int = SEGMENT) -> list[int]:
    """Return how many partial sums there are at each level of the summation tree, from the segments down to 1."""
    counts = [max(1, ceil_div(k, segment))]
    while counts[-1] > 1:
        counts.append(ceil_div(counts[-1], GROUP))
    return counts
