"""`sdgemm accuracy` reports what is so, and fails when a bound breaks."""

import json
import math
import re
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sdgemm import matmul, reference
from sdgemm.core.arithmetic import MODES
from sdgemm.tools import cli
from sdgemm.tools.report import cases, methods, sample, survey
from tests.support.bits import rough
from tests.support.processes import finish, start_python


@pytest.fixture
def run(cpu, tmp_path, monkeypatch, capsys, request):
    """Runs the command in an empty folder, on arrays saved as its files. Gives its status, stdout and stderr.

    matplotlib cannot be imported, unless the test is marked as needing it.
    """
    if not request.node.get_closest_marker("needs"):
        for module in ("matplotlib", "matplotlib.figure"):
            monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(survey, "_IDLE_SECONDS", 0)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def command(*arguments):
        words = list(arguments)
        for index, name in enumerate(("a.npy", "b.npy")[: len(words)]):
            if isinstance(words[index], np.ndarray):
                np.save(name, words[index])
                words[index] = name
        monkeypatch.setattr(sys, "argv", ["sdgemm", "accuracy", "--device", cpu.id, *words])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return command


def _report(out="accuracy_reports"):
    (folder,) = Path(out).iterdir()
    return folder, json.loads((folder / "report.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)


def _floats(rows):
    return np.array(rows, np.float32)


def _page_and_plots(folder):
    """Return the page and the folder's plots, after checking that the page links to just those."""
    page, plots = (folder / "README.md").read_text(encoding="utf-8"), sorted(folder.glob("*.png"))
    assert sorted(re.findall(r"!\[.*\]\((.*)\)", page)) == [plot.name for plot in plots]
    return page, plots


@pytest.fixture
def few_cases(monkeypatch):
    monkeypatch.setattr(cases, "DEPTHS", (1, 64, 5000))
    monkeypatch.setattr(cases, "CONDITIONS", (1, 10**8, 10**30))
    monkeypatch.setattr(cases, "TIMED_SIDE", 16)


def test_the_built_in_report_has_its_page_and_data(run, few_cases):
    status, out, _ = run("--out", "there", "--seed", "3")
    folder, data = _report("there")
    page, _ = _page_and_plots(folder)
    assert (status, data["format_version"], data["seed"], data["broken_bounds"]) == (0, 2, 3, 0)
    assert "comes out 0 and not 11881; double-product gives 11881" in out
    assert "double-product is the most accurate mode" in page.partition("|")[0]
    assert data["result_digest"] in page


_OVERFLOWING = _floats([[3e38, 3e38]] * 3), _floats([[3e38] * 3, [-1e38] * 3])


@pytest.mark.needs("matplotlib")
@pytest.mark.parametrize(
    "files",
    [(), (rough(3, 4), rough(4, 3)), (_floats([[1]]), _floats([[1]])), _OVERFLOWING],
    ids=["built-in", "own", "all exact", "overflowing"],
)
def test_with_matplotlib_the_page_shows_its_plots(run, few_cases, files):
    status, _, error = run(*files)
    page, plots = _page_and_plots(_report()[0])
    assert (status, len(plots)) == (0, 1 if files else 3)
    assert "error-against-time.png" in page
    assert all(plot.read_bytes().startswith(b"\x89PNG") for plot in plots)
    assert "matplotlib" not in error + page


@pytest.mark.parametrize(("files", "tables"), [((), 8), ((rough(3, 4), rough(4, 3)), 2)], ids=["built-in", "own"])
def test_without_matplotlib_the_tables_are_written_and_old_plots_go(run, few_cases, files, tables):
    run(*files)
    folder, _ = _report()
    for name in ("error-against-k", "error-against-condition", "error-against-time", "speed-against-error"):
        (folder / f"{name}.png").touch()
    (folder / "notes.txt").touch()
    status, _, error = run(*files)
    assert (status, error.count('pip install "sdgemm[plots]"')) == (0, 1)
    assert {file.name for file in folder.iterdir()} == {"README.md", "report.json", "notes.txt"}
    assert _page_and_plots(folder)[0].count("\n| Method |") == tables


def test_the_command_runs_where_matplotlib_and_pyopencl_cannot_be_imported(tmp_path):
    np.save(file := tmp_path / "a.npy", rough(3, 3))
    script = (
        "import sys; sys.modules.update(matplotlib=None, pyopencl=None); from sdgemm.tools.report import survey; "
        "survey._IDLE_SECONDS = 0; from sdgemm.tools.cli import main; main()"
    )
    done = finish(start_python("-c", script, "accuracy", file, file, "--device", "cpu", "--out", tmp_path / "out"))
    assert (done.returncode, done.stderr.count("sdgemm[plots]")) == (0, 1), done.stderr
    assert _page_and_plots(_report(tmp_path / "out")[0])[1] == []


def test_the_record_says_that_pyopencl_is_not_installed(run, monkeypatch):
    def version(package):
        if package == "pyopencl":
            raise metadata.PackageNotFoundError(package)
        return "1.2"

    monkeypatch.setattr(metadata, "version", version)
    run(rough(3, 4), rough(4, 3))
    environment = _report()[1]["environment"]
    assert (environment["pyopencl"], environment["mpmath"]) == ("not installed", "1.2")


def test_a_setting_that_may_slow_numpy_is_recorded_and_warned_of(run, monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    assert "OPENBLAS_CORETYPE is set" in run(rough(3, 4), rough(4, 3))[2]
    assert "OPENBLAS_CORETYPE=Haswell" in _report()[1]["environment"]["numpy's BLAS"]


def test_times_are_of_warm_calls_with_numpys_threads_idle_and_outlast_a_slow_spell(cpu, monkeypatch):
    now, numpy_spins_until, last = 0.0, -math.inf, None

    def sleep(seconds):
        nonlocal now
        now += seconds

    def multiply(method, case):
        nonlocal numpy_spins_until, last
        assert not method.mode or now > numpy_spins_until
        sleep(0.02 if method != last or now < 2 else 0.01)  # A cold call is slow, and so are the first two seconds.
        last = method
        if not method.mode:
            numpy_spins_until = now + 0.1

    monkeypatch.setattr(survey, "time", SimpleNamespace(sleep=sleep, perf_counter=lambda: now))
    monkeypatch.setattr(survey, "_multiply", multiply)
    contenders = methods.methods(cpu)
    assert survey._best_times(contenders, None) == {method.name: pytest.approx(0.01) for method in contenders}


def test_the_digest_is_of_our_bits_and_of_nothing_else(cpu, monkeypatch):
    def digests(seed=0):
        result = survey.run_survey(cases.built_in_cases(seed)[2:3], cpu, seed)
        return result.input_digest, result.result_digest

    inputs, results = digests()
    assert not {inputs, results} & set(digests(seed=1))
    monkeypatch.setattr(methods, "_convert_then_dgemm", lambda a, b: np.float64(a @ b))
    monkeypatch.setattr(methods, "matmul", lambda a, b, dtype, mode, device: _reference(a, b, dtype, mode))
    assert digests() == (inputs, results)
    monkeypatch.setattr(methods, "matmul", lambda a, b, dtype, mode, device: _reference(a, b, dtype, MODES[0]))
    assert digests()[0] == inputs
    assert digests()[1] != results


def _reference(a, b, dtype, mode):
    return reference.sdgemm(a, b, mode=mode)[dtype is np.float32]


def test_the_measures_of_a_known_error(run):
    # The product is 1 + 2^-11 + 2^-24, which float rounds down by half an ulp.
    run(_floats([[1 + 2**-12]]), _floats([[1 + 2**-12]]))
    measures = _report()[1]["cases"][0]["methods"]
    names = ("float-product CD", "float-product C", "double-product CD")
    assert [measures[name]["worst_ulps"] for name in names] == [2**28, 0.5, 0]
    assert [measures[name]["correctly_rounded"] for name in names] == [0, 1, 1]
    assert measures[names[0]]["worst_scaled_error"] == pytest.approx(2**-24 / (1 + 2**-12) ** 2, rel=1e-9, abs=0)
    assert measures[names[0]]["worst_ratio_to_bound"] == pytest.approx(1 / (1 + 2**-12) ** 2)


@pytest.mark.parametrize("factor", [1 + 2.0**-40, np.nan])
def test_a_broken_bound_is_reported_and_exits_1(run, monkeypatch, factor):
    monkeypatch.setattr(methods, "matmul", lambda *arrays, **options: matmul(*arrays, **options) * factor)
    status, out, _ = run(abs(rough(3, 9)), abs(rough(9, 3)))
    assert status == 1
    assert "break their proved bound" in out
    assert _report()[1]["cases"][0]["methods"]["double-product CD"]["broken_bounds"] == 9


@pytest.fixture
def fixed_times(monkeypatch):
    seconds = {"float-block": 1.0, "double-product": 2.0}
    monkeypatch.setattr(survey, "_best_times", lambda ways, case: {x.name: seconds.get(x.mode, 3.0) for x in ways})


@pytest.mark.parametrize(("digits", "expected"), [("4", "float-block"), ("12", "double-product"), ("40", None)])
def test_the_fastest_mode_with_enough_digits_is_named(run, fixed_times, digits, expected):
    status, out, _ = run(abs(rough(3, 50)), abs(rough(50, 3)), "--digits", digits)
    assert (status, _report()[1]["fastest_mode"]) == (0, expected)
    assert out.startswith(f"{expected} is the fastest mode" if expected else "No mode gives")


@pytest.mark.parametrize("suffix", ["npy", "csv"])
def test_digits_that_rounding_the_inputs_took_away_are_not_counted(run, fixed_times, suffix):
    # float32 rounds the first value to 1, so every mode gives exactly 2.
    np.save("x.npy", x := np.array([[1 + 2**-27, 1]]))
    np.savetxt("x.csv", x)
    status, out, _ = run(f"x.{suffix}", np.ones((2, 1), np.float32), "--digits", "12")
    folder, data = _report()
    (case,), lost = data["cases"], pytest.approx(2**-27 / (2 + 2**-27), rel=1e-12, abs=0)
    assert (status, data["fastest_mode"], data["broken_bounds"]) == (0, None, 0)
    assert (data["question"]["rounded_in_a"], data["question"]["rounded_in_b"]) == (1, 0)
    assert (case["rounding"]["worst_relative_error"], case["rounding"]["worst_relative_error_in_float64"]) == (lost, 0)
    for measures in case["methods"].values():
        assert (measures["worst_relative_error"], measures["worst_ulps"]) == (lost, 0)
        assert measures["worst_relative_bound"] >= measures["worst_relative_error"]
    assert "8.4 with correctly-rounded" in out
    assert "That alone leaves 8.4 digits" in (folder / "README.md").read_text(encoding="utf-8")


def test_a_float64_file_that_float32_holds_loses_nothing(run):
    out = run(rough(3, 4).astype(np.float64), rough(4, 3))[1]
    assert _report()[1]["cases"][0]["rounding"] is None
    assert "rounded to float32" not in out


def test_the_sample_finds_the_element_that_rounding_ruins(run, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_CHECKED", 8)
    a = abs(rough(200, 2)).astype(np.float64)
    a[77] = 1e-60
    assert "leaves 0.0 digits right at worst" in run(a, abs(rough(2, 1)))[1]


def test_a_faster_mode_that_overflows_is_not_named(run, fixed_times):
    assert "double-product is the fastest mode" in run(*_OVERFLOWING)[1]


@pytest.mark.parametrize(
    ("a", "b", "said"),
    [
        (_floats([[1, np.nan], [np.inf, 2], [3, 4]]), rough(2, 3), "so 6 were left out"),
        (np.zeros((3, 4), np.int8), rough(4, 3), "9 of the result's 9 elements"),
        (_floats([[1e30, 1, -1e30, -1]]), np.ones(4, np.float32), "cancel to exactly 0"),
        (*_OVERFLOWING, "0.0 with float-block and all with correctly-rounded"),
        (rough(2, 1, 3, 4), rough(5, 4, 3), "90 of the result's 90 elements"),
    ],
    ids=["not finite", "zeros", "cancelling", "overflowing", "batches"],
)
def test_awkward_matrices_get_a_report(run, a, b, said):
    status, out, _ = run(a, b)
    assert (status, _report()[1]["broken_bounds"]) == (0, 0)
    assert said in out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((rough(0, 3), rough(3, 2)), "no sum to check"),
        ((rough(2, 0), rough(0, 2)), "no sum to check"),
        ((rough(3, 3) * np.nan, rough(3, 3)), "NaN or Inf"),
        ((rough(2, 3, 3), rough(4, 3, 3)), "do not broadcast"),
        ((rough(3, 3),), "B is missing"),
        (("--digits", "5"), "Name the files"),
        ((rough(3, 3), rough(3, 3), "--digits", "nan"), "positive number"),
        ((rough(3, 3), rough(3, 3), "--out", "a.npy/reports"), "not a folder"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_report(run, arguments, said):
    status, out, error = run(*arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert said in error
    assert not Path("accuracy_reports").exists()


def test_a_full_disk_leaves_the_old_report_whole(run, monkeypatch):
    run(rough(3, 4), rough(4, 3))
    folder, _ = _report()
    before, write = {file: file.read_bytes() for file in folder.iterdir()}, Path.write_bytes

    def fail_on_the_page(path, content):
        if path.name == "README.md":
            raise OSError("No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fail_on_the_page)
    assert run(rough(3, 5), rough(5, 3))[0] == 2
    assert {file: file.read_bytes() for file in _report()[0].iterdir()} == before


def test_the_sample_skips_zeros_and_finds_the_element_that_cancels(cpu, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_CHECKED", 8)
    a, b = abs(rough(16, 2)), abs(rough(2, 16))
    a[:8], a[11], b[:, 5] = 0, (1, -1), 3
    case, _ = sample.sample_case(a, b, 0, cpu)
    assert len(set(case.sample)) == 8
    assert case.sample.min() >= 8 * 16
    assert 11 * 16 + 5 in case.sample


def test_a_large_product_is_cut_to_its_own_rows_and_columns(cpu, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_SIDE", 3)
    monkeypatch.setattr(sample, "_MOST_RESULTS", 18)
    a, b = rough(4, 1, 9, 5), rough(3, 5, 7)
    case, _ = sample.sample_case(a, b, 0, cpu)
    assert (case.a.shape, case.b.shape) == ((2, 3, 5), (2, 5, 3))
    assert np.isin(reference.sdgemm(case.a, case.b)[0], reference.sdgemm(a, b)[0]).all()
