"""Plants a fault in the text of a kernel file."""

import re
from typing import NamedTuple

from sdgemm.runtime.sources import read_kernel_file

_GAP = r"(?:\s|\\\n)*"  # any white space, including the line continuations of a macro


class Fault(NamedTuple):
    """The replacement of `right` by `wrong`. `right` must occur in the file exactly once, however it is spaced."""

    file: str
    right: str
    wrong: str

    def reader(self):
        """Return a stand-in for `sdgemm.runtime.sources.read_kernel_file` that reads the file with the fault in it."""
        pattern = _GAP.join(map(re.escape, re.findall(r"\w+|\S", self.right)))
        faulty, count = re.subn(pattern, lambda _: self.wrong, read_kernel_file(self.file))
        assert count == 1, f"{self.file} holds {self.right!r} {count} times, not once: update this fault"
        return lambda name: faulty if name == self.file else read_kernel_file(name)
