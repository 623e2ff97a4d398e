"""Sums up the skipped tests in a few lines, in place of pytest's line for each."""

import re
from collections import Counter

_INSTALL = re.compile(r"(pip|apt) install (.*)")


def skip_summary(reports):
    """Return a line for what pip could install, one for what apt could, and one for each other reason to skip."""
    counts, packages = Counter(), {}
    for report in reports:
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if match := _INSTALL.fullmatch(reason):
            reason = f"they need more packages: {match[1]} install"
            packages.setdefault(reason, set()).update(match[2].split())
        counts[reason] += 1
    return [" ".join([f"{n} skipped, as {why}", *sorted(packages.get(why, ()))]) for why, n in counts.most_common()]
