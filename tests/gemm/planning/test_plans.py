"""Plans for devices that need not be present."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm.calls.placement import fastest_device
from sdgemm.core.arithmetic import MODES
from sdgemm.core.errors import LimitError
from sdgemm.core.int8_units import AVX512_VNNI, PMADDWD
from sdgemm.gemm.families import FAMILIES, Direct, PackedCpu, PackedGpu, Tensor
from sdgemm.gemm.forms import JOINED, PLAIN, SYMMETRIC
from sdgemm.gemm.planning import choose
from sdgemm.gemm.planning.choose import shipped_family
from sdgemm.gemm.planning.shapes import SHAPE_CLASSES, classify
from sdgemm.gemm.planning.shipped import SHIPPED, Row
from sdgemm.tools.tuning.candidates import candidates, representatives
from tests.support.devices import A100, AVX2, AVX512, DESCRIBED, H100, NATIVE, RADEON, T4
from tests.support.problems import demand_of, launches_of, plan_of, problem_of

LARGE = problem_of(4096, 4096, 4096)
sizes = st.integers(0, 20).flatmap(lambda bits: st.integers(2**bits, 2 ** (bits + 1)))


@pytest.mark.parametrize(
    ("described", "path", "origin"),
    [(H100, "tensor", "sm_90"), (A100, "tensor", "nvidia"), (T4, "packed", "gpu"), (RADEON, "packed", "gpu")],
)
def test_parameters_fall_back_from_architecture_to_vendor_to_kind(described, path, origin):
    plan = plan_of(LARGE, described, False)
    assert (plan.path, plan.origin) == (path, f"shipped for {origin}, shape class 'large'")


@pytest.mark.parametrize("shape", [(2, 9006, 2859), (54, 358, 21543), (652, 652, 3756), (4096, 4096, 4096)])
def test_the_tensor_family_packs_only_what_it_cannot_copy_as_it_stands(shape):
    real = problem_of(*shape)
    problems = (
        problem_of(*shape, dtype="complex64"),
        real._replace(forms=(JOINED, JOINED)),
        real._replace(forms=(SYMMETRIC, PLAIN)),
    )
    assert [choose.choose(x, H100, None, frozenset())[0].path for x in problems] == [
        "tensor",
        "tensor",
        "packed-tensor",
    ]


def test_tuned_parameters_are_packed_for_a_symmetric_operand(monkeypatch):
    monkeypatch.setattr(choose, "load_tuning", lambda _: {(LARGE.mode, "large"): TENSOR})
    family, origin = choose.choose(LARGE._replace(forms=(SYMMETRIC, PLAIN)), H100, None, frozenset())
    assert (family, origin[:5]) == (TENSOR.on_panels(), "tuned")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("described", [AVX512, *NATIVE], ids=lambda described: described.name)
def test_a_small_limit_serves_any_number_of_cores(described, mode):
    for cores in (1, 16, 192):
        plan = plan_of(problem_of(300, 300, 9000, mode), replace(described, compute_units=cores), True, None, 100_000)
        assert plan.footprint.total <= 100_000


def test_many_cores_under_a_limit_take_smaller_cache_blocks_and_no_more_steps():
    free, bound = (plan_of(LARGE, AVX512, True, None, limit) for limit in (1 << 30, 48 << 20))
    assert bound.step_count == free.step_count
    assert bound.family.block_rows < free.family.block_rows


@pytest.mark.parametrize(("path", "mode"), [("tensor", "double-product"), ("mma", "correctly-rounded")])
def test_pocl_5_is_refused_the_emulations_that_it_miscompiles(path, mode):
    assert plan_of(problem_of(99, 99, 99, mode), AVX512, True, path).path == path
    with pytest.raises(ValueError, match="PoCL 5"):
        plan_of(problem_of(99, 99, 99, mode), replace(AVX512, driver="Portable Computing Language 5.0"), True, path)


def test_a_device_own_parameters_come_first(monkeypatch):
    monkeypatch.setitem(
        SHIPPED,
        "Special",
        [Row(Direct(tile_rows=32, tile_columns=32, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4))],
    )
    assert plan_of(LARGE, replace(H100, name="Special"), False).origin.startswith("shipped for Special")


def test_the_cpus_vectors_set_the_tile():
    assert [plan_of(LARGE, described, True).family.vector_width for described in (AVX2, AVX512)] == [4, 8]


@pytest.mark.slow
@pytest.mark.parametrize("described", DESCRIBED, ids=lambda described: described.name)
def test_every_shape_class_has_a_representative_and_candidates(described):
    cases = representatives(described)
    assert cases.keys() == SHAPE_CLASSES.keys() or described.kind == "cpu"
    for shape, case in cases.items():
        if case.transposes == "nn":
            assert (
                classify(problem_of(case.m, case.n, case.k, batch=(case.batch,), dtype=case.dtype), described) == shape
            )
        for mode in () if described.is_native and shape == "dot" else MODES:  # The engine has one kernel for that.
            assert candidates(described, mode, case, shipped_family(described, mode, shape))


@pytest.mark.parametrize("shape", [(64, 64, 512), (4096, 4096, 32), (32, 1000, 1000)])
def test_a_gpu_with_slow_float64_takes_residues_early(shape):
    problem, rtx_4090 = problem_of(*shape, "correctly-rounded"), replace(A100, ptx_arch=89, local_memory=99 << 10)
    assert [plan_of(problem, gpu, False).path for gpu in (rtx_4090, A100)] == ["mma", "direct"]


def test_a_cpu_takes_residues_only_where_they_beat_compensated_sums():
    def path(size, mode="correctly-rounded", **facts):
        problem = problem_of(size, size, size, mode, dtype="int8" if mode == "integer" else "float32")
        return plan_of(problem, replace(NATIVE[2], **facts), True).path

    vnni = (PMADDWD, AVX512_VNNI)
    assert (path(2048), path(100), path(2048, int8_units=vnni)) == ("int8", "packed", "int8")
    assert (path(256, int8_units=vnni), path(2048, int8_units=(PMADDWD,))) == ("int8", "packed")
    assert path(100, "integer", int8_units=(PMADDWD,)) == "int8"


def test_a_cpus_residues_take_little_memory_where_k_is_cut_anyway():
    long, wide = (
        plan_of(problem_of(*x, "correctly-rounded"), NATIVE[2], True) for x in [(256, 256, 2**22), (4096,) * 3]
    )
    assert long.path == wide.path == "int8"
    assert long.footprint.total <= 192 << 20
    assert wide.block[-1] == 4096


def test_every_family_can_be_searched():
    for family in FAMILIES:
        assert any(not x.is_emulated(described) for described in DESCRIBED for x in family.search_space(described))


DIRECT = Direct(tile_rows=64, tile_columns=64, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4)
PACKED_GPU = PackedGpu(tile_rows=64, tile_columns=64, tile_k=16, stages=2, rows_per_thread=4, columns_per_thread=4)
TENSOR = Tensor(tile_rows=64, tile_columns=64, tile_k=16, stages=3, warp_rows=32, warp_columns=32, mma_m=16, mma_k=8)
PACKED_CPU = PackedCpu(
    vector_width=4, tile_rows=6, tile_columns=8, strip_rows=96, block_rows=96, block_columns=96, block_depth=256
)


@pytest.mark.parametrize(
    ("family", "described", "rule"),
    [
        (replace(DIRECT, tile_rows=48), H100, "powers of two"),
        (replace(DIRECT, rows_per_thread=3), H100, "divide the tile's"),
        (replace(DIRECT, rows_per_thread=0), H100, "positive integer"),
        (replace(DIRECT, rows_per_thread=2, columns_per_thread=2), RADEON, "at most 256 threads"),
        (
            Direct(tile_rows=128, tile_columns=128, tile_k=64, stages=4, rows_per_thread=8, columns_per_thread=8),
            A100,
            "49024 bytes of local memory",
        ),
        (replace(PACKED_GPU, rows_per_thread=2), H100, "in fours"),
        (TENSOR, A100, "sm_90"),
        (
            replace(TENSOR, tile_rows=16, tile_columns=32, tile_k=64, stages=4, warp_rows=16, warp_columns=8),
            H100,
            "two instructions",
        ),
        (replace(PACKED_CPU, tile_columns=10, block_columns=100), AVX2, "vector_width divides tile_columns"),
        (replace(PACKED_CPU, block_depth=24), AVX2, "multiple of 16"),
        (PACKED_CPU, H100, "a CPU"),
    ],
)
def test_illegal_parameters_are_refused_by_a_stated_rule(family, described, rule):
    with pytest.raises(ValueError, match=rule):
        plan_of(LARGE, described, False, family)


@pytest.mark.parametrize(
    ("path", "mode"), [("tensor", "double-product"), ("mfma", "integer"), ("mma", "correctly-rounded")]
)
def test_pocl_5_is_refused_every_emulation(path, mode):
    problem, pocl_5 = (
        problem_of(64, 64, 64, mode, dtype="int8"),
        replace(AVX512, driver="Portable Computing Language 5.0"),
    )
    assert plan_of(problem, AVX512, False, path).path == path
    with pytest.raises(ValueError, match="not PoCL 5"):
        plan_of(problem, pocl_5, False, path)


def test_tensor_cores_do_only_double_product():
    with pytest.raises(ValueError, match="mode is 'double-product'"):
        plan_of(problem_of(64, 64, 64, "float-product"), H100, False, "tensor")


@given(st.sampled_from(DESCRIBED), st.sampled_from(MODES), sizes, sizes, sizes, st.booleans(), st.integers(20, 30))
def test_a_plan_keeps_within_its_limit(described, mode, m, n, k, on_host, bits):
    assert plan_of(problem_of(m, n, k, mode), described, on_host, None, 2**bits).footprint.total <= 2**bits


@pytest.mark.parametrize(("mode", "usual"), [("float-product", "packed"), ("correctly-rounded", "wgmma")])
def test_a_limit_too_small_for_panels_takes_a_path_with_none(mode, usual):
    problem = problem_of(2000, 2000, 10**6, mode)
    assert plan_of(problem, H100, False).family.path == usual
    assert plan_of(problem, H100, False, None, 2**20).family.path == "direct"
    with pytest.raises(LimitError):
        plan_of(problem, H100, False, usual, 2**20)


@given(st.sampled_from([AVX2, AVX512]), sizes, sizes, sizes)
def test_a_cpu_needs_under_256_mib_and_copies_no_plain_array(described, m, n, k):
    plan = plan_of(problem_of(m, n, k), replace(described, max_allocation=1 << 50), True)
    assert plan.footprint.total < 256 << 20
    assert not any(plan.footprint.staged)


@pytest.mark.parametrize(("m", "n", "k"), [(3000, 3000, 3000), (400, 400, 10**6), (10**6, 64, 64)])
def test_ten_times_the_job_takes_about_ten_times_the_steps_and_no_more_memory(m, n, k):
    small, large = (plan_of(problem_of(m, n, k, batch=(count,)), AVX2, True) for count in (4, 40))
    assert large.step_count <= 20 * small.step_count
    assert large.footprint.total <= 2 * small.footprint.total


@pytest.mark.parametrize("described", [x for x in DESCRIBED if not x.is_native], ids=lambda described: described.name)
def test_the_direct_path_is_one_launch_with_no_workspace(described):
    plan = plan_of(problem_of(100, 200, 300, batch=(5,)), described, False, "direct")
    assert (len(launches_of(plan)), plan.footprint.workspace) == (1, 0)


RTX_4060 = replace(A100, name="RTX 4060", compute_units=24, ptx_arch=89)
INTEGRATED = replace(RADEON, name="Iris", vendor="other", compute_units=512)


@pytest.mark.parametrize(
    ("problem", "gpus", "expected"),
    [
        (LARGE, [H100], H100),
        (problem_of(16384, 1, 16384), [H100], AVX2),
        (LARGE, [INTEGRATED, A100], A100),
        (problem_of(8192, 8192, 8192), [RTX_4060], AVX2),
        (problem_of(8192, 8192, 8192, "float-block"), [RTX_4060], RTX_4060),
        (problem_of(8192, 8192, 8192, "correctly-rounded"), [RTX_4060], RTX_4060),
        (LARGE, [], AVX2),
    ],
)
def test_host_arrays_go_where_they_are_done_soonest(problem, gpus, expected):
    assert fastest_device(demand_of(problem), AVX2, lambda: gpus) is expected


def test_a_small_product_does_not_even_ask_for_the_gpus():
    assert fastest_device(demand_of(problem_of(256, 256, 256)), AVX2, pytest.fail) is AVX2
