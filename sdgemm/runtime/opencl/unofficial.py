"""Does the two jobs for which pyopencl has no public interface. Tests notice if pyopencl changes either."""

from typing import Any

import platformdirs
import pyopencl as cl

from ...core.errors import DeviceError
from ..cache import is_writable


def build_program(context: Any, handle: Any, content: str | bytes, options: str) -> Any:
    """Return a program built from source or from a binary, with only these options.

    `cl.Program` would add PYOPENCL_BUILD_OPTIONS, which can change results.
    """
    program = cl._cl._Program(context, *((content,) if isinstance(content, str) else ([handle], [content])))
    try:
        program._build(options.encode(), [handle])
    except cl.Error as error:
        raise DeviceError(program.get_build_info(handle, cl.program_build_info.LOG).strip() or str(error)) from error
    return program


def entry_point(program: Any, name: str, argument_types: list[Any]) -> Any:
    """Return a kernel object for one of a program's kernels, with the types of its arguments set.

    pyopencl caches Python glue for each kernel in a database, and fails if that is read-only or damaged. The cache is
    then turned off.
    """

    def made() -> Any:
        kernel = cl.Kernel(program, name)
        kernel.set_scalar_arg_dtypes(argument_types)
        return kernel

    if not is_writable(platformdirs.user_cache_path("pytools")):
        cl._PYOPENCL_NO_CACHE = True
    try:
        return made()
    except cl.Error:
        raise
    except Exception:
        cl._PYOPENCL_NO_CACHE = True
        return made()
