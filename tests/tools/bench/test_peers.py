"""The benchmark's optional peers compute what their names say, and are left out where they cannot run."""

import ctypes
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from sdgemm import sdgemm
from sdgemm.tools.bench import float_product_peers as loops
from sdgemm.tools.bench import rivals
from sdgemm.tools.bench.cases import parse_case
from sdgemm.tools.bench.checking import Sample
from sdgemm.tools.bench.places import Host, random_pool

CASES = [
    parse_case("1x1x1"),
    parse_case("1x37x50"),
    parse_case("37x1x50"),
    parse_case("19x21x1"),
    parse_case("33x47x4096"),
    replace(parse_case("35x18x301"), transposes="tt"),
    replace(parse_case("1x1x301"), transposes="tn"),
]
BATCH = parse_case("3x67x45x250")  # Two threads divide its rows in the middle of a matrix.


def _name(case):
    return f"{case.batch}x{case.m}x{case.n}x{case.k}-{case.transposes}"


def _host(case, device):
    return Host(random_pool([case]), device)


def _assert_float_product_bits(cd, case, host):
    expected = sdgemm(*host.operands(case), mode="float-product", device=host.call_device).cd
    np.testing.assert_array_equal(cd.view(np.uint64), expected.view(np.uint64))


@pytest.fixture
def _without_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


@pytest.mark.parametrize("case", CASES, ids=_name)
@pytest.mark.usefixtures("_without_torch")
def test_blis_sums_in_float64(cpu, case):
    try:  # Under an emulator, the library that is found may be the host's, which this Python cannot load.
        ctypes.CDLL(rivals.find_library("blis") or "libblis-is-absent")
    except OSError:
        pytest.skip("BLIS is not installed: apt install libblis4, or put conda-forge's blis on LD_LIBRARY_PATH")
    host = _host(case, cpu)
    (peer,) = rivals.rival_peers(case, host, cpu)
    assert peer.name == rivals.BLIS
    assert Sample(case, host).error(peer) < 1e-14


@pytest.mark.slow
@pytest.mark.needs("torch")
@pytest.mark.parametrize("case", [CASES[-2], BATCH], ids=_name)
def test_mkl_sums_in_float64(cpu, case):
    import torch

    if not torch.backends.mkl.is_available():
        pytest.skip("this build of torch has no MKL")
    host = _host(case, cpu)
    peers = {peer.name: peer for peer in rivals.rival_peers(case, host, cpu)}
    assert Sample(case, host).error(peers[rivals.MKL]) < 1e-14


@pytest.mark.parametrize("case", [*CASES, BATCH], ids=_name)
def test_the_compiled_loop_gives_float_products_bits(cpu, case):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler named cc")
    host = _host(case, cpu)
    (peer,) = loops.float_product_peers(case, host, cpu)
    assert Sample(case, host).error(peer) <= 2**-24
    _assert_float_product_bits(peer.call()[0], case, host)


@pytest.mark.parametrize("case", [*CASES, BATCH], ids=_name)
def test_the_tiled_kernel_gives_float_products_bits(cpu, opencl_device, case):
    host = _host(case, cpu)
    peer = loops.tiled_kernel(case, host, opencl_device)
    assert Sample(case, host).error(peer) <= 2**-24
    _assert_float_product_bits(peer.call()[0].get(), case, host)


def test_a_cuda_gpu_gets_the_tiled_kernel_only_on_the_opencl_device_of_its_name(cpu, opencl_cpu):
    case, gpu = CASES[0], replace(opencl_cpu, id="cuda:0", kind="gpu")
    host = _host(case, cpu)
    assert [peer.name for peer in loops.float_product_peers(case, host, gpu)] == [loops.TILED]
    assert not list(loops.float_product_peers(case, host, replace(gpu, name="another GPU")))
    assert not list(rivals.rival_peers(case, host, gpu))


def test_peers_appear_only_in_the_cases_that_ask_for_them(cpu):
    host, plain = _host(CASES[0], cpu), replace(CASES[0], all_peers=False)
    assert not [*rivals.rival_peers(plain, host, cpu), *loops.float_product_peers(plain, host, cpu)]
    assert not list(loops.float_product_peers(replace(CASES[0], modes=("double-product",)), host, cpu))


@pytest.mark.usefixtures("_without_torch")
def test_peers_that_are_not_installed_are_left_out(monkeypatch, tmp_path, cpu):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(rivals, "find_library", lambda name: None)
    monkeypatch.setattr(rivals, "find_blis", rivals.find_blis.__wrapped__)
    monkeypatch.setattr(loops, "compiled_loop", loops.compiled_loop.__wrapped__)
    case, host = CASES[0], _host(CASES[0], cpu)
    assert not [*rivals.rival_peers(case, host, cpu), *loops.float_product_peers(case, host, cpu)]
