"""The Job: the sums that one launch of a product kernel computes, and where they go.

A family turns a Job into Launches, and kernels/gemm/job.cl reads it on the other side.
"""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

from ..core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT, SEGMENT, ceil_div
from ..core.launch import NOWHERE, UNSCALED, Kernel, Launch
from ..core.triangle import EVERYTHING, Triangle
from . import fields
from .fields import Form

_CHANGING_BYTES = fields.SIGNATURE.changing_fields.size


class Binding(NamedTuple):
    """Locates the memory that a kernel gets as one of its buffer arguments."""

    source: int = NOWHERE  # the index of one of the Problem's arrays, or WORKSPACE, or NOWHERE for an unused buffer
    offset: int = 0
    strides: tuple[int, ...] = (0, 0, 0, 0, 0)  # in bytes, for (outer, inner, m, n, k)


class Job(NamedTuple):
    """A product, or a part of one, in the terms that a kernel takes: a shape, and a place for each buffer."""

    mode: str
    shape: tuple[int, ...] = (1, 1, 1, 1, 1)  # (outer, inner, m, n, k); for complex numbers, n and k count parts
    a_form: Any = Form()
    b_form: Any = Form()
    slice_length: int = SEGMENT  # k is split into slices of this length, each of which gives sums of its own
    parts: int = 1  # 2 if the product is complex
    triangle: Triangle = EVERYTHING
    lopsided: bool = False  # whether a triangle, of an operand or of the results, leaves some tiles less to do
    residues: bool = False  # whether it belongs to a correctly-rounded product that goes through int8 products
    exact: Any = fields.ExactAreas()
    planes: Any = fields.Planes()
    depth: int = 0  # for a launch that rounds a product's sums, the length of that product's slices
    a: Binding = Binding()
    b: Binding = Binding()
    a2: Binding = Binding()
    b2: Binding = Binding()
    carry: Binding = Binding()  # a running total, to which the sums are added
    cd_in: Binding = Binding()
    cd: Binding = Binding()
    c: Binding = Binding()
    scratch: Binding = Binding()
    table: Binding = Binding()
    final: bool = False  # whether it writes the product's own results, with alpha and beta, and not partial sums
    no_terms: bool = False  # whether the whole product has k = 0
    transposed: bool = False  # whether the planner has swapped the caller's A and B

    @property
    def slices(self) -> int:
        return max(1, ceil_div(self.shape[4], self.slice_length))

    @property
    def tasks(self) -> int:
        """The number of tasks. A task is one member of the batch, over one slice of k."""
        return prod(self.shape[:2]) * self.slices

    @property
    def along_k(self) -> tuple[bool, bool]:
        """For A and for B, whether neighbours in memory are neighbours along k."""

        def along(line: int, k: int) -> bool:
            return line == 0 or 0 < abs(k) <= abs(line)

        return along(self.a.strides[2], self.a.strides[4]), along(self.b.strides[3], self.b.strides[4])

    @property
    def is_shaped(self) -> bool:
        """Whether an operand is complex, or has any form but the plain one."""
        return any(fields.type_part(form.type, "is_shaped") for form in (self.a_form, self.b_form))

    def on_floats(self, mode: str) -> "Job":
        """Return the job for a kernel that does not read the caller's operands, so that one kernel serves all types."""
        return self._replace(mode=mode, a_form=Form(), b_form=Form())

    def kernel(
        self, file: str, threads: int, defines: Mapping[str, int | str], local_bytes: int = 0, oriented: bool = False
    ) -> Kernel:
        """Return the kernel of a file for this job. An `oriented` one is compiled for the way each operand lies."""
        mode = DOUBLE_PRODUCT if self.mode == DOUBLE_FACTOR else self.mode
        common = {"MODE": fields.MODES.index(mode), "DOUBLE_FACTORS": self.mode == DOUBLE_FACTOR}
        common |= {"RESIDUES": self.residues, "M": 1}
        constants = {"TYPE_A": self.a_form.type, "TYPE_B": self.b_form.type, "SHAPED": self.is_shaped}
        constants |= {"PARTS": self.parts, "SLICE": self.slice_length, "DEPTH": self.depth}
        if oriented:
            constants["A_ALONG_K"], constants["B_ALONG_K"] = self.along_k
        all_defines = tuple({**common, **defines}.items())
        return Kernel(file, fields.SIGNATURE, threads, local_bytes, all_defines, tuple(constants.items()))

    def launch(self, kernel: Kernel, groups: int, **own_fields: Any) -> Launch:
        """Return the launch of a kernel on this job. `own_fields` are those of JobFields that only its family reads."""
        is_listed = self.table.source != NOWHERE
        record = fields.JobFields(
            **{name: getattr(self, name).strides for name in fields.STRIDED},
            a_form=self.a_form,
            b_form=self.b_form,
            exact=self.exact,
            planes=self.planes,
            depth=self.depth,
            triangle_least=self.triangle.least,
            triangle_sign=self.triangle.sign,
            **dict(zip(("inner", "m", "n", "k"), self.shape[1:], strict=True)),
            **dict(zip(("a_along_k", "b_along_k"), self.along_k, strict=True)),
            slices=self.slices,
            slice_length=self.slice_length,
            tasks=self.tasks,
            parts=self.parts,
            final=self.final,
            no_terms=self.no_terms,
            listed_operands=is_listed and self.a.source >= 0,  # A is the caller's, and not in the workspace.
            listed_results=is_listed and self.final,
            transposed=self.transposed,
            **own_fields,
        )
        bindings = tuple(getattr(self, name)[:2] for name in fields.BUFFERS)
        return Launch(kernel, groups, bindings, bytes(record)[_CHANGING_BYTES:], None if self.final else UNSCALED)
