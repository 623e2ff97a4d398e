"""The commands' options for reading files, and what becomes of an output that is being written."""

import os
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support.needs import posix_only
from tests.support.processes import finish, start_python


@pytest.fixture
def run(run_command):
    Path("years.csv").write_text("land,1990,2000\nx,1.5,2\ny,3,4\n")
    Path("ids.csv").write_text("id,a,b\n7,1,0\n3,0,1\n")
    Path("twice.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 1 2\n1 1 2\n1 1 3\n")
    Path("sales.csv").write_text("shop,apples,pears,plums\nnorth,10,20,30\nsouth,1,2,3\n")
    Path("prices.csv").write_text("fruit,price\nplums,100\napples,1\npears,10\n")
    Path("totals.csv").write_text("item,a,b\nx,1.5,2\ny,3,4.25\nTotal,4.5,6.25\n")
    np.save("eye.npy", np.eye(2, dtype="f4"))
    return run_command


@pytest.mark.parametrize(
    ("files", "options", "printed"),
    [
        ("years.csv eye.npy", "--header", "1.5 2.0\n3.0 4.0\n"),
        ("years.csv eye.npy", "--no-header", "1990.0 2000.0\n1.5 2.0\n3.0 4.0\n"),
        ("years.csv years.csv", "--no-header --header", "8985.0 11980.0\n8.25 11.0\n16.5 22.0\n"),
        ("eye.npy ids.csv", "--row-labels", "1.0 0.0\n0.0 1.0\n"),
        ("eye.npy ids.csv", "--no-row-labels", "7.0 1.0 0.0\n3.0 0.0 1.0\n"),
        ("eye.npy eye.npy --beta 1 --cd-in years.csv", "--no-header --no-header --header", "2.5 2.0\n3.0 5.0\n"),
        ("eye.npy twice.mtx", "--sum-duplicates", "5.0\n0.0\n"),
        ("totals.csv eye.npy", "--skip-totals", "1.5 2.0\n3.0 4.25\n"),
        ("totals.csv eye.npy", "--keep-totals", "1.5 2.0\n3.0 4.25\n4.5 6.25\n"),
        ("sales.csv prices.csv", "--pair-by label", "3210.0\n321.0\n"),
        ("sales.csv prices.csv", "--pair-by position", "1320.0\n132.0\n"),
        ("prices.csv sales.csv --trans-a --trans-b", "--pair-by label", "3210.0 321.0\n"),
    ],
)
def test_multiply_takes_the_options_that_its_refusals_name(run, files, options, printed):
    status, _, err = run(f"multiply {files}")
    assert status == 2
    assert all(option in err for option in options.split())
    assert run(f"multiply {files} {options}")[:2] == (0, printed)


@pytest.mark.parametrize("command", ["accuracy", "bench"])
def test_the_other_commands_take_them_too(run, command):
    assert "--header" in run(f"{command} years.csv ids.csv --trans-b")[2]
    err = run(f"{command} years.csv ids.csv --trans-b --header --row-labels --no-row-labels")[2]
    assert "is 2 x 2 and B (ids.csv) is 3 x 2 once transposed" in err
    assert "Name A and B" in run(f"{command} --header")[2]


@pytest.mark.parametrize("command", ["multiply", "accuracy", "bench"])
@pytest.mark.parametrize("files", ["sales.csv prices.csv", "prices.csv sales.csv --trans-a --trans-b"])
def test_every_command_refuses_labels_in_different_orders(run, command, files):
    status, out, err = run(f"{command} {files}")
    assert (status, out) == (2, "")
    assert all(words in err for words in ("the columns of sales.csv", "the rows of prices.csv", "--pair-by label"))


@pytest.mark.parametrize(
    ("labels", "status"),
    [
        ("apples pears plums", 0),
        ("V1 V2 V3", 0),
        ("apples figs plums", 0),
        ("pears figs plums", 2),
        ("x plums plums", 2),
    ],
)
def test_only_a_label_that_is_in_different_places_is_refused(run, labels, status):
    Path("b.csv").write_text(
        "".join(f"{price},{label}\n" for price, label in zip((9, 5, 7), labels.split(), strict=True))
    )
    assert run("multiply sales.csv b.csv")[0] == status


@pytest.mark.parametrize("labels", ["apples figs plums", "pears apples apples"])
def test_pairing_by_label_needs_the_same_labels_once_each(run, labels):
    Path("b.csv").write_text("".join(f"{label},0.5\n" for label in labels.split()))
    status, _, err = run("multiply sales.csv b.csv --pair-by label")
    assert (status, "needs the same labels" in err) == (2, True)


def test_a_file_with_two_columns_of_labels_pairs_with_itself(run):
    Path("trips.csv").write_text("from,to,km\nRome,Oslo,3\nOslo,Rome,4\n")
    assert run("multiply trips.csv trips.csv --trans-a")[:2] == (0, "25.0\n")


