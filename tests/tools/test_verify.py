"""`sdgemm verify` holds a device to the digests of sdgemm.reference, and reports whatever differs."""

import json

import numpy as np
import pytest

import sdgemm
from sdgemm.core.arithmetic import MODES
from sdgemm.tools.verify.cases import known_cases
from sdgemm.tools.verify.check import DIGESTS, digest
from tests.support.verify_digests import reference_digest


def test_the_shipped_digests_are_those_of_the_reference():
    expected = [(case.name, reference_digest(case)) for case in known_cases()]
    assert list(json.loads(DIGESTS.read_text(encoding="utf-8")).items()) == expected


def test_every_routine_has_a_case():
    names = {*sdgemm.__all__, "sum", *(f"{x}.{y}" for x in ("blas", "linalg") for y in getattr(sdgemm, x).__all__)}
    not_routines = {"DeviceError", "Neighbours", "Result", "devices", "explain"}
    not_routines |= {"linalg.EighResult", "linalg.LeastSquares"}
    assert {case.routine for case in known_cases()} == names - not_routines


def test_the_cases_tell_the_modes_apart():
    digests = json.loads(DIGESTS.read_text(encoding="utf-8"))
    for variant in ("", ", long sums", ", extreme values", ", as if large"):
        assert len({digests[f"sdgemm, {mode}{variant}"] for mode in MODES}) == len(MODES)


def test_a_digest_sees_all_but_the_bits_of_a_nan():
    assert digest([np.array([np.nan, 1])]) == digest([np.array([-np.nan, 1])])
    different = [0.0], [-0.0], [5e-324], [np.nan], [[0.0]], np.float32([0]), [0j], [complex(0, -0.0)]
    assert len({digest([x]) for x in different}) == len(different)


def test_a_device_has_the_releases_bits(run_command, device):
    status, out, err = run_command(f"verify --device {device.id}")
    heading, line = out.splitlines()
    assert (status, err) == (0, "")
    assert heading.startswith(f"sdgemm {sdgemm.__version__}, numpy {np.__version__}, Python ")
    assert line.startswith(device.id)
    assert line.endswith(f"all {len(known_cases())} cases have the right bits")


def test_each_device_gets_a_line_and_a_wrong_bit_or_an_error_fails(run_command, monkeypatch, cpu):
    def failing(*arguments, **keywords):
        raise sdgemm.DeviceError("It\nbroke.")

    right = sdgemm.sqdist
    monkeypatch.delenv("SDGEMM_DEVICE", raising=False)
    monkeypatch.setattr("sdgemm.tools.cli.verify.devices", lambda: [cpu, cpu])
    monkeypatch.setattr(sdgemm, "sqdist", lambda *arguments, device: np.nextafter(right(*arguments, device=device), 9))
    monkeypatch.setattr(sdgemm, "corr", failing)
    status, out, _ = run_command("verify")
    assert status == 1
    assert out.count(f"2 of {len(known_cases())} cases FAILED") == 2
    assert "  corr, pairwise: DeviceError: It broke.\n  sqdist: its digest is " in out
    assert "Please report this" in out


def test_an_engine_that_will_not_load_fails_even_if_another_device_passes(run_command, monkeypatch):
    monkeypatch.setattr("sdgemm.tools.cli.verify.why_absent", "It cannot be loaded.")
    status, out, _ = run_command("verify --device cpu")
    assert status == 1
    assert "FAILED: It cannot be loaded." in out


@pytest.mark.parametrize(("device_name", "cause"), [("nonsense", "Pass 'cpu'"), ("opencl:99", "opencl:99")])
def test_an_unknown_device_is_a_mistake_and_not_a_failed_check(run_command, device_name, cause):
    status, out, err = run_command(f"verify --device {device_name}")
    assert (status, out) == (2, "")
    assert cause in err
