"""The CUDA runtime, for NVIDIA's GPUs. It needs the `cuda` extra."""

from .devices import find_devices
from .sequence import BoundLaunches as bind
from .stream import open_stream

__all__ = ["bind", "find_devices", "open_stream"]
