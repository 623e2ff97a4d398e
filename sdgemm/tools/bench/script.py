"""Times a short script from start to exit, as a first-time user runs it: in a new process, with empty caches."""

import os
import subprocess
import sys
import tempfile

import numpy as np

from ...core.errors import DeviceError
from .contenders import Contender
from .places import Host

NAME, TARGET = "a script of five routines, whole process", 0.4

_SCRIPT = """
import numpy as np
x = np.random.default_rng(0).standard_normal((500, 200), np.float32)
upper = np.triu(x[:200]) + 100 * np.eye(200, dtype=np.float32)
{}
print(*(np.linalg.norm(result) for result in results))
"""
_OURS = """
import sdgemm
results = sdgemm.matmul(x, upper), sdgemm.gram(x), sdgemm.cov(x), sdgemm.sqdist(x), sdgemm.blas.trsm(upper, x.T).cd
"""
_NUMPY = """
x, upper = x.astype(np.float64), upper.astype(np.float64)
norms = (x * x).sum(1)
results = x @ upper, x.T @ x, np.cov(x.T), norms[:, None] + norms - 2 * x @ x.T, np.linalg.solve(upper, x.T)
"""


def _run(body: str) -> tuple[np.ndarray]:
    """Run the script with this body and a new home folder, and return the norms that it prints."""
    with tempfile.TemporaryDirectory() as home:
        fresh = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "SDGEMM_CACHE_DIR"), home)
        done = subprocess.run([sys.executable, "-c", _SCRIPT.format(body)], env=os.environ | fresh, capture_output=True)
    if done.returncode:
        raise DeviceError(f"The script failed: {done.stderr.decode()}")
    return (np.array(done.stdout.split(), float),)


def script_contenders(host: Host) -> list[Contender]:
    """Return the script's sdgemm and numpy versions as contenders, after checking that their results agree."""
    if not np.allclose(_run(_OURS), _run(_NUMPY), rtol=1e-9):
        raise DeviceError("The script's results differ from numpy's. Please report this, with `sdgemm devices`.")
    return [
        Contender("sdgemm", host, lambda: _run(_OURS)),
        Contender("numpy", host, lambda: _run(_NUMPY), is_baseline=True),
    ]
