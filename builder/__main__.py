"""python -m builder: rebuilds this checkout's native engine, or with --wheels builds wheels for any platforms."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from .engine import TARGETS, build, this_target

parser = argparse.ArgumentParser(prog="python -m builder", description=__doc__)
parser.add_argument("--wheels", metavar="DIR", type=Path, help="the folder to put the wheels in")
parser.add_argument("--only", nargs="+", choices=TARGETS, default=TARGETS, help="the platforms; by default, all")
arguments = parser.parse_args()
if arguments.wheels:
    command = sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", arguments.wheels.resolve()
    for name in arguments.only:
        environment = os.environ | {"SDGEMM_BUILD_TARGET": name}
        subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, check=True)
elif target := this_target():
    print(build(target))
else:
    sys.exit("The native engine does not exist for this platform.")
