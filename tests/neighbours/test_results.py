"""What a search returns can be handed to other libraries, and stored."""

import numpy as np
import pytest

import sdgemm
from tests.support.processes import run_script


@pytest.mark.on_pocl
def test_a_cosine_distance_lies_between_0_and_2(device):
    x = np.random.default_rng(0).standard_normal((300, 5), np.float32)
    base = np.vstack([x * np.float32(factor) for factor in (3, 0.7, -3, -0.7)])
    distances, indices = sdgemm.nearest(x, base, len(base), metric="cosine", device=device)
    assert (distances.min(), distances.max()) == (0, 2)
    assert (np.diff(indices)[np.diff(distances) == 0] > 0).all()


@pytest.mark.parametrize(("module", "name"), [("nearest", "Neighbours"), ("product", "Result")])
def test_a_result_that_version_0_1_pickled_opens_in_a_new_process(module, name):
    stored = b"\x80\x02csdgemm.api.%s\n%s\nq\x00K\x01K\x02\x86q\x01\x81q\x02." % (module.encode(), name.encode())
    script = f"import pickle; x = pickle.loads({stored!r}); print(type(x).__module__, type(x).__name__, *x)"
    assert run_script(script) == f"sdgemm {name} 1 2"
