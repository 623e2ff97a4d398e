"""The tuner, and its file."""

import json
import os
import warnings

import pytest

from sdgemm import DeviceError, explain
from sdgemm.calls import call
from sdgemm.gemm.families import Direct, PackedCpu, Thin
from sdgemm.gemm.families.packed_cpu import register_tile
from sdgemm.gemm.planning.choose import shipped_family
from sdgemm.gemm.planning.planner import make_plan
from sdgemm.gemm.planning.tuned import load_tuning, save_tuning, tuning_file
from sdgemm.runtime import sources
from sdgemm.tools.bench.cases import Case
from sdgemm.tools.tuning import search as searching
from sdgemm.tools.tuning.trial import Outcome, Trial, Worker, clear_speedup, run_trial
from tests.support.bits import assert_matches_reference, rough
from tests.support.planted import Fault

pytestmark = pytest.mark.on_pocl

MODE = "double-product"
A = rough(40, 40)


def unusual(device):
    if device.kind == "gpu":
        return Direct(tile_rows=16, tile_columns=16, tile_k=16, stages=2, rows_per_thread=2, columns_per_thread=2)
    return PackedCpu.with_blocks(register_tile(device, MODE), 24, 48, 48, 32)


def forget():
    call.forget()
    load_tuning.cache_clear()
    make_plan.cache_clear()


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SDGEMM_CACHE_DIR", str(tmp_path))
    forget()
    yield
    forget()


def test_tuned_parameters_are_used_and_explained(device):
    save_tuning(device, {(MODE, "medium"): unusual(device)})
    plan = explain(A, A, device=device)
    assert plan.family == unusual(device)
    assert plan.origin.startswith(f"tuned, in {tuning_file(device)}")
    assert explain(A, A, device=device, mode="float-block").origin.startswith("shipped")
    assert_matches_reference(A, A, device=device)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda text: text[:50], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"block_depth": 32', '"block_depth": 33'), "damaged.*multiple of 16"),
        (lambda text: text.replace("PackedCpu", "Abacus"), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"driver": "older"}), "stale: its driver"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 2}), "stale: its format_version"),
    ],
)
def test_a_damaged_or_stale_file_is_ignored_with_a_note(cpu, change, note):
    save_tuning(cpu, {(MODE, "medium"): unusual(cpu)})
    tuning_file(cpu).write_text(change(tuning_file(cpu).read_text()))
    with pytest.warns(RuntimeWarning, match=note):
        assert explain(A, A, device=cpu).origin.startswith("shipped")


def test_a_file_from_the_first_release_is_used_whole(opencl_cpu):
    entries = [
        {"mode": MODE, "shape_class": "dot", "family": "Thin", "parameters": {"threads": 1, "sums_per_thread": 2}},
        {
            "mode": MODE,
            "shape_class": "medium",
            "family": "PackedCpu",
            "parameters": {"vector_width": 4, "tile_rows": 4, "tile_columns": 12, "strip_rows": 48}
            | {"block_rows": 1056, "block_columns": 1056, "block_depth": 384},
        },
    ]
    stored = {"format_version": 1, "device": opencl_cpu.name, "driver": opencl_cpu.driver, "kernels": "5f" * 32}
    tuning_file(opencl_cpu).parent.mkdir()
    tuning_file(opencl_cpu).write_text(json.dumps(stored | {"entries": entries}))
    for (a, b), family in [
        (
            (A, A),
            PackedCpu(
                vector_width=4,
                tile_rows=4,
                tile_columns=12,
                strip_rows=48,
                block_rows=1056,
                block_columns=1056,
                block_depth=384,
            ),
        ),
        ((A[:1], A[:, :1]), Thin(threads=1, sums_per_thread=2)),
    ]:
        assert explain(a, b, device=opencl_cpu).family == family
        assert_matches_reference(a, b, device=opencl_cpu)


def test_only_a_gain_beyond_the_noise_counts():
    assert clear_speedup([1.0, 1.1], [0.5, 0.6]) == 2
    assert clear_speedup([1.0, 1.0], [0.99, 0.99]) is None
    assert clear_speedup([1.0, 1.0], [0.5, 1.01]) is None


def test_a_candidate_with_wrong_bits_is_never_timed(opencl_cpu, monkeypatch):
    monkeypatch.setattr(
        sources, "read_kernel_file", Fault("gemm/arithmetic.cl", "return (sumM)0;", "return 1e-3;").reader()
    )
    monkeypatch.delattr("sdgemm.tools.tuning.trial.time_in_turns")
    with pytest.raises(DeviceError, match="wrong bits"):
        run_trial(
            opencl_cpu,
            Trial(MODE, Case(1, 1, 5000), Thin(threads=1, sums_per_thread=4), Thin(threads=3, sums_per_thread=1)),
        )


class WillNotCompile(Thin):
    def launches(self, job, device):
        return [x._replace(kernel=x.kernel._replace(defines=())) for x in super().launches(job, device)]


class Crashes(Thin):
    def launches(self, job, device):
        os._exit(1)


def test_the_worker_survives_candidates_that_fail(opencl_device):
    device = opencl_device
    case, worker = Case(512, 512, 512), Worker(device)
    good = shipped_family(device, MODE, "medium")
    try:
        assert "cannot compile" in worker.run(Trial(MODE, case, good, WillNotCompile(1, 1)), 120).failure
        assert "ended its process" in worker.run(Trial(MODE, case, good, Crashes(1, 1)), 120).failure
        assert worker.run(Trial(MODE, case, good, Thin(threads=1, sums_per_thread=1)), 120) == Outcome()
    finally:
        worker.close()


def test_the_search_keeps_gains_and_replaces_a_damaged_file(cpu, monkeypatch):
    outcomes, tried = [Outcome(failure="no"), Outcome(1.5)], []

    def run(worker, trial, timeout):
        tried.append(trial.candidate)
        return outcomes.pop() if outcomes else Outcome()

    monkeypatch.setattr(Worker, "run", run)
    tuning_file(cpu).parent.mkdir()
    tuning_file(cpu).write_text("{")
    findings = searching.search(cpu, [MODE], 600, lambda seconds: None)
    assert (findings.tried, findings.failures) == (findings.total, [(tried[1], "no")])
    with warnings.catch_warnings(action="error"):
        assert load_tuning(cpu) == {(MODE, "large"): tried[0]}
