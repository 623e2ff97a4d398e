"""Puts the native engine into a wheel, and tags the wheel for its platform and for any Python."""

import os
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineHook(BuildHookInterface):  # type: ignore[type-arg]
    """The hook that hatchling runs before it builds a wheel. SDGEMM_BUILD_TARGET can name another platform."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from builder.engine import TARGETS, build, this_target

        name = os.environ.get("SDGEMM_BUILD_TARGET")
        # On a platform with no target the wheel has no engine, and the CPU is reached through OpenCL.
        if target := TARGETS[name] if name else this_target():
            library = build(target)
            build_data["force_include"][str(library)] = f"sdgemm/runtime/native/{library.name}"
            build_data |= {"pure_python": False, "tag": f"py3-none-{target.wheel_tag}"}
