"""What a device can do. Paths and the planner decide by these facts, never by the runtime."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Device:
    """A usable device. `id`, `name`, `kind` and `memory` are stable; the other fields may change."""

    id: str  # what `device=` and SDGEMM_DEVICE take
    name: str
    kind: str  # "cpu" or "gpu"
    memory: int  # in bytes
    driver: str = field(repr=False)
    vendor: str = field(repr=False)
    compute_units: int = field(repr=False)
    max_allocation: int = field(repr=False)
    max_threads: int = field(repr=False)
    local_memory: int = field(repr=False)
    vector_width: int = field(default=1, repr=False)  # doubles in a vector register
    ptx_arch: int = field(default=0, repr=False)  # 90 for sm_90; 0 where inline PTX does not compile
    shares_host_memory: bool = field(default=False, repr=False)  # kernels may work on host arrays in place
    target: str = field(default="", repr=False)  # "sm_90a" or "gfx90a", where kernels get one chip's own instructions

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def architecture(self) -> str:
        return f"sm_{self.ptx_arch}" if self.ptx_arch else f"{self.kind}-{64 * self.vector_width}-bit"
