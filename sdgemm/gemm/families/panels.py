"""The base class of the GPU's families that pack their operands first (kernels/gemm/gpu/pack_gpu.cl)."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...core.arithmetic import DOUBLE_FACTOR, ceil_div, round_up
from ...core.device import Device
from ...core.launch import WORKSPACE, Launch
from ..fields import PACK_EDGE, GpuPanels
from ..job import Binding, Job
from .pipeline import Pipelined


@dataclass(frozen=True)
class OnPanels(Pipelined):
    """A family that copies both operands into panels of floats in its scratch, and multiplies those.

    A panel holds one tile's rows of A, or its columns of B, over all of k. It is padded with zeros to whole tiles.
    """

    def constraints(self, device: Device, mode: str) -> Iterator[tuple[bool, str]]:
        yield from super().constraints(device, mode)
        yield mode != DOUBLE_FACTOR, "factors are float32, as the panels are"
        yield min(self.tile_rows, self.tile_columns) >= PACK_EDGE, f"a tile's sides are at least {PACK_EDGE}"

    def _panel_bytes(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """Return the size of A's panels and of B's, for one member of the batch."""
        *_, m, n, k = shape
        line = 4 * round_up(k, self.tile_k)
        return line * round_up(m, self.tile_rows), line * round_up(n, self.tile_columns)

    def scratch_bytes(self, shape: tuple[int, ...], device: Device, mode: str) -> int:
        return shape[0] * shape[1] * sum(self._panel_bytes(shape))

    def pack(self, job: Job, device: Device) -> tuple[Launch, Job]:
        """Return the launch that packs the operands, and the same job with the panels as its operands."""
        outer, inner, _, _, k = job.shape
        depth = round_up(k, self.tile_k)
        a_bytes, b_bytes = self._panel_bytes(job.shape)
        batch = (inner * (a_bytes + b_bytes), a_bytes + b_bytes)
        # The stride given for a line is a panel's size divided by its lines. Kernels use it only to find a panel.
        a = Binding(WORKSPACE, job.scratch.offset, (*batch, 4 * depth, 0, 4 * self.tile_rows))
        b = Binding(WORKSPACE, job.scratch.offset + a_bytes, (*batch, 0, 4 * depth, 4 * self.tile_columns))

        threads = min(64, device.max_threads)
        kernel = job.kernel("gemm/gpu/pack_gpu", threads, self.tile_defines(), 4 * PACK_EDGE * (PACK_EDGE + 1))
        squares = (a_bytes + b_bytes) // (4 * depth * PACK_EDGE) * ceil_div(depth, PACK_EDGE)
        panels = GpuPanels(b=a_bytes, member_bytes=batch[1], depth=depth)
        return job.launch(kernel._replace(registers=80), outer * inner * squares, panels=panels), job._replace(a=a, b=b)
