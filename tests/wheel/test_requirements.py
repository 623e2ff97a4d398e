"""A plain install is light, and its requirements have wheels. These tests ask the package index."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.tool("uv")]
ROOT = Path(__file__).parents[2]


def install_requirements(*options):
    command = "uv", "pip", "install", "--python", sys.executable, "--only-binary", ":all:", *options
    done = subprocess.run([*command, "-r", ROOT / "pyproject.toml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "platform",
    [
        f"{architecture}-{system}"
        for architecture in ("x86_64", "aarch64")
        for system in ("manylinux_2_28", "unknown-linux-musl", "apple-darwin", "pc-windows-msvc")
    ],
)
def test_every_requirement_has_a_wheel(platform, tmp_path):
    """The one exception is siphash24 on musl. pyopencl needs it, and no marker can leave pyopencl out there."""
    excepted = ("--no-binary", "siphash24") * platform.endswith("musl")
    listed = install_requirements("--dry-run", "--target", tmp_path, "--python-platform", platform, *excepted)
    assert ("pyopencl" in listed) == (platform != "aarch64-pc-windows-msvc")


def test_a_plain_install_adds_at_most_50_mb_to_numpy(tmp_path):
    install_requirements("--target", tmp_path, "--compile-bytecode")
    folders = [x for x in tmp_path.iterdir() if not x.name.startswith("numpy")] + [ROOT / "sdgemm", ROOT / "kernels"]
    files = [file for folder in folders for file in (folder, *folder.rglob("*")) if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 50 * 10**6
