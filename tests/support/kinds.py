"""Ways to hold a test's arrays, so that one test covers host arrays, staged ones and device arrays."""

from dataclasses import replace

import numpy as np
import pyopencl.array

from tests.support.devices import queue_on
from tests.support.needs import need


class Host:
    def __init__(self, device, **options):
        self.options = {"device": device, **options}

    def put(self, array):
        return array.copy("K")

    def get(self, array):
        assert isinstance(array, np.ndarray)
        return array


class OnDevice:
    def __init__(self, device):
        self.options = {}
        if device.is_native:
            torch = need("torch")
            self.put, self.get = lambda array: torch.from_numpy(array.copy("K")), lambda array: array.numpy()
        elif device.id.startswith("cuda"):
            torch = need("torch")
            self.put = lambda array: torch.from_numpy(array).cuda()
            self.get = lambda array: array.cpu().numpy()
        else:
            self.put = lambda array: pyopencl.array.to_device(queue_on(device), array)
            self.get = lambda array: array.get()


KINDS = {
    "host": Host,
    "in-blocks": lambda device: Host(replace(device, shares_host_memory=False), memory_limit=700_000),
    "on-device": OnDevice,
}
