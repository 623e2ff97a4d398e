"""Finds out which OpenCL drivers are installed, without starting any."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def may_have_opencl_gpu() -> bool:
    """Return whether OpenCL's loader might find a driver other than PoCL, which is for CPUs.

    On Linux each driver is named by an .icd file. Where that cannot be checked, the answer is True.
    """
    if sys.platform != "linux" or os.environ.get("OCL_ICD_FILENAMES"):
        return True
    given = os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH")
    if given and not os.path.isdir(given):  # The variable names one driver's file.
        return "pocl" not in os.path.basename(given)
    for folder in [given] if given else ["/etc/OpenCL/vendors", f"{sys.prefix}/etc/OpenCL/vendors"]:
        with suppress(OSError):
            if any("pocl" not in path.name for path in Path(folder).rglob("*.icd")):
                return True
    return False
