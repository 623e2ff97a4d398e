"""Chooses a product to represent each shape class, and the kernel configurations to try on it."""

from dataclasses import astuple
from math import log2

from ...core.arithmetic import round_up
from ...core.device import Device
from ...gemm.families import FAMILIES, Int8Cpu, Thin, Vector
from ...gemm.families.family import Family
from ..bench.cases import Case


def representatives(device: Device) -> dict[str, Case]:
    """Return the product that represents each shape class, with the most used classes first.

    Each is large enough to fill the device, and quick enough to time often.
    """
    on_cpu, units = device.kind == "cpu", device.compute_units
    large = round_up(int((725 if on_cpu else 350) * units**0.5), 128)
    long, batch = (4096, 1000 * units) if on_cpu else (12288, 80 * units)
    only_on_gpus = {
        "slim": Case(96, 512 * units, 1024),
        "flat": Case(40, 90, 8, 20 * units),
        "few": Case(64, 4 * units, 2**14),
        "few-thin": Case(8, 4 * units, 2**14),
        "repacked": Case(max(2048, large), max(2048, large), 2048, dtype="float16"),
    }
    return {
        "large": Case(large, large, 1024 if on_cpu else 2048),
        "medium": Case(64, 64, 2**15 * min(units, 32 if on_cpu else 128)),
        "thin": Case(long, 16, long),
        "vector": Case(long, 1, long),
        "vector-across": Case(long, 1, long, transposes="tn"),
        "small": Case(32, 32, 32, batch),
        "tiny": Case(16, 16, 16, batch),
        "shallow": Case(64, 4096 * units, 16),
        "dot": Case(1, 1, 2**24 if on_cpu else 2**26),
    } | ({} if on_cpu else only_on_gpus)


def candidates(device: Device, mode: str, case: Case, default: Family) -> list[Family]:
    """Return the legal configurations that suit the case, with those most like the default first."""

    def suits(family: Family) -> bool:
        """Return whether a configuration's family and tile size make sense for the case's shape."""
        if isinstance(family, Thin) or case.m * case.n == 1:
            return isinstance(family, Thin) and case.n == 1
        if isinstance(family, Int8Cpu | Vector):
            return type(default) is type(family)
        tile: list[int] = sorted(getattr(family, side) for side in ("tile_rows", "tile_columns"))
        short, long = sorted((case.m, case.n))
        return (
            min(short, 4 if device.kind == "cpu" else 32) <= 2 * tile[0] <= 2 * max(short, 16) and tile[1] <= 2 * long
        )

    def distance(family: Family) -> float:
        """Return how unlike the default a configuration is, in doublings of its parameters."""
        if type(family) is not type(default):
            return 3
        return sum(abs(log2(x / y)) for x, y in zip(astuple(family), astuple(default), strict=True))

    space = (x for family in FAMILIES for x in family.search_space(device) if not x.is_emulated(device))
    return sorted((x for x in space if x != default and not x.violation(device, mode) and suits(x)), key=distance)
