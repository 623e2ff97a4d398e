"""Runs Python in a process of its own."""

import os
import subprocess
import sys
import textwrap

# It prints 4.0, from a kernel.
SMALL_PRODUCT = "import sdgemm; print(sdgemm.matmul([[1, 1], [1, 1]], [[2, 2], [2, 2]], device=DEVICE)[0, 0])"


def start_python(*arguments, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **pipes)


def finish(process, timeout=240):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run_script(script, device=None, **environment):
    """What the script prints. It must succeed, and say nothing on stderr."""
    done = finish(start_python("-c", f"DEVICE = {device and device.id!r}\n{textwrap.dedent(script)}", **environment))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def caches_in(folder):
    """Return the environment variables that put the caches of sdgemm and of the drivers under `folder`."""
    names = {"POCL_CACHE_DIR": "pocl", "SDGEMM_CACHE_DIR": "sdgemm", "XDG_CACHE_HOME": "all"}
    return {name: folder / part for name, part in names.items()}
