"""Chooses a kernel family and its parameters."""

from collections.abc import Iterator

from ..core.device import Device
from ..core.errors import DeviceError
from ..core.plan import Config
from ..core.problem import Problem
from ..paths.tensor import Tensor, uses_twin
from .shapes import classify
from .shipped import FALLBACKS, SHIPPED
from .tuned import tuned_config


def choose(
    problem: Problem, device: Device, path: str | Config | None, set_aside: frozenset[str]
) -> tuple[Config, str]:
    """A legal configuration, and where it came from. `path` may force a family, or one configuration."""
    if isinstance(path, str) and path in set_aside:
        raise DeviceError(f"path is {path!r}, which failed its check on {device.name}. Leave path out.")
    candidates = [(path, "given")] if isinstance(path, Config) else _candidates(problem, device)
    refusal = None
    for config, origin in candidates:
        if isinstance(path, str) and config.path != path:
            continue
        if path is None and (config.path in set_aside or (isinstance(config, Tensor) and uses_twin(device))):
            continue
        refusal = config.violation(device, problem.mode)
        if not refusal:
            return config, origin
    raise ValueError(f"path {path!r} cannot run {problem.mode} on {device.name}. It needs that {refusal}.")


def default_candidates(device: Device, mode: str, shape: str) -> Iterator[tuple[Config, str]]:
    for scope in (device.name, device.architecture, device.vendor, device.kind):
        for row in SHIPPED.get(scope, ()):
            if shape in row.shapes and mode in row.modes:
                yield row.config, f"shipped for {scope}, shape class {shape!r}"
    for config in FALLBACKS:
        yield config, "shipped for any device"


def _candidates(problem: Problem, device: Device) -> Iterator[tuple[Config, str]]:
    shape = classify(problem, device)
    if tuned := tuned_config(device, problem.mode, shape):
        yield tuned
    yield from default_candidates(device, problem.mode, shape)
