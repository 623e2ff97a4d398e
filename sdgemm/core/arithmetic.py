"""The constants of the arithmetic. They fix the bits of every result, and can never change."""

FLOAT_PRODUCT = "float-product"
DOUBLE_PRODUCT = "double-product"
FLOAT_BLOCK = "float-block"
MODES = (FLOAT_PRODUCT, DOUBLE_PRODUCT, FLOAT_BLOCK)

# Not a mode that users can ask for: double-product, where a factor is a float64 and so products are not exact.
DOUBLE_FACTOR = "double-factor"
DOUBLE_MODES = (DOUBLE_PRODUCT, DOUBLE_FACTOR)

BLOCK = 16  # products that float-block sums in float
SEGMENT = 4096  # indices of k that are summed left to right
GROUP = 16  # sums that are joined into one, level by level


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def round_up(x: int, multiple: int) -> int:
    return ceil_div(x, multiple) * multiple


def sums_per_level(k: int) -> list[int]:
    """How many sums there are after each round of the order: the segments first, and 1 last."""
    counts = [max(1, ceil_div(k, SEGMENT))]
    while counts[-1] > 1:
        counts.append(ceil_div(counts[-1], GROUP))
    return counts
