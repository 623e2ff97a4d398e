"""Compiled kernels are reused, and a cache that is damaged or cannot be written only costs time."""

import numpy as np
import pytest

from sdgemm import matmul
from sdgemm.calls.call import forget
from sdgemm.runtime import sources
from sdgemm.runtime.discovery import runtime
from tests.support.bits import rough
from tests.support.processes import SMALL_PRODUCT, caches_in, finish, run_script, start_python

pytestmark = pytest.mark.on_pocl


def test_eight_processes_on_an_empty_cache_and_then_on_a_corrupt_one(driven_device, tmp_path):
    def eight():
        script = f"DEVICE = {driven_device.id!r}; {SMALL_PRODUCT}"
        for process in [start_python("-c", script, **caches_in(tmp_path)) for _ in range(8)]:
            done = finish(process)
            assert (done.returncode, done.stdout, done.stderr) == (0, "4.0\n", "")

    eight()
    ours = [path for name in ("sdgemm", "all") for path in (tmp_path / name).rglob("*") if path.is_file()]
    assert ours
    for path in ours:
        path.write_bytes(path.read_bytes()[:20] + b"damage" * 50)
    eight()


def test_a_cache_that_cannot_be_written(device, tmp_path):
    (tmp_path / "file").touch()  # Nothing can be made below a file, even by root.
    # The native engine looks there for a tuning file, and the drivers for kernels too.
    script = f"""
        import os, sys
        opened = []
        sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
        {SMALL_PRODUCT}
        print(any(path.startswith(os.environ["SDGEMM_CACHE_DIR"]) for path in opened))
    """
    assert run_script(script, device, **caches_in(tmp_path / "file")).split() == ["4.0", "True"]


def test_a_second_process_compiles_nothing(driven_device, tmp_path):
    def compiled():
        run_script(SMALL_PRODUCT, driven_device, **caches_in(tmp_path))
        return {path: path.stat().st_mtime_ns for path in (*tmp_path.rglob("*.so"), *tmp_path.glob("sdgemm/kernels/*"))}

    assert compiled() == compiled() != {}


def test_a_new_shape_of_a_known_class_needs_no_new_kernel(driven_device, monkeypatch):
    device = driven_device
    kernels, bind = [], runtime(device.runtime).bind

    def noting(device, launches, slots):
        kernels.extend(launch.kernel for launch in launches)
        return bind(device, launches, slots)

    monkeypatch.setattr(runtime(device.runtime), "bind", noting)
    forget()
    matmul(rough(100, 100), rough(100, 100), device=device)
    known = set(kernels)
    monkeypatch.delattr(sources, "read_kernel_file")
    others = [(101, 67, 33), (64, 128, 4096), (333, 40, 2)] * (device.kind == "cpu")  # A GPU has classes for these.
    for m, n, k in [(101, 119, 33), (64, 128, 127), (333, 40, 34), *others]:
        kernels.clear()
        assert matmul(np.ones((m, k), "f4"), np.ones((k, n), "f4"), device=device).min() == k
        assert kernels
        assert set(kernels) <= known


def test_the_native_engine_starts_no_compiler_and_writes_no_file(cpu, tmp_path):
    """Its kernels were all compiled when the package was built, so even a first call of a new shape needs neither."""
    script = """
        import os, sys, numpy as np, sdgemm
        from sdgemm.core.arithmetic import MODES

        def note(event, arguments):
            starts = event in ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
            if starts or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
                print(event, arguments[:1])

        sys.dont_write_bytecode = True
        sys.addaudithook(note)
        for mode in MODES:
            for m, n, k in [(101, 119, 33), (3, 5, 9000), (333, 1, 40)]:
                a, b = np.ones((m, k), "f4"), np.ones((k, n), "f4")
                assert sdgemm.matmul(a, b, mode=mode, device=DEVICE).min() == k
    """
    assert run_script(script, cpu, **caches_in(tmp_path)) == ""
    assert not list(tmp_path.iterdir())
