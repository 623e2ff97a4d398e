"""Sorts products into shape classes. Shipped and tuned parameters are kept for each class, and not for each shape."""

from math import ceil, prod

from ...core.arithmetic import CORRECTLY_ROUNDED, INTEGER, SEGMENT, ceil_div, round_up
from ...core.device import Device
from ...core.rates import has_fast_doubles
from ..families.thin import is_batch_of_tiny
from ..forms import JOINED, PLAIN, SYMMETRIC, TRIANGULAR
from ..problem import A2, A, B, K, M, N, Problem

# Tuning files store these names. The descriptions are rough, and `classify` has the exact rules.
SHAPE_CLASSES = {
    "dot": "a result of a few elements; tiny members of a batch, or on a GPU one row or column of very short sums",
    "vector": "one row or column, the matrix lying along k, with long sums",
    "vector-across": "one row or column, the matrix lying across k",
    "thin": "up to 16 rows or columns",
    "tiny": "up to 16 x 16",
    "small": "up to 32 x 32, or on a GPU a correctly-rounded product with few larger tiles",
    "medium": "a side of up to 64, short sums, or too few large tiles to fill the device evenly",
    "large": "whatever fits no other class",
    "shallow": "sums so short that storing the results takes most of the time",
    # Only a GPU has these.
    "few-thin": "up to 16 rows or columns, with long sums and too few tiles to fill the device",
    "few": "long sums, and too few medium tiles to fill the device",
    "slim": "a side that tiles of 32 fit much better than tiles of 64",
    "flat": "short sums, and short rows or correct rounding, so that many small work-groups store the results soonest",
    "repacked": "large, with an operand narrower than float32, which is best converted only once",
}
WIDE = 96  # the columns from which a result fills most of the widest tiles
_STRUCTURED = (SYMMETRIC, JOINED, *TRIANGULAR)


