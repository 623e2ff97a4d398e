"""The order of work for arrays that offer only the CUDA Array Interface. The driver here only takes notes."""

from itertools import count
from types import SimpleNamespace

import pytest

from sdgemm.core.layout import Layout
from tests.support.devices import H100

pytest.importorskip("cuda.core", reason="pip install 'sdgemm[cuda]'")
from cuda.bindings import driver as real

from sdgemm.arrays import foreign_cuda
from sdgemm.runtime.cuda import stream as cuda

OURS = foreign_cuda.LEGACY_STREAM


@pytest.fixture
def notes(monkeypatch):
    """Each (who waits, for whom)."""
    notes, recorded, events = [], {}, count(1)
    driver = SimpleNamespace(
        CUstream=int,
        CUevent_flags=real.CUevent_flags,
        CUpointer_attribute=real.CUpointer_attribute,
        CUdevice_attribute=real.CUdevice_attribute,
        cuDeviceGetAttribute=lambda *_: (0, 1),
        cuDevicePrimaryCtxRetain=lambda _: (0, 1),
        cuCtxGetCurrent=lambda: (0, 1),
        cuPointerGetAttribute=lambda _, address: (0, address >> 40),
        cuEventCreate=lambda _: (0, next(events)),
        cuEventDestroy=lambda _: (0,),
        cuEventRecord=lambda event, stream: (recorded.update({event: stream}),),
        cuStreamWaitEvent=lambda stream, event, _: (notes.append((stream, recorded[event])),),
        cuEventSynchronize=lambda event: (notes.append(("host", recorded[event])),),
        cuCtxSynchronize=lambda: (notes.append(("host", "device")),),
    )
    for module in (cuda, foreign_cuda):
        monkeypatch.setattr(module, "driver", driver)
        monkeypatch.setattr(module, "context_of", cuda._Context)
    monkeypatch.setattr(foreign_cuda, "cuda_device", lambda _: H100)
    monkeypatch.setattr(foreign_cuda, "_keeper", lambda: SimpleNamespace(submit=lambda *_: None))
    return notes


def guest(**changes):
    interface = {"version": 3, "shape": (2, 3), "typestr": "<f4", "data": (4096, False)}
    return SimpleNamespace(__cuda_array_interface__=interface | changes)


def opened(**given):
    return foreign_cuda.ForeignCudaArrays(given, None)


@pytest.mark.parametrize(
    ("changes", "before", "after"),
    [
        ({"stream": 70}, {(OURS, 50), (OURS, 70)}, {(50, OURS), (70, OURS)}),
        ({"stream": 2}, {(OURS, 50), (OURS, 2)}, {(50, OURS), (2, OURS)}),
        ({"stream": OURS}, {(OURS, 50)}, {(50, OURS)}),
        ({"stream": None}, {(OURS, 50)}, {("host", OURS)}),
        ({"version": 2}, {(OURS, 50), ("host", "device")}, {("host", OURS)}),
    ],
    ids=str,
)
def test_our_work_follows_the_producers_and_theirs_follows_ours(notes, changes, before, after):
    arrays = opened(a=guest(stream=50), b=guest(**changes))
    assert set(notes) == before
    notes.clear()
    arrays.finish(None)
    assert set(notes) == after


def test_a_result_from_the_namespace_is_ordered_on_its_own_stream(notes):
    a = guest(stream=50)
    namespace = SimpleNamespace(float64="f8", empty=lambda shape, dtype, device: guest(stream=90, typestr=dtype))
    a.device, a.__array_namespace__ = 0, lambda: namespace
    arrays = opened(a=a)
    arrays.new((2, 3), "float64")
    assert notes == [(OURS, 50), (OURS, 90)]
    arrays.finish(None)
    assert set(notes[2:]) == {(50, OURS), (90, OURS)}


@pytest.mark.parametrize(("names_a_stream", "after"), [(True, (50, OURS)), (False, ("host", OURS))])
def test_a_dlpack_array_is_ordered_back_too(notes, monkeypatch, names_a_stream, after):
    view = SimpleNamespace(ptr=4096, device_id=0, dtype="f4", shape=(2, 3), strides=(1, 2), readonly=False)
    monkeypatch.setattr(foreign_cuda, "StridedMemoryView", SimpleNamespace(from_dlpack=lambda *_: view))
    a = guest(stream=50) if names_a_stream else SimpleNamespace()
    a.__dlpack__ = None
    arrays = opened(a=a)
    arrays.finish(None)
    assert arrays.layout(1) == Layout("float32", (2, 3), (4, 8))
    assert notes == [after]


def test_the_interface_is_read_as_specified(notes):
    arrays = opened(a=guest(), b=guest(strides=(-4, 8), data=(8192, True)), c=guest(shape=(0, 3), data=(None, False)))
    assert [arrays.layout(slot).strides for slot in (1, 2, 3)] == [(12, 4), (-4, 8), (12, 4)]
    assert [arrays.is_writable(slot) for slot in (1, 2)] == [True, False]
    assert arrays.offsets == [0, 4096, 8192, 0]
    with pytest.raises(TypeError, match="b has a mask"):
        opened(a=guest(), b=guest(mask=guest()))
    with pytest.raises(ValueError, match="x is on cuda:0 and y is on cuda:1"):
        opened(x=guest(), y=guest(data=(1 << 40, False)))
    with pytest.raises(ValueError, match="a is byte-swapped"):
        opened(a=guest(typestr=">f4"))
