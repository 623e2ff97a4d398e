"""`sdgemm bench` runs every suite and reports checked figures. No test here judges a time."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest

from sdgemm.tools.bench import report, sweep
from sdgemm.tools.bench import run as bench_run
from sdgemm.tools.bench.cases import SUITES, suite
from sdgemm.tools.bench.limits import Limits
from sdgemm.tools.bench.model import minilm_row
from sdgemm.tools.bench.report import table
from sdgemm.tools.bench.routine_list import routines


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(bench_run, "clblast_peers", lambda *arguments: ())  # It takes a minute to compile.
    monkeypatch.setattr(bench_run, "_CPU_REST", 0)


@pytest.fixture
def _made_up_limits(monkeypatch):
    monkeypatch.setattr(bench_run, "measure_limits", lambda device: Limits({"double-product": 1e12}, 1e12))


@pytest.fixture
def _small_suites(monkeypatch):
    """Shrink every case of every suite, and let each turn be one call."""

    def shrunk(case):
        sides = {name: min(getattr(case, name), 48) for name in ("m", "n", "k")}
        return replace(case, batch=min(case.batch, 3), **sides)

    def small_routines(*arguments):
        return [
            replace(x, case=shrunk(x.case), peer_case=x.peer_case and shrunk(x.peer_case)) for x in routines(*arguments)
        ]

    monkeypatch.setattr("sdgemm.tools.cli.bench.suite", lambda *arguments: list(map(shrunk, suite(*arguments))))
    monkeypatch.setattr("sdgemm.tools.cli.bench.routines", small_routines)
    monkeypatch.setattr(
        "sdgemm.tools.bench.model.minilm_row", lambda sentences, tokens, target: minilm_row(2, 4, target)
    )
    monkeypatch.setattr("sdgemm.tools.bench.timing._LEAST_SECONDS", 0)


# For each suite, a part of the name of one of its cases.
EXPECTED = {
    "main": "48³",
    "shapes": "3 of 16³",
    "cliffs": "Aᵀ Bᵀ",
    "rounded": "all cancelling",
    "routines": "Moments",
    "blas": "blas.trsm",
    "types": "bfloat16",
    "nearest": "20 distinct rows",
    "model": "MiniLM",
    "script": "a script of five routines",
}
_MODEL_MARKS = [pytest.mark.slow, pytest.mark.needs("torch", "transformers")]  # Importing those takes seconds.


@pytest.mark.parametrize("name", [pytest.param(x, marks=_MODEL_MARKS if x == "model" else ()) for x in SUITES])
@pytest.mark.usefixtures("_small_suites", "_made_up_limits")
def test_every_suite_runs_and_reports_each_of_its_cases(run_command, cpu, name):
    """The command compares each result with its peer's or the reference's, and fails if they differ."""
    status, out, err = run_command(f"bench --device {cpu.id} --suite {name} --rounds 1 --json")
    assert status == 0, err
    figures = json.loads(out)
    assert (figures["format_version"], figures["device"]["id"]) == (1, cpu.id)
    assert any(EXPECTED[name] in case["name"] for case in figures["cases"])
    printed = table(figures)
    for case in figures["cases"]:
        assert case["rows"][0]["name"].startswith("sdgemm")
        assert any(row["times_baseline"] == 1 for row in case["rows"][1:])
        assert all(len(row["seconds_each_round"]) == 1 for row in case["rows"])
        assert f"| {case['name']} " in printed


@pytest.mark.usefixtures("_small_suites", "_made_up_limits")
def test_several_suites_share_one_table(run_command, cpu):
    status, out, err = run_command(f"bench --device {cpu.id} --suite main --suite blas --rounds 1")
    assert status == 0, err
    assert all(part in out for part in ("| Case ", "| 48³ ", "| sdgemm float-block", "| blas.trsm", "| x baseline "))


@pytest.mark.slow
def test_bench_reports_checked_figures_beside_the_baseline(run_command, cpu):
    status, out, _ = run_command(
        f"bench --device {cpu.id} --shape 50x40x300 --mode double-product --rounds 1 --json --plot p.png"
    )
    figures = json.loads(out)
    rows = {row["name"]: row for row in figures["cases"][0]["rows"]}
    ours, baseline = rows["sdgemm double-product (packed)"], rows["convert, DGEMM, round"]
    assert (status, figures["format_version"]) == (0, 1)
    assert ours["times_baseline"] == baseline["seconds"] / ours["seconds"]
    assert max(ours["error"], rows["the same, in chunks"]["error"]) < 1e-14 < rows["SGEMM"]["error"] < 1e-5
    assert "| 50 x 40 x 300 | sdgemm double-product" in table(figures)
    assert os.path.getsize("p.png")


@pytest.mark.usefixtures("_made_up_limits")
def test_a_sweep_repeats_its_cases_for_a_seed_and_sums_them_up(monkeypatch, tmp_path, cpu):
    monkeypatch.setattr(sweep, "most_elements", lambda device: 1 << 20)
    first, again, other = (list(sweep.sweep_cases(30, seed, cpu, lambda case: 0.01)) for seed in (1, 1, 2))
    assert first == again != other
    assert {"float32"} < {case.dtype for case in first}
    assert len({case.transposes for case in first}) == 4

    figures = bench_run.run_agenda(cpu, bench_run.Agenda([], sweep=4, seed=1), 1, int)
    ratios = sorted(case["rows"][0]["times_baseline"] for case in figures["cases"])
    assert figures["sweep"]["geometric_mean"] == pytest.approx(np.prod(ratios) ** 0.25)
    assert [case["times_baseline"] for case in figures["sweep"]["worst"]] == ratios
    assert "Sweep of 4 cases, seed 1" in report.table(figures)
    report.plot(figures, tmp_path / "sweep.png")
    assert (tmp_path / "sweep.png").stat().st_size
