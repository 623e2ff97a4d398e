"""The two kernels that any routine may need, which a Recorder offers as `convert` and `fill`."""

from ctypes import c_double

from ..core.kernel_spec import elementwise

CONVERT = elementwise("common/convert", reads="source")
FILL = elementwise("common/fill", reads="", parameters={"value": c_double})

KERNELS = (CONVERT, FILL)
