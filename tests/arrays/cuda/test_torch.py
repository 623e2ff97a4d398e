"""torch tensors in CUDA memory."""

import pytest

import sdgemm
from sdgemm import reference
from sdgemm.core.arithmetic import MODES
from tests.support.bits import assert_same_bits, rough

torch = pytest.importorskip("torch", reason="pip install torch")
_A_WHILE = 400_000_000  # clock cycles

pytestmark = pytest.mark.gpu


def on_gpu(array):
    return torch.from_numpy(array).cuda()


@pytest.mark.parametrize("mode", MODES)
def test_views_give_tensors_with_the_reference_bits(mode):
    a, b, cd = rough(3, 70, 9001), rough(45, 4500), rough(3, 45, 69, dtype="f8")
    expected = reference.sdgemm(a[:, 1:, 1::2], b.T, 0.3, -2, cd.mT, mode=mode)
    given = on_gpu(cd).mT
    result = sdgemm.sdgemm(on_gpu(a)[:, 1:, 1::2], on_gpu(b).T, 0.3, -2, given, mode=mode)
    assert result.cd is given
    assert result.c.is_cuda
    assert_same_bits(result.cd.cpu(), expected[0])
    assert_same_bits(result.c.cpu(), expected[1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_are_widened_with_no_copy(dtype):
    a = on_gpu(rough(2048, 2048)).to(getattr(torch, dtype))
    sdgemm.matmul(a, a)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = sdgemm.matmul(a, a)
    assert torch.cuda.max_memory_allocated() - before == result.nbytes
    wide = a.float().cpu().numpy()
    assert_same_bits(result[:2].cpu(), reference.sdgemm(wide[:2], wide, mode="double-product")[0])


def test_work_follows_the_current_stream_and_the_host_does_not_wait():
    a, b = rough(300, 5000), rough(5000, 20)
    source, y, side = on_gpu(a), on_gpu(b), torch.cuda.Stream()
    with torch.cuda.stream(side):
        for _ in range(2):  # The first round loads every kernel, which may wait.
            torch.cuda.synchronize()
            x = torch.zeros_like(source)
            torch.cuda._sleep(_A_WHILE)
            x.copy_(source)
            consumed = sdgemm.matmul(x, y).clone()
            still_running = not side.query()
    side.synchronize()
    assert still_running
    assert_same_bits(consumed.cpu(), reference.sdgemm(a, b, mode="double-product")[0])


def test_inputs_may_be_dropped_right_after_the_call():
    a, b = rough(300, 500), rough(500, 20)
    x, y, side = on_gpu(a), on_gpu(b), torch.cuda.Stream()
    sdgemm.matmul(x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(_A_WHILE)
        result = sdgemm.matmul(x, y)
    del x, y
    squatters = [torch.full(shape, torch.nan, device="cuda") for shape in (a.shape, b.shape) * 4]
    torch.cuda.synchronize()
    assert all(squatter.isnan().all() for squatter in squatters)
    assert_same_bits(result.cpu(), reference.sdgemm(a, b, mode="double-product")[0])


def test_a_row_has_the_same_bits_alone_and_among_4096():
    a, b = on_gpu(rough(4096, 4096)), on_gpu(rough(4096, 4096, seed=1))
    together = sdgemm.matmul(a, b)
    for row in (0, 1234, 4095):
        assert_same_bits(sdgemm.matmul(a[row], b).cpu(), together[row].cpu())


def test_an_output_that_is_an_input():
    a = rough(200, 200)
    x = on_gpu(a)
    sdgemm.matmul(x, x, out=x)
    assert_same_bits(x.cpu(), reference.sdgemm(a, a, mode="double-product")[1])


def test_a_repeated_call_is_checked_like_the_first():
    a, cd = rough(200, 200), rough(200, 200, dtype="f8")
    expected = reference.sdgemm(a, a, 2, 3, cd)
    for c_is_a in (False, False, True):
        x, given = on_gpu(a), on_gpu(cd)
        c = x if c_is_a else torch.empty_like(x)
        assert_same_bits(sdgemm.sdgemm(x, x, 2, 3, given, outputs="c").c.cpu(), expected[1])
        assert sdgemm.sdgemm(x, x, 2, 3, given, c=c) == (given, c)
        assert given._version == 1
        assert_same_bits(given.cpu(), expected[0])
        assert_same_bits(c.cpu(), expected[1])
    with pytest.raises(ValueError, match="requires grad"):
        sdgemm.sdgemm(x.requires_grad_(), x, 2, 3, given, outputs="c")


@pytest.mark.parametrize("mode", ["double-product", "float-product", "correctly-rounded"])
@pytest.mark.parametrize("memory_limit", [None, 8 << 20])
def test_a_repeated_call_of_several_launches_takes_new_data_and_scalars(mode, memory_limit):
    for seed in range(3):
        a, b, cd = rough(9000, 700, seed=seed).T, rough(9000, 600, seed=seed), rough(700, 600, seed=seed, dtype="f8")
        x, y, scalars = on_gpu(a.T).T, on_gpu(b), (seed + 0.3, -0.7 - seed)
        results = sdgemm.sdgemm(x, y, *scalars, on_gpu(cd), mode=mode, memory_limit=memory_limit)
        for ours, expected in zip(results, reference.sdgemm(a[::233], b, *scalars, cd[::233], mode=mode), strict=True):
            assert_same_bits(ours[::233].cpu(), expected)


def test_a_call_can_be_captured_in_a_graph():
    a = rough(64, 9000)
    x, graph = torch.zeros(64, 9000, device="cuda"), torch.cuda.CUDAGraph()
    sdgemm.matmul(x, x.T)
    with torch.cuda.graph(graph):
        result = sdgemm.matmul(x, x.T)
    x.copy_(on_gpu(a))
    graph.replay()
    assert_same_bits(result.cpu(), reference.sdgemm(a, a.T, mode="double-product")[0])


def test_the_operator_has_the_cpus_gradients():
    gradients = []
    for place in ("cpu", "cuda"):
        a, b = (torch.from_numpy(x).to(place).requires_grad_() for x in (rough(30, 40), rough(40, 50)))
        sdgemm.torch.matmul(a, b).backward(torch.from_numpy(rough(30, 50, dtype="f8")).to(place))
        gradients.append((a.grad.cpu(), b.grad.cpu()))
    for ours, expected in zip(*gradients, strict=True):
        assert_same_bits(ours, expected)


def test_refusals():
    x = torch.ones(2, 2, device="cuda")
    with pytest.raises(ValueError, match="a is on cuda:0 and b is on cpu"):
        sdgemm.sdgemm(x, x.cpu())
    with pytest.raises(ValueError, match="the arrays are on cuda:0"):
        sdgemm.sdgemm(x, x, device="opencl:0")
    with pytest.raises(MemoryError, match=r"8\.0 TiB"):
        sdgemm.sdgemm(x[:1, :1].expand(2**20, 1), x[:1, :1].expand(1, 2**20))
    assert sdgemm.matmul(x, x, device="gpu").tolist() == [[2, 2], [2, 2]]
    assert sdgemm.matmul(x[:0], x).shape == (0, 2)


def test_an_operand_of_more_than_two_billion_elements():
    if torch.cuda.mem_get_info()[0] < 10 << 30:
        pytest.skip("it takes 10 GiB of GPU memory")
    a, b = torch.zeros(2**15 + 1, 2**16, device="cuda"), rough(2**16, 3)
    a[-1] = on_gpu(last := rough(2**16))
    for result in (sdgemm.matmul(a, on_gpu(b)), sdgemm.matmul(on_gpu(b).T, a.T).T):
        assert not result[:-1].any()
        assert_same_bits(result[-1:].cpu(), reference.sdgemm(last[None], b, mode="double-product")[0])
