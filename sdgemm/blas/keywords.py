"""The keywords and the results that all the BLAS routines share, and the call that checks those keywords."""

from typing import Any, TypeAlias, TypedDict

from ..calls.call import call
from ..calls.options import Options
from ..core.array_types import ArrayT, DeviceLike, Float32Result, Float64Result, Output
from ..core.choices import Mode, Outputs
from ..gemm.functions import Result
from ..gemm.routine import Product
from .solves import Trsm

# `outputs` can make either member None. Each is therefore a union with `Any`, which is checked as an array without
# claiming to be one. Telling the cases apart would triple every routine's overloads.
RealResult: TypeAlias = Result[Float64Result, Float32Result]
LibraryResult: TypeAlias = Result[ArrayT | Any, ArrayT | Any]


class SolveKeywords(TypedDict, total=False):
    c: Output | None
    outputs: Outputs
    device: DeviceLike | None
    memory_limit: int | None
    progress: bool


class BlasKeywords(SolveKeywords, total=False):
    mode: Mode
    path: str | None


def run(routine: Product, given: dict[str, Any], alpha: Any, beta: Any, cd: Any, keywords: Any) -> Result[Any, Any]:
    """Check the names of a routine's keywords, and run it."""
    allowed = (SolveKeywords if isinstance(routine, Trsm) else BlasKeywords).__annotations__
    if unknown := keywords.keys() - allowed.keys():
        raise TypeError(f"This routine has no keyword {min(unknown)!r}. It takes {', '.join(allowed)}.")
    outputs = {"cd": cd, "c": keywords.pop("c", None)}
    given |= {name: array for name, array in outputs.items() if array is not None}
    device = keywords.pop("device", None)
    return Result(*call(routine, given, Options(**keywords), device, (alpha, beta)))
