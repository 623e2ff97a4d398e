"""Chooses the kernel family, and its parameters, for a product.

The candidates are those that `sdgemm tune` stored for the problem's shape class, then the shipped rows, and then the
fallbacks. The first that suits the problem and is legal on the device wins. For operands that the tensor family reads
slowly, each of its candidates is tried first on packed panels.
"""

from collections.abc import Iterable, Iterator

from ...core.arithmetic import public_name
from ...core.device import Device
from ...core.errors import DeviceError
from ..families import Tensor, Thin
from ..families.family import Family
from ..families.packed_cpu import run_length
from ..families.tensor import copies_whole
from ..problem import K, Problem
from .shapes import classify, is_structured
from .shipped import FALLBACKS, shipped_rows
from .tuned import load_tuning, tuning_file

_LEAST_PACKED_DEPTH = 8  # Shorter sums would be mostly the padding of their panels.
_NEVER_PACKED = ("tiny", "small", "shallow", "flat")  # These classes read too little to repay another launch.

Choice = tuple[Family, str]  # a family, and the words by which `explain` says where its parameters came from


def choose(problem: Problem, device: Device, path: str | Family | None, set_aside: frozenset[str]) -> Choice:
    """Return a family whose parameters are legal for the problem on the device, and their origin.

    `path` may force a family by its name, or be a family with its parameters. `set_aside` has the paths to avoid.
    """
    if (name := path.path if isinstance(path, Family) else path) in set_aside:
        raise DeviceError(f"path is {name!r}, which failed its check on {device.name}. Leave path out.")
    if isinstance(path, Family):
        _check_operands(path, problem)
        return _first_legal([(path, "given")], device, problem.mode)
    shape = classify(problem, device)
    choices = list(_shipped(device, problem.mode, shape))
    if tuned := load_tuning(device).get((problem.mode, shape)):
        choices.insert(0, (tuned, f"tuned, in {tuning_file(device)}, shape class {shape!r}"))
    if _repays_panels(problem, shape):
        choices = list(_with_panels_first(choices))
    if path:
        family, origin = _first_legal((x for x in choices if x[0].path == path), device, problem.mode)
        _check_operands(family, problem)
        return family, origin
    repaying = (x for x in choices if x[0].takes(problem) and x[0].repays(problem))
    return _first_legal(_worthwhile(repaying, device, set_aside), device, problem.mode)


def _repays_panels(problem: Problem, shape: str) -> bool:
    """Return whether the tensor kernel would read the operands one factor at a time, for long enough to matter."""
    is_long = problem.shape[K] * problem.parts >= _LEAST_PACKED_DEPTH and shape not in _NEVER_PACKED
    return is_long and is_structured(problem) and not copies_whole(problem)


def _with_panels_first(choices: Iterable[Choice]) -> Iterator[Choice]:
    """Yield the choices, with each of the tensor family's preceded by its packed form."""
    for family, origin in choices:
        if type(family) is Tensor:
            yield family.on_panels(), origin
        yield family, origin


def _check_operands(family: Family, problem: Problem) -> None:
    if not family.takes(problem):
        raise ValueError(f"path {family.path!r} cannot read this call's operands. Leave path out.")


def shipped_family(device: Device, mode: str, shape: str) -> Family:
    """Return the family that a shape class gets on a device that has not been tuned."""
    return _first_legal(_worthwhile(_shipped(device, mode, shape), device), device, mode)[0]


def _shipped(device: Device, mode: str, shape: str) -> Iterator[Choice]:
    """Yield the shipped candidates for a mode and a shape class, the best first. Some may be illegal."""
    for scope, row in shipped_rows(device):
        if shape in row.shapes and mode in row.modes:
            yield row.family, f"shipped for {scope}, shape class {shape!r}"
    if device.is_native:
        yield Thin(threads=1, sums_per_thread=run_length(device)), "shipped for any device"
    for family in FALLBACKS:
        yield family, "shipped for any device"


def _worthwhile(choices: Iterable[Choice], device: Device, set_aside: frozenset[str] = frozenset()) -> Iterator[Choice]:
    """Yield the choices that are neither set aside nor emulated."""
    for family, origin in choices:
        if family.path not in set_aside and not family.is_emulated(device):
            yield family, origin


def _first_legal(choices: Iterable[Choice], device: Device, mode: str) -> Choice:
    """Return the first choice that meets its constraints, or raise a ValueError that says why the last does not."""
    for family, origin in choices:
        if not (rule := family.violation(device, mode)):
            return family, origin
    raise ValueError(f"path {family.path!r} cannot run {public_name(mode)} on {device.name}. It requires that {rule}.")