@pytest.mark.parametrize(
    "old", ["x,south,north\nnorth,2,1\nsouth,4,3\n", "x,north,south\nsouth,3,4\nnorth,1,2\n"], ids=["columns", "rows"]
)
def test_cd_in_is_paired_with_the_results_labels(run, old):
    Path("old.csv").write_text(old)
    line = "multiply sales.csv sales.csv --trans-b --beta 1 --cd-in old.csv"
    status, _, err = run(line)
    assert (status, "of old.csv disagree: 'north' is number 1 in the first and number 2" in err) == (2, True)
    assert run(f"{line} --pair-by label")[:2] == (0, "1401.0 142.0\n143.0 18.0\n")


def _save(name, value):
    """Write a 1 x 1 matrix, of integers if the value is one."""
    field = "integer" if isinstance(value, int) else "real"
    if name.endswith(".npy"):
        np.save(name, [[value]])
    elif name.endswith(".npz"):
        np.savez(name, [[value]])
    else:
        Path(name).write_text(
            f"%%MatrixMarket matrix array {field} general\n1 1\n" * name.endswith(".mtx") + f"{value}\n"
        )
    np.save("one.npy", np.ones((1, 1), "f4"))


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.csv", "x.mtx"])
@pytest.mark.parametrize("value", [0.1, 2**24 + 1, 2**62 + 2**10])
def test_only_double_product_reads_a_file_without_rounding_it(run, name, value):
    _save(name, value)
    assert run(f"multiply {name} one.npy --mode double-product") == (0, f"{float(value)}\n", "")
    rounded = (0, f"{float(np.float32(value))}\n", f"sdgemm: {name}: rounded 1 of 1 value to float32\n")
    for options in ("--mode double-product --float32", "--mode correctly-rounded", ""):
        assert run(f"multiply {name} one.npy {options}") == rounded


@pytest.mark.parametrize("name", ["x.npy", "x.csv", "x.mtx"])
@pytest.mark.parametrize("files", ["{} one.npy --mode double-product", "one.npy one.npy --beta 1 --cd-in {}"])
def test_an_integer_that_float64_would_round_is_refused(run, name, files):
    _save(name, 2**53 + 1)
    status, out, err = run(f"multiply {files.format(name)}")
    assert (status, out, f"{name} holds" in err, "float64 would round" in err) == (2, "", True, True)
    _save(name, float(2**53 + 1))
    assert run(f"multiply {files.format(name)}")[0] == 0


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i8"])
def test_cd_in_may_have_any_real_type(run, dtype):
    np.save("old.npy", np.full((2, 2), 3, dtype))
    assert run("multiply eye.npy eye.npy --beta 1 --cd-in old.npy --c c.npy") == (0, "", "")
    assert np.load("c.npy").tolist() == [[4, 3], [3, 4]]


def test_an_option_is_given_once_or_for_each_file(run):
    status, _, err = run("multiply eye.npy eye.npy --header --header --header")
    assert (status, "3 times for 2 files" in err) == (2, True)


@pytest.mark.parametrize("fails", [False, True])
def test_outputs_are_unmapped_before_they_are_renamed_or_removed(run, monkeypatch, fails):
    mapped = []

    def watch(function):
        def watched(path, *arguments, **keywords):
            if ".sdgemm-" in str(path):
                mapped.append([area.path for area in psutil.Process().memory_maps() if ".sdgemm-" in area.path])
            return function(path, *arguments, **keywords)

        return watched

    def fail(*arguments, **keywords):
        raise OSError("no product")

    monkeypatch.setattr(os, "replace", watch(os.replace))
    monkeypatch.setattr(os, "unlink", watch(os.unlink))
    if fails:
        monkeypatch.setattr("sdgemm.tools.cli.multiply.sdgemm", fail)
    status, _, err = run("multiply eye.npy eye.npy --cd cd.npy --c c.npy")
    assert (status, err) == ((2, "sdgemm: no product\n") if fails else (0, ""))
    assert mapped
    assert not any(mapped)


# The signal comes while the output is open, and again while it is being removed.
SIGNALLED = """
import os, signal, sys
from sdgemm.tools.cli import main, multiply

number = int(sys.argv.pop(1))
signal.signal(number, getattr(signal, sys.argv.pop(1)))
def signalled(function):
    return lambda *arguments, **keywords: signal.raise_signal(number) or function(*arguments, **keywords)
product = multiply.sdgemm
def start(*arguments, **keywords):
    os.unlink = signalled(os.unlink)
    signalled(product)(*arguments, **keywords)
multiply.sdgemm = start
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "inherited", "status", "left"),
    [
        ("SIGHUP", "SIG_DFL", 129, ["a.npy"]),
        ("SIGTERM", "SIG_DFL", 143, ["a.npy"]),
        ("SIGHUP", "SIG_IGN", 0, ["a.npy", "out.npy"]),  # As under nohup.
    ],
)
@posix_only
def test_a_signal_leaves_no_temporary_file(tmp_path, name, inherited, status, left):
    number = int(signal.Signals[name])
    np.save(a := tmp_path / "a.npy", np.eye(2, dtype="f4"))
    done = finish(start_python("-c", SIGNALLED, number, inherited, "multiply", a, a, "--cd", tmp_path / "out.npy"))
    assert (done.returncode, done.stderr, sorted(os.listdir(tmp_path))) == (status, "", left)
