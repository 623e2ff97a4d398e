"""temp_buffer_size covers every plan that such a call can run, on devices that need not be present."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdgemm.buffers import call as buffer_call
from sdgemm.buffers.arrays import stored_layout
from sdgemm.buffers.routine import RawProduct
from sdgemm.calls.options import Options, ScalarFacts
from sdgemm.calls.plan import Site
from sdgemm.calls.recorder import Recorder
from sdgemm.calls.views import View
from sdgemm.core.arithmetic import MODES
from sdgemm.core.layout import Layout
from sdgemm.gemm.planning.first_use import current_plan
from tests.support.devices import DESCRIBED

sizes = st.sampled_from([1, 1, 2, 3, 16, 17, 33, 65, 200, 1024, 5000])


@pytest.fixture(autouse=True)
def _no_trial_on_the_device(monkeypatch):
    monkeypatch.setattr(buffer_call, "trusted_plan", current_plan)


@settings(max_examples=300)
@given(st.sampled_from([x for x in DESCRIBED if not x.is_native]), st.sampled_from(MODES), st.data())
def test_the_plan_fits_whatever_the_strides(device, mode, data):
    members, m, n = (data.draw(sizes) for _ in range(3))
    k = data.draw(sizes | st.sampled_from([0, 4097, 70_000]))
    a_by_rows, b_by_rows, by_rows, listed, reads_cd = (data.draw(st.booleans()) for _ in range(5))
    listed, reads_operands = listed and members > 1, k > 0 and data.draw(st.integers(0, 9)) > 0
    forms = {"a": ((m, k), a_by_rows), "b": ((k, n), b_by_rows), "cd": ((m, n), by_rows), "c": ((m, n), by_rows)}
    size = buffer_call._workspace_bytes.__wrapped__(device, mode, members, *forms.values())

    layouts = {}
    results = data.draw(st.sampled_from([("cd",), ("cd", "c"), *[("c",)] * (not reads_cd)]))
    for name in (*("a", "b") * reads_operands, *results):
        shape, rows = forms[name]
        ld = shape[rows] + data.draw(st.sampled_from([0, 0, 3]))
        dense = ld * shape[not rows]
        # Shared, packed, padded, or stacked within the columns of one tall matrix.
        stacked = (shape[0], ld * members) if not rows else (dense, ld)
        stride, ld = data.draw(
            st.sampled_from([*[(0, ld)] * 2 * (name in "ab"), (dense, ld), (dense + 5, ld), stacked])
        )
        dtype = "float64" if name == "cd" else "float32"
        layouts[name] = stored_layout(dtype, (1 if listed else members, *shape), rows, ld, stride)[0]
    if listed:
        layouts["table"] = Layout("float64", (members,), (buffer_call._ENTRY.itemsize,))

    views = {name: View(layout, slot) for slot, (name, layout) in enumerate(layouts.items(), 1)}
    scalars = ScalarFacts(not reads_operands, False), ScalarFacts(not reads_cd, False)
    RawProduct(members, m, n, k).record(recorder := Recorder(views, Options(mode=mode), scalars, pytest.fail))
    (operation,) = recorder.work
    plan = operation.plan(Site(device, False, max(1, size)), is_dry_run=True)
    assert recorder.temporary_bytes + plan.footprint.workspace <= size
