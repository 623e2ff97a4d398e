"""Finds this process's Linux control groups, which hold a container's limits on memory and processors."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it, for a controller such as "cpu".

    Any of them may set a limit, and some may not exist.
    """
    lines = []
    with suppress(OSError):
        lines = MEMBERSHIP.read_text().splitlines()
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers:  # Version 2 has one hierarchy, which names no controller.
            mounts = [ROOT]
        elif controller in controllers.split(","):
            # Version 1 names a mount after its controllers, and not always in the order that they have here.
            mounts = [mount for mount in ROOT.glob("*") if controller in mount.name.split(",")]
        else:
            continue
        group = Path(name.lstrip("/"))
        yield from (mount / part for mount in mounts for part in (group, *group.parents))
