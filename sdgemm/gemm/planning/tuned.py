"""Saves and loads the parameters that `sdgemm tune` found. Each device has a JSON file in the user's cache folder."""

import json
import re
import warnings
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from ...core.device import Device
from ...runtime.cache import cache_folder, write_atomically
from ..families import FAMILIES
from ..families.family import Family

FORMAT_VERSION = 1

Tuning = dict[tuple[str, str], Family]  # the tuned family for each mode and shape class


def tuning_file(device: Device) -> Path:
    name = re.sub(r"[^a-z0-9]+", "-", f"{device.runtime} {device.name} {device.compute_units}".lower())
    return cache_folder() / "tuning" / f"{name}.json"


def _key(device: Device) -> dict[str, object]:
    """Return the entries that a tuning file must match, or else be stale.

    The release is not among them. Parameters that a later release cannot take fail their constraints instead.
    """
    return {"format_version": FORMAT_VERSION, "device": device.name, "driver": device.driver}


def save_tuning(device: Device, tuning: Tuning) -> None:
    entries = [
        {"mode": mode, "shape_class": shape, "family": type(family).__name__, "parameters": asdict(family)}
        for (mode, shape), family in sorted(tuning.items())
    ]
    write_atomically(tuning_file(device), json.dumps(_key(device) | {"entries": entries}, indent=1).encode())
    load_tuning.cache_clear()


@cache
def load_tuning(device: Device) -> Tuning:
    """Return the device's tuning. It is empty if there is no file, and with a warning if that is stale or damaged."""
    path = tuning_file(device)
    try:
        stored = json.loads(path.read_bytes())
        if stale := [name for name, value in _key(device).items() if stored[name] != value]:
            fault = f"is stale: its {stale[0]} entry differs from this installation's"
        else:
            return {(entry["mode"], entry["shape_class"]): _family(entry, device) for entry in stored["entries"]}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        fault = f"is damaged ({type(error).__name__}: {error})"
    message = f"The tuning file {path} {fault}. The shipped parameters are used. Run `sdgemm tune`, or delete it."
    warnings.warn(message, RuntimeWarning, stacklevel=2)
    return {}


def _family(entry: dict[str, Any], device: Device) -> Family:
    """Return the family that an entry of the file describes, or raise a ValueError if it is illegal on the device."""
    family = {kind.__name__: kind for kind in FAMILIES}[entry["family"]](**entry["parameters"])
    if rule := family.violation(device, entry["mode"]):
        raise ValueError(f"a configuration breaks the rule that {rule}")
    return family
