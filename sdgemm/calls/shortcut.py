"""Lets the native engine repeat a small call on numpy arrays by itself (kernels/native/shortcut.h).

Looking over the arrays in Python takes several times as long as a small product does. So once such a call has run,
its launches are kept under a key that the engine can build, and a repeat goes from `try_shortcut` straight to them.
"""

import ctypes
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from ..core.device import Device
from ..core.layout import ITEM_SIZES
from ..core.structs import SHORTCUT_BYTES, SHORTCUT_SLOTS, Shortcut
from ..runtime.base import Bound
from ..runtime.native.library import library
from ..runtime.native.stream import NativeLaunches, joined
from .recorder import Recorder
from .views import View

Entry = tuple[Any, ...]  # the bytes of a Shortcut and its launches, and the shape and the type of each new array

_shortcuts: dict[Any, Entry] = {}
forget_shortcuts = _shortcuts.clear

# These are the members of the engine's struct `python`, in its order.
_OBJECTS = _shortcuts, np.ndarray, np.empty, float, int, None
_FUNCTIONS = """
    PyCFunction_NewEx Py_IncRef Py_DecRef PyErr_Clear PyErr_NoMemory PyObject_Type PyObject_CallObject
    PyObject_GetBuffer PyBuffer_Release PyFloat_AsDouble PyBytes_FromStringAndSize PyBytes_AsString PyTuple_New
    PyTuple_GetItem PyTuple_SetItem PyDict_Next PyDict_GetItem PyEval_SaveThread PyEval_RestoreThread
"""


def _engine_function(gives_key: bool) -> Callable[[Any, dict[str, Any], tuple[Any, ...], Any, tuple[Any, Any]], Any]:
    if not library:
        return lambda *_: None
    functions = (ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value for name in _FUNCTIONS.split())
    members = [*map(id, _OBJECTS), *functions]
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(("sdgemm_shortcut_function", library))
    return make((ctypes.c_void_p * len(members))(*members), gives_key)  # type: ignore[no-any-return]


# Both take the arguments of `call`, but the options may be a plain tuple. The first returns the results, or None.
try_shortcut, _key_of_call = _engine_function(False), _engine_function(True)


class ShortcutMaker:
    """What a recorded call needs for a shortcut, apart from its launches."""

    def __init__(self, recorder: Recorder, results: Sequence[Any], work_bytes: int) -> None:
        self._new_arrays = [(shape, np.dtype(dtype)) for shape, dtype in recorder.new_arrays]
        self._head = Shortcut(
            work_bytes=work_bytes,
            written=sum(1 << view.slot for view in recorder.views.values() if view.slot in recorder.written_slots),
            new_arrays=len(self._new_arrays),
            results=len(results),
            result_slots=tuple(view.slot if view else 0 for view in results),
        )

    @classmethod
    def of(cls, recorder: Recorder, results: Sequence[Any], work_bytes: int) -> "ShortcutMaker | None":
        """Return None unless the call is small, and each of its results is None, an argument or a new array."""
        arrays = [*((view.shape, view.dtype) for view in recorder.views.values()), *recorder.new_arrays]
        sizes = (prod(shape) * ITEM_SIZES.get(dtype, 8) for shape, dtype in arrays)
        is_small = max(work_bytes, *sizes) <= SHORTCUT_BYTES and max(len(arrays) + 2, len(results)) <= SHORTCUT_SLOTS
        is_plain = all(result is None or (type(result) is View and result.slot > 0) for result in results)
        return cls(recorder, results, work_bytes) if results and is_small and is_plain else None

    def entry(self, launches: Sequence[Bound]) -> Entry | None:
        """Return the shortcut, if all of the launches are the native engine's."""
        native = [x for x in launches if isinstance(x, NativeLaunches)]
        return (bytes(self._head) + joined(native), *self._new_arrays) if len(native) == len(launches) else None


def keep_shortcut(entry: Entry, routine: Any, given: dict[str, Any], options: Any, device: Any, scalars: Any) -> None:
    """Keep the shortcut of a call that has just run, unless that would keep a caller's OpenCL queue alive."""
    if isinstance(device, str | Device | None) and (key := _key_of_call(routine, given, options, device, scalars)):
        _shortcuts[key] = entry
