"""In the compiled tensor kernels, every float64 matrix instruction is waited for before its sums are used again.

NVIDIA's assembler can leave that wait out, depending on the tile, the types and the layout. This needs no GPU.
"""

import random
from dataclasses import astuple, replace
from itertools import product

import pytest

from sdgemm.core.arithmetic import DOUBLE_FACTOR, DOUBLE_PRODUCT
from sdgemm.core.structs import ELEMENTS
from sdgemm.gemm.families import PackedTensor, Tensor
from sdgemm.gemm.fields import FORMS, Form, operand_type
from sdgemm.gemm.forms import COMPUTED
from sdgemm.gemm.job import Binding, Job
from sdgemm.gemm.planning.shipped import FALLBACKS, Row, shipped_rows
from sdgemm.runtime import sources
from tests.support.devices import A100, H100
from tests.support.extent import LONG, sampled
from tests.support.planted import Fault

pytest.importorskip("cuda.bindings", reason="pip install 'sdgemm[cuda]'")
from sdgemm.runtime.cuda import nvrtc
from tests.support.scoreboards import NVDISASM, disassemble, uses_without_a_wait

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not NVDISASM, reason="nvdisasm is absent: it is in the dev extra")]

# Each operand is its element's type, and its form if that is not plain.
OPERANDS = [
    ("float32", "float32"),
    ("float16", "float16"),
    ("bfloat16", "float32"),
    ("float32", "int8"),
    ("float64", "float32"),
    ("float32", "float64"),
    ("float64", "float64"),
    ("float32 centred", "float32 centred"),
    ("float32 shifted", "float32 shifted"),
    ("float32 masked", "float32 present"),
    ("float32 weighted", "float32"),
    ("float32 triangular", "float32"),
    ("float32 symmetric", "float32"),
    ("float32 joined", "float32 joined"),
    ("complex64 plain", "complex64 plain"),
    ("complex64 joined", "complex64 joined"),
    ("complex128 plain", "complex128 plain"),
    ("complex64 symmetric", "complex64 plain"),
]
LAYOUTS = list(product((True, False), repeat=2))  # whether A and B lie along k
KNOWN_CASE = (
    H100,
    Tensor(tile_rows=16, tile_columns=16, tile_k=16, stages=2, warp_rows=16, warp_columns=16, mma_m=16, mma_k=8),
    ("float64", "float32"),
    (True, True),
)
_THIN = Tensor(16, 64, tile_k=64, stages=2, warp_rows=16, warp_columns=16, mma_m=16, mma_k=8, registers=128)
# For each version of NVRTC, a case in which it leaves a wait out unless AwaitSums is there.
FAULTY_CASES = {
    (13, 0): (H100, _THIN, ("float16", "float16"), (False, False)),
    (13, 5): (H100, replace(_THIN, stages=4), ("float32 shifted", "float32 shifted"), (True, True)),
}


def _mode(operands):
    words = ("float64", "complex128", "centred", "shifted", "masked", "weighted")
    is_wide = any(word in x for x in operands for word in words)
    return DOUBLE_FACTOR if is_wide else DOUBLE_PRODUCT


def _form(operand, is_b):
    element, _, form = operand.partition(" ")
    parts = {"element_of": ELEMENTS.index(element)}
    if form:
        second = "float64" if form in COMPUTED else element
        parts |= {"form_of": FORMS.index(form), "second_of": ELEMENTS.index(second), "is_shaped": 1, "is_b": is_b}
        parts["is_complex"] = element.startswith("complex")
    return Form(type=operand_type(**parts))


def compiled(gpu, family, operands, layout, folder):
    a = Binding(0, 0, (0, 0, 1024, 0, 8) if layout[0] else (0, 0, 8, 0, 1024))
    b = Binding(1, 0, (0, 0, 0, 1024, 8) if layout[1] else (0, 0, 0, 8, 1024))
    forms, parts = (_form(x, is_b) for is_b, x in enumerate(operands)), 1 + ("complex" in operands[0])
    job = Job(_mode(operands), (1, 1, 128, 128, 128), *forms, parts=parts, a=a, b=b)
    (folder / "kernel.cubin").write_bytes(nvrtc.compile_cubin(family.launches(job, gpu)[-1].kernel, gpu))
    code = disassemble(folder / "kernel.cubin")
    assert any("DMMA" in x.text for x in code)
    return code


def _cases(whole):
    """Yield every case of each family if `whole`, and otherwise a sample that is seeded by the family's parameters.

    The sample is larger for a family whose warps have few sums, as those with the fault had. Packed operands all
    compile much alike, so one case stands for them.
    """
    yield from (KNOWN_CASE, *FAULTY_CASES.values())
    for gpu, scope in (H100, "sm_90"), (replace(A100, local_memory=163 << 10), "nvidia"):
        rows = [*(row for where, row in shipped_rows(gpu) if where == scope), *map(Row, FALLBACKS)]
        rows += [row._replace(family=row.family.on_panels()) for row in rows if type(row.family) is Tensor]
        for row in (row for row in rows if isinstance(row.family, Tensor)):
            family, layouts = row.family, LAYOUTS[:1] if isinstance(row.family, PackedTensor) else LAYOUTS
            legal = [x for x in OPERANDS if _mode(x) in row.modes and not family.violation(gpu, _mode(x))]
            if isinstance(family, PackedTensor):  # Its panels hold floats.
                legal = [x for x in legal if _mode(x) == DOUBLE_PRODUCT]
            cases = [(gpu, family, *x) for x in product(legal, layouts)]
            has_few_sums = family.warp_rows * family.warp_columns <= 32 * family.mma_m
            count = min(len(cases), 4 if has_few_sums and not isinstance(family, PackedTensor) else 1)
            yield from cases if whole else random.Random(repr(family)).sample(cases, count)


def _name(case):
    gpu, family, operands, layout = case
    sides = (f"{x} {'along' if along_k else 'across'} k" for x, along_k in zip(operands, layout, strict=True))
    return f"{gpu.name}-{family.path}{astuple(family)}-{' by '.join(sides)}"


_CASES = sampled([(x,) for x in dict.fromkeys(_cases(whole=True))], [(x,) for x in _cases(whole=False)], whole=LONG)


@pytest.mark.parametrize("case", _CASES, ids=_name)
def test_no_sum_is_used_before_its_wait(case, tmp_path):
    assert uses_without_a_wait(compiled(*case, tmp_path)) == []


def test_a_wait_that_is_taken_out_is_missed(tmp_path):
    code = compiled(*KNOWN_CASE, tmp_path)
    for x in code:
        x.awaits = {}
    assert uses_without_a_wait(code)


def test_the_assemblers_own_fault_is_found(monkeypatch, tmp_path):
    if not (case := FAULTY_CASES.get(nvrtc.nvrtc.nvrtcVersion()[1:])):
        pytest.skip("cases of the fault are known only for NVRTC 13.0 and 13.5")
    fault = Fault("gemm/gpu/tensor.cl", "} AwaitSums(sums, zero);", "}")
    monkeypatch.setattr(sources, "read_kernel_file", fault.reader())
    found = uses_without_a_wait(compiled(*case, tmp_path))
    assert any("DMMA" in use for _, use in found)  # The use can also be a spill of the sum.
