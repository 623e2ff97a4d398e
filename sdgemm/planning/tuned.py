from ..core.device import Device
from ..core.plan import Config


def tuned_config(device: Device, mode: str, shape: str) -> tuple[Config, str] | None:
    return None
