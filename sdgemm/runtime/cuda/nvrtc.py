"""Compiles kernels with NVRTC, CUDA's run-time compiler. This needs no GPU."""

from typing import Any

from cuda.bindings import driver, nvrtc

from ...core.device import Device
from ...core.errors import DeviceError
from ...core.extras import install_advice
from ...core.launch import Kernel
from ..cache import cached_binary
from ..sources import kernel_source

# The compiler must neither fuse a multiplication with an addition nor flush subnormals, since either changes bits.
_OPTIONS = (b"--fmad=false", b"--ftz=false", b"-w")
_CUDA_12 = 'pip install "cuda-bindings<13" nvidia-cuda-nvrtc-cu12'


def _checked(reply: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the values of an NVRTC call, whose reply starts with its status, or raise if the call failed."""
    if reply[0]:
        raise DeviceError(
            f"NVRTC, the CUDA compiler, failed with {reply[0].name}. Another device may work: see sdgemm.devices()."
        )
    return reply[1:]


def obstacle(ptx_arch: int, driver_version: int) -> str | None:
    """Return why NVRTC cannot serve such a GPU under such a driver, and what to do, or None if it can."""
    try:
        major, _ = _checked(nvrtc.nvrtcVersion())
    except Exception:  # What a missing library raises differs between releases.
        cure = _CUDA_12 if driver.CUDA_VERSION < 13000 else install_advice("cuda")
        return f"NVRTC, the CUDA compiler, was not found. Install it: {cure}"
    (known,) = _checked(nvrtc.nvrtcGetSupportedArchs())
    if ptx_arch < min(known):
        return f"it is sm_{ptx_arch}, and CUDA {major} compiles for sm_{min(known)} and later. Use CUDA 12: {_CUDA_12}"
    if ptx_arch not in known:
        cure = "pip install -U cuda-bindings nvidia-cuda-nvrtc"
        return f"it is sm_{ptx_arch}, which this NVRTC does not know. Upgrade it: {cure}"
    if driver_version // 1000 < major:
        other = f", or use CUDA 12: {_CUDA_12}" * (driver_version >= 12000)
        return f"its driver is for CUDA {driver_version // 1000}. Install a driver for CUDA {major}{other}"
    return None


def compile_cubin(kernel: Kernel, device: Device) -> bytes:
    """Return a kernel's machine code for a device, from the cache on disk if it is there."""
    version = _checked(nvrtc.nvrtcVersion())
    source = kernel_source(kernel, device)
    target = device.target or f"sm_{device.ptx_arch}"
    options = [f"--gpu-architecture={target}".encode(), *_OPTIONS]

    def build() -> bytes:
        (program,) = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"sdgemm.cu", 0, [], []))
        try:
            (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
            if status:
                log = bytes(_checked(nvrtc.nvrtcGetProgramLogSize(program))[0] + 2)
                _checked(nvrtc.nvrtcGetProgramLog(program, log))
                reason = log.rstrip(b"\0").decode(errors="replace")
                raise DeviceError(f"NVRTC cannot compile {kernel.name} for {device.name} ({status.name}):\n{reason}")
            cubin = bytes(_checked(nvrtc.nvrtcGetCUBINSize(program))[0])
            _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
            return cubin
        finally:
            _checked(nvrtc.nvrtcDestroyProgram(program))

    return cached_binary(f"NVRTC {version} {options} {source}", build)
