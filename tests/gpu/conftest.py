import pytest

import sdgemm


@pytest.fixture(autouse=True)
def cuda():
    found = [device for device in sdgemm.devices() if device.id == "cuda:0"]
    if not found:
        pytest.skip("there is no CUDA device, or the cuda extra is not installed")
    return found[0]
