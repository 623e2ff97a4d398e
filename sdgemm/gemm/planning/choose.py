"""Chooses a kernel family and its parameters."""

from collections.abc import Iterable, Iterator

from ...core.arithmetic import public_name
from ...core.device import Device
from ...core.errors import DeviceError
from ..families import Thin
from ..families.family import Family
from ..families.packed_cpu import run_length
from ..problem import Problem
from .shapes import classify
from .shipped import FALLBACKS, shipped_rows
from .tuned import load_tuning, tuning_file

Choice = tuple[Family, str]  # and where it came from


def choose(problem: Problem, device: Device, path: str | Family | None, set_aside: frozenset[str]) -> Choice:
    """A family with legal parameters. `path` may force a family by its name, or its parameters too."""
    if (name := path.path if isinstance(path, Family) else path) in set_aside:
        raise DeviceError(f"path is {name!r}, which failed its check on {device.name}. Leave path out.")
    if isinstance(path, Family):
        _check_operands(path, problem)
        return _first_legal([(path, "given")], device, problem.mode)
    shape = classify(problem, device)
    choices = list(_shipped(device, problem.mode, shape))
    if tuned := load_tuning(device).get((problem.mode, shape)):
        choices.insert(0, (tuned, f"tuned, in {tuning_file(device)}, shape class {shape!r}"))
    if path:
        family, origin = _first_legal((x for x in choices if x[0].path == path), device, problem.mode)
        _check_operands(family, problem)
        return family, origin
    repaying = (x for x in choices if x[0].takes(problem) and x[0].repays(problem))
    return _first_legal(_worthwhile(repaying, device, set_aside), device, problem.mode)


def _check_operands(family: Family, problem: Problem) -> None:
    if not family.takes(problem):
        raise ValueError(f"path {family.path!r} cannot read this call's operands. Leave path out.")


def shipped_family(device: Device, mode: str, shape: str) -> Family:
    return _first_legal(_worthwhile(_shipped(device, mode, shape), device), device, mode)[0]


def _shipped(device: Device, mode: str, shape: str) -> Iterator[Choice]:
    for scope, row in shipped_rows(device):
        if shape in row.shapes and mode in row.modes:
            yield row.family, f"shipped for {scope}, shape class {shape!r}"
    if device.is_native:
        yield Thin(1, run_length(device)), "shipped for any device"
    for family in FALLBACKS:
        yield family, "shipped for any device"


def _worthwhile(choices: Iterable[Choice], device: Device, set_aside: frozenset[str] = frozenset()) -> Iterator[Choice]:
    for family, origin in choices:
        if family.path not in set_aside and not family.is_emulated(device):
            yield family, origin


def _first_legal(choices: Iterable[Choice], device: Device, mode: str) -> Choice:
    for family, origin in choices:
        if not (rule := family.violation(device, mode)):
            return family, origin
    raise ValueError(f"path {family.path!r} cannot run {public_name(mode)} on {device.name}. It requires that {rule}.")
