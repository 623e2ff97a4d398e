"""The Device, which says what a device can do. Kernels are chosen by these facts, and never by the runtime."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Device:
    """A usable device, as `sdgemm.devices` lists it. Any function's `device` takes it.

    The attributes below are stable. The others serve the choice of kernels, and may change between releases.

    Attributes
    ----------
    id : str
        The name that `device` and `SDGEMM_DEVICE` take, such as "native:0", "cuda:0" or "opencl:1".
    name : str
        The maker's name for the hardware.
    kind : str
        "cpu" or "gpu".
    memory : int
        The size of the device's memory, in bytes.

    Examples
    --------
    >>> import sdgemm
    >>> cpu = next(device for device in sdgemm.devices() if device.kind == "cpu")
    >>> cpu.id
    'native:0'
    """

    id: str
    name: str
    kind: str
    memory: int
    driver: str = field(repr=False)
    vendor: str = field(repr=False)
    compute_units: int = field(repr=False)
    max_allocation: int = field(repr=False)  # the most bytes in one buffer
    max_threads: int = field(repr=False)  # the most threads in a work-group
    local_memory: int = field(repr=False)  # the most bytes of local (shared) memory for a work-group
    vector_width: int = field(default=1, repr=False)  # doubles in a vector register
    ptx_arch: int = field(default=0, repr=False)  # 90 for sm_90; 0 where inline PTX does not compile
    shares_host_memory: bool = field(default=False, repr=False)  # Kernels may work on host arrays in place.
    target: str = field(default="", repr=False)  # the instruction set to compile for, such as "sm_90a" or "avx2"
    int8_units: tuple[int, ...] = field(default=(), repr=False)  # a CPU's units (int8_units.py), the best last
    is_native: bool = field(default=False, repr=False)  # The native engine has only kernels built in advance.

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def runtime(self) -> str:
        """The name of the runtime that reaches this device: "native", "cuda" or "opencl"."""
        return self.id.partition(":")[0]

    @property
    def miscompiles_emulations(self) -> bool:
        """Whether the emulations of matrix instructions are unsafe here. PoCL 5 miscompiles their nested barriers."""
        return self.driver.startswith("Portable Computing Language 5.")

    @property
    def architecture(self) -> str:
        """A name for devices that suit the same kernel parameters, such as "sm_90" or "cpu-512-bit"."""
        return f"sm_{self.ptx_arch}" if self.ptx_arch else f"{self.kind}-{64 * self.vector_width}-bit"
