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
        if not controllers or controller in controllers.split(","):  # Version 2 names no controller.
            group = Path(name.lstrip("/"))
            yield from (ROOT / controllers / part for part in (group, *group.parents))