def classify(problem: Problem, device: Device) -> str:
    """Return the name of the problem's shape class on this device."""
    shape = _on_any_device(problem, device)
    if problem.mode in (CORRECTLY_ROUNDED, INTEGER):
        return shape
    is_plain = problem.parts == 1 and problem.forms == (PLAIN, PLAIN)
    m, n, k = problem.shape[M:]
    has_few_long_sums = device.is_native and shape == "tiny" and m * n <= 10 and k >= 64
    if is_plain and (has_few_long_sums or is_batch_of_tiny(problem.shape, problem.mode, device)):
        return "dot"
    if device.is_native and shape == "dot" and k >= 64 and is_structured(problem):
        return "tiny"  # The thin kernel would decode the form for every factor, where the packer does so for a panel.
    if device.kind == "cpu":
        # The shallow class has wide blocks, so it needs enough rows to repay the packing of B.
        is_short = k <= 16 or k <= min(64, m // 4)
        return "shallow" if shape == "medium" and is_short and n >= WIDE else shape
    return _on_a_gpu(problem, device, shape)


def is_structured(problem: Problem) -> bool:
    """Return whether an operand is complex, symmetric, triangular or joined."""
    return problem.parts > 1 or any(x in _STRUCTURED for x in problem.forms)


def _on_any_device(problem: Problem, device: Device) -> str:
    """Return one of the classes that CPUs and GPUs share, which `classify` may then refine."""
    m, n, k = problem.in_parts(problem.shape)[M:]
    short, long = sorted((m, n))
    if m * n <= 4 and (k >= 64 or m * n == 1):
        return "dot"
    if long <= 16 and not (device.is_native and short == 1 and k >= 64):
        return "tiny"
    if problem.parts > 1 and n <= 16:  # A complex product is never transposed, so wide tiles would be wasted on it.
        return "small"
    if short == 1:
        matrix, line = (problem.arrays[A], M) if m > n else (problem.arrays[B], N)
        across = matrix and abs(matrix.strides[line]) < abs(matrix.strides[K])
        if across or k >= 64 or device.is_native:
            return "vector-across" if across else "vector"
    if long <= 32:
        return "small"
    if short <= 16:
        return "thin"
    if device.kind == "gpu" and problem.mode in (CORRECTLY_ROUNDED, INTEGER):
        if _int8_tiles_repay(problem, device):
            return "large"
        tiles = prod(problem.shape[:M]) * ceil_div(m, 64) * ceil_div(n, 64) * ceil_div(k, SEGMENT)
        if problem.mode == INTEGER:
            return "medium"
        return "flat" if k < 64 else "small" if tiles < 4 * device.compute_units else "medium"
    fills_device = prod(problem.shape) >= device.compute_units * 2 * 128 * 128 * min(k, 4096)
    return "medium" if short <= 64 or k <= 256 or not fills_device else "large"


def _int8_tiles_repay(problem: Problem, device: Device) -> bool:
    """Return whether a GPU's int8 tiles repay their packing, which they do sooner where float64 is slow."""
    (m, n, k), work = problem.in_parts(problem.shape)[M:], prod(problem.shape)
    if problem.mode == INTEGER:
        return min(m, n, k) >= 128 and work >= 1 << 27
    if not has_fast_doubles(device):
        return min(m, n, k) >= 32 and work >= 1 << 21
    # Converting an element to residues, or rebuilding a result from them, costs as much as about 40 compensated terms.
    return 40 * ((m + n) * k + m * n) <= m * n * k and work >= 1 << 27


def _on_a_gpu(problem: Problem, device: Device, shape: str) -> str:
    """Refine the class `shape` for a GPU, mostly by how well tiles of each size would fill it.

    One work-group sums a whole segment of k in order, so only smaller tiles can give work to more work-groups.
    """
    m, n, k = problem.in_parts(problem.shape)[M:]
    (short, long), tasks = sorted((m, n)), prod(problem.shape[:M]) * ceil_div(k, SEGMENT)

    def waves(rows: int, columns: int) -> float:
        """Return how many tiles of this size each compute unit would get."""
        return tasks * ceil_div(short, rows) * ceil_div(long, columns) / device.compute_units

    if shape == "dot":
        return "few-thin" if k >= 128 and tasks <= 4 * device.compute_units else shape
    if (short == 1 and k <= 8) or m * n * k <= 128:
        return "dot"
    if k >= 128 and short <= 16 and waves(rows=16, columns=64) < 2:
        return "few-thin"
    if k >= 128 and short > 16 and waves(rows=64, columns=64) < 2:
        return "few" if waves(rows=32, columns=64) < 1.5 else "slim"
    if k < 32 and short > 1 and long > 16:
        if m <= 16 and n > 32:
            return "shallow"
        if n < 256 and (short > 16 or 32 < long < WIDE):
            return "flat"
    rows, columns = (short, long) if problem.parts == 1 else (m, n)  # A complex product is never transposed.
    if (columns >= WIDE and rows <= 16 and k <= 512) or (n >= WIDE and k <= 16):
        return "shallow"
    if shape == "small" and short <= 16:
        return "tiny"
    if shape not in ("medium", "large"):
        return shape
    if round_up(short, 32) <= 0.85 * round_up(short, 64):
        return "slim"
    operands = [x for x in problem.arrays[:A2] if x]
    if shape == "large" and short >= 512 and is_structured(problem):
        return shape  # Even with uneven waves, since only this class packs its operands on every GPU.
    if shape == "large" and any(x.item_size < 4 for x in operands):
        return "repacked" if short >= 2048 else "medium"
    # A wide tile is the work of two square ones, and a last wave takes as long as a full one.
    wide_waves = tasks * ceil_div(m, 64) * ceil_div(n, 128) / device.compute_units
    uneven = 2 * ceil(wide_waves) > 1.08 * ceil(waves(rows=64, columns=64))
    return "medium" if uneven else shape
