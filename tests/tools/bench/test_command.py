"""`sdgemm bench` runs every suite and reports checked figures. No test here judges a time."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest

import sdgemm
from sdgemm.tools.bench import run as bench_run
from sdgemm.tools.bench import sweep, swept
from sdgemm.tools.bench.cases import SUITES, suite
from sdgemm.tools.bench.inputs import KINDS_OF_DATA
from sdgemm.tools.bench.limits import Limits
from sdgemm.tools.bench.model import minilm_row, resnet_row
from sdgemm.tools.bench.report import table
from sdgemm.tools.bench.routine_list import routines
from sdgemm.tools.bench.swept import ROUTINES


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(bench_run, "clblast_peers", lambda *arguments: ())  # It takes a minute to compile.
    monkeypatch.setattr(bench_run, "rival_peers", lambda *arguments: ())  # It imports torch.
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
    monkeypatch.setattr("sdgemm.tools.bench.model.resnet_row", lambda images, side, target: resnet_row(1, 32, target))
    monkeypatch.setattr("sdgemm.tools.bench.timing._LEAST_SECONDS", 0)


# For each suite, a part of the name of one of its cases.
EXPECTED = {
    "linalg": "eigh",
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


def test_a_seed_fixes_each_routines_cases_whatever_else_is_drawn(cpu):
    def names(count, seed, routines):
        return [drawn.name for drawn in sweep.sweep_cases(count, seed, cpu, routines)]

    assert names(10, 1, ["cov", "complex"])[1::2] == names(5, 1, ["complex"]) != names(5, 2, ["complex"])
    products = list(sweep.sweep_cases(100, 1, cpu, ["double-product"]))
    assert {"float32"} < {x.trial.case.dtype for x in products}
    assert len({x.trial.case.transposes for x in products}) == 4
    assert {x.data for x in products} == {None, *KINDS_OF_DATA}


@pytest.fixture
def _small_sweep(monkeypatch, _made_up_limits):
    monkeypatch.setattr(sweep, "most_elements", lambda device: 1 << 16)
    monkeypatch.setattr(sweep, "PEER_SECONDS", (0, 1))
    monkeypatch.setattr("sdgemm.tools.bench.timing._LEAST_SECONDS", 0)
    monkeypatch.setattr("sdgemm.tools.bench.timing.time.sleep", lambda seconds: None)


@pytest.mark.parametrize(
    "routine", [pytest.param(x, marks=pytest.mark.needs(y.needs or "numpy")) for x, y in ROUTINES.items()]
)
@pytest.mark.usefixtures("_small_sweep")
def test_a_sweep_checks_each_routine_and_sums_it_up(run_command, cpu, routine):
    status, out, err = run_command(f"bench --device {cpu.id} --sweep 25 --seed 1 --routine {routine} --rounds 1 --json")
    assert status == 0, err
    figures = json.loads(out)
    ratios, own = (
        [case["rows"][0]["times_baseline"] for case in figures["cases"]],
        figures["sweep"]["routines"][routine],
    )
    assert own["geometric_mean"] == pytest.approx(np.exp(np.log(ratios).mean()))
    assert (own["count"], own["worst"]["ratio"]) == (25, min(ratios))
    if routine in ("cholesky", "solve"):  # Other kinds of data would make their matrices indefinite or singular.
        assert own["worst_data"] is None
    else:
        assert own["worst_data"]["name"].endswith(tuple(KINDS_OF_DATA))


@pytest.mark.usefixtures("_small_sweep")
def test_a_sweep_of_all_routines_has_a_table_and_a_plot(run_command, cpu):
    status, out, err = run_command(f"bench --device {cpu.id} --sweep {len(ROUTINES)} --seed 1 --rounds 1 --plot p.png")
    assert status == 0, err
    assert f"Sweep of {len(ROUTINES)} cases, seed 1" in out
    assert all(f"\n| {routine} " in out for routine in sweep.available_routines(cpu))
    assert os.path.getsize("p.png")


@pytest.mark.usefixtures("_small_sweep")
def test_a_sweep_refuses_to_time_a_wrong_result(run_command, cpu, monkeypatch):
    monkeypatch.setattr(swept, "gram", lambda *arrays, **keywords: sdgemm.gram(*arrays, **keywords) * (1 + 1e-6))
    status, _, err = run_command(f"bench --device {cpu.id} --sweep 3 --seed 1 --routine gram --rounds 1")
    assert status != 0
    assert "Please report this" in err
