"""The package works once installed, with no checkout in reach: from a wheel built from the sdist, and from git."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.extent import LONG

pytestmark = [pytest.mark.slow, pytest.mark.needs("ziglang")]
ROOT = Path(__file__).parents[2]


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def install_and_multiply(requirement, folder):
    """Dependencies, the build backend among them, are those of this environment, so no network is needed."""
    site = folder / "site"
    install = "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site
    run(sys.executable, *install, requirement, cwd=folder, CC="false")
    where = "from sdgemm.runtime.sources import KERNEL_FOLDER; print(KERNEL_FOLDER)"
    installed = Path(run(sys.executable, "-c", where, cwd=folder, PYTHONPATH=str(site)))
    assert installed == site / "sdgemm" / "kernels"
    assert sorted(os.listdir(installed)) == sorted(os.listdir(ROOT / "kernels"))
    engine = "import sdgemm; print(sdgemm.explain([[1]], [[1]], device='cpu').device.id)"
    assert run(sys.executable, "-c", engine, cwd=folder, PYTHONPATH=str(site)) == "native:0"
    (folder / "a.csv").write_text("1,2\n3,4\n")
    (program,) = site.glob("bin/sdgemm*")
    run(program, "multiply", "a.csv", "a.csv", "--cd", "cd.csv", cwd=folder, PYTHONPATH=str(site))
    assert [float(x) for x in (folder / "cd.csv").read_text().replace(",", " ").split()] == [7, 10, 15, 22]


def test_a_wheel_built_from_the_sdist(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 10**7
    install_and_multiply(wheel, tmp_path)


@pytest.mark.tool("git")
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_git_url(tmp_path):
    repository = tmp_path / "repository"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    author = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy the working tree"]):
        run("git", *command, cwd=repository)
    install_and_multiply(f"git+{repository.as_uri()}", tmp_path)


# Each platform's tag and library. .ci/run builds and runs the Windows x86-64 and Linux Arm wheels whole.
WHEELS = {
    "linux-x86_64": ("manylinux_2_17_x86_64", "libsdgemm_x86_64.so"),
    "linux-aarch64": ("manylinux_2_17_aarch64", "libsdgemm_aarch64.so"),
    "musl-x86_64": ("musllinux_1_2_x86_64", "libsdgemm_x86_64.so"),
    "musl-aarch64": ("musllinux_1_2_aarch64", "libsdgemm_aarch64.so"),
    "macos-x86_64": ("macosx_11_0_x86_64", "libsdgemm_x86_64.dylib"),
    "macos-aarch64": ("macosx_11_0_arm64", "libsdgemm_aarch64.dylib"),
    "windows-x86_64": ("win_amd64", "libsdgemm_x86_64.dll"),
    "windows-aarch64": ("win_arm64", "libsdgemm_aarch64.dll"),
}


def test_the_builder_makes_a_small_wheel_for_each_platform(tmp_path, builder):
    assert WHEELS.keys() == builder.TARGETS.keys()
    copy, names = tmp_path / "copy", list(WHEELS) if LONG else ["musl-x86_64", "macos-aarch64"]
    for name in ("builder", "kernels", "sdgemm"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if not LONG:  # One kernel in ten still shows that a platform compiles, links and is named rightly.
        with (copy / "builder" / "engine.py").open("a") as file:
            file.write("native_kernels = lambda device, every=native_kernels: every(device)[::10]\n")
    for name in names:
        run(sys.executable, "-m", "builder", "--wheels", tmp_path, "--only", name, cwd=copy)
        tag, library = WHEELS[name]
        (wheel,) = tmp_path.glob(f"*-py3-none-{tag}.whl")
        assert wheel.stat().st_size < 10**7
        files = zipfile.ZipFile(wheel).namelist()
        assert {"sdgemm/py.typed", "sdgemm/tools/verify/digests.json"} <= set(files)
        assert [x for x in files if "libsdgemm" in x] == [f"sdgemm/runtime/native/{library}"]
