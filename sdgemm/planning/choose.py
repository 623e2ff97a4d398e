"""Chooses a kernel family and its parameters."""

from collections.abc import Iterable, Iterator

from ..core.device import Device
from ..core.errors import DeviceError
from ..core.plan import Config
from ..core.problem import Problem
from .shapes import classify
from .shipped import FALLBACKS, SHIPPED
from .tuned import load_tuning, tuning_file

Choice = tuple[Config, str]  # and where it came from


def choose(problem: Problem, device: Device, path: str | Config | None, set_aside: frozenset[str]) -> Choice:
    """A legal configuration. `path` may force a family, or one configuration."""
    if (name := path.path if isinstance(path, Config) else path) in set_aside:
        raise DeviceError(f"path is {name!r}, which failed its check on {device.name}. Leave path out.")
    if isinstance(path, Config):
        return _first_legal([(path, "given")], device, problem.mode)
    shape = classify(problem, device)
    choices = list(_shipped(device, problem.mode, shape))
    if tuned := load_tuning(device).get((problem.mode, shape)):
        choices.insert(0, (tuned, f"tuned, in {tuning_file(device)}, shape class {shape!r}"))
    if path:
        return _first_legal((x for x in choices if x[0].path == path), device, problem.mode)
    return _first_legal(_worthwhile(choices, device, set_aside), device, problem.mode)


def shipped_config(device: Device, mode: str, shape: str) -> Config:
    return _first_legal(_worthwhile(_shipped(device, mode, shape), device), device, mode)[0]


def _shipped(device: Device, mode: str, shape: str) -> Iterator[Choice]:
    for scope in (device.name, device.architecture, device.vendor, device.kind):
        for row in SHIPPED.get(scope, ()):
            if shape in row.shapes and mode in row.modes:
                yield row.config, f"shipped for {scope}, shape class {shape!r}"
    for config in FALLBACKS:
        yield config, "shipped for any device"


def _worthwhile(choices: Iterable[Choice], device: Device, set_aside: frozenset[str] = frozenset()) -> Iterator[Choice]:
    for config, origin in choices:
        if config.path not in set_aside and not config.is_twin(device):
            yield config, origin


def _first_legal(choices: Iterable[Choice], device: Device, mode: str) -> Choice:
    for config, origin in choices:
        if not (rule := config.violation(device, mode)):
            return config, origin
    raise ValueError(f"path {config.path!r} cannot run {mode} on {device.name}. It requires that {rule}.")
