"""Free memory is the least that the machine and any control group above the process allow."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from sdgemm.core import cgroups
from sdgemm.core.memory import free_host_memory
from sdgemm.tools.files import read_matrix

MACHINE = 10**6
V1, V2 = "5:cpu,cpuacct:/other\n4:memory:/pod/job\n0::/\n", "0::/pod/job\n"


def version_1(limit, used):
    stat = f"rss 1\ntotal_cache 5000\ntotal_rss {used - 10}\ntotal_shmem 10\n"
    return {"memory.limit_in_bytes": limit or 9223372036854771712, "memory.stat": stat}


def version_2(limit, used):
    return {"memory.max": limit or "max", "memory.stat": f"anon {used - 10}\nfile 5000\nshmem 10\n"}


@pytest.fixture
def describe(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)

    def describe(membership, groups):
        (tmp_path / "membership").write_text(membership)
        for group, files in groups.items():
            (tmp_path / group).mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (tmp_path / group / name).write_text(f"{content}".rstrip() + "\n")

    return describe


@pytest.mark.parametrize(("membership", "mount", "files"), [(V1, "memory", version_1), (V2, ".", version_2)])
@pytest.mark.parametrize(
    ("groups", "free"),
    [
        ({"pod/job": (9000, 1000), "pod": (None, 2000)}, 8000),
        ({"pod/job": (None, 1000), "pod": (9000, 2000)}, 7000),
        ({"pod/job": (5000, 1000), "pod": (9000, 8000)}, 1000),
        ({".": (9000, 1000)}, 8000),  # A container that sees its own group as the root.
        ({"pod/job": (9000, 9500)}, 0),
        ({"pod/job": (2 * MACHINE, 1000), "pod/neighbour": (9000, 1000)}, MACHINE),
    ],
)
def test_the_tightest_group_decides(describe, membership, mount, files, groups, free):
    describe(membership, {f"{mount}/{group}": files(*figures) for group, figures in groups.items()})
    assert free_host_memory() == free


def test_without_control_groups_the_machine_decides(describe):
    assert free_host_memory() == MACHINE


def test_a_file_beyond_the_containers_limit_is_refused(describe, tmp_path):
    np.savez(tmp_path / "a.npz", np.ones(1024, np.float32))
    describe(V2, {"pod": version_2(3048, 1000)})
    with pytest.raises(MemoryError, match=r"needs 4\.0 KiB of memory and 2\.0 KiB is free"):
        read_matrix(str(tmp_path / "a.npz"), np.float32, pytest.fail)
