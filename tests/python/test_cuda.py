# SPDX-License-Identifier: MIT
"""DLPack after a `cuda` stage, on the stand-in for NVIDIA's driver. The consumer is this file's own."""

import ctypes
import threading
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
from support import PATIENCE, counter

import framelane as fl

cuda = ctypes.CDLL("libcuda.so.1")
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


# As dlpack.h 1.0, cuda.h and tests/cuda/stand_in.h declare them.
Versioned = structure(
    version=c_uint32 * 2,
    context=c_void_p,
    deleter=c_void_p,
    flags=c_uint64,
    data=c_void_p,
    device=c_int32 * 2,
    ndim=c_int32,
    type=c_uint8 * 2,
    lanes=c_uint16,
    shape=POINTER(c_int64),
    strides=POINTER(c_int64),
    offset=c_uint64,
)
End = structure(
    x=c_size_t, y=c_size_t, kind=c_int32, host=c_void_p, device=c_void_p, array=c_void_p, pitch=c_size_t
)
Copy = structure(source=End, target=End, width=c_size_t, height=c_size_t)
StandIn = structure(
    bytes_up=c_uint64,
    made=c_int32 * 4,
    objects=c_int32,
    violations=c_int32,
    read_only=c_uint8,
    paused=c_uint8,
)
stand_in = StandIn.in_dll(cuda, "cudaStandIn")


@pytest.fixture
def consumer():
    """A library with a stream of its own, whose one kernel downloads a tensor."""
    context, stream, pinned = c_void_p(), c_void_p(), c_void_p()
    assert (
        cuda.cuInit(0)
        == cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
        == cuda.cuCtxPushCurrent_v2(context)
        == 0
    )
    assert (
        cuda.cuStreamCreate(byref(stream), 1) == cuda.cuMemHostAlloc(byref(pinned), c_size_t(65536), 0) == 0
    )

    class Consumer:
        result = np.ctypeslib.as_array(ctypes.cast(pinned, POINTER(c_uint8)), [65536])

        def take(self, pixels):
            self.capsule = pixels.__dlpack__(stream=stream.value, max_version=(1, 0))
            return Versioned.from_address(capsule_pointer(self.capsule, b"dltensor_versioned"))

        def queue_download(self, tensor):
            size = tensor.shape[0] * tensor.strides[0] * tensor.type[1] // 8
            copy = Copy(
                End(kind=2, device=tensor.data, pitch=size), End(kind=1, host=pinned, pitch=size), size, 1
            )
            assert cuda.cuMemcpy2DAsync_v2(byref(copy), stream) == 0
            return self.result[:size]

        def wait(self):
            assert cuda.cuStreamSynchronize(stream) == 0

    yield Consumer()
    assert cuda.cuStreamDestroy_v2(stream) == 0
    cuda.cuCtxPopCurrent_v2(byref(context))
    assert stand_in.violations == 0


def test_a_tensor_is_exported_on_the_device_and_the_array_stays_on_the_host(consumer):
    frames = fl.frames("pattern kind=moving width=32 height=16 frames=12 ! convert format=rgbp-f32 ! cuda")
    for frame in frames:
        assert frame.__dlpack_device__() == (2, 0) and not frame.writable
        tensor = consumer.take(frame)
        assert (tensor.version[0], tensor.flags, tensor.device[:], tensor.type[:]) == (1, 1, [2, 0], [2, 32])
        assert (tensor.shape[: tensor.ndim], tensor.strides[: tensor.ndim]) == ([3, 16, 32], [512, 32, 1])
        downloaded = consumer.queue_download(tensor)
        consumer.wait()
        assert downloaded.tobytes() == np.asarray(frame).tobytes()
    assert (frames.report()["copied_bytes"], frames.report()["dma_bytes"]) == (0, 12 * 3 * 512 * 4)


def test_each_plane_of_yuv_is_exported_on_the_device(consumer):
    frame = next(fl.frames("pattern format=nv12 width=32 height=16 ! cuda"))
    tensor = consumer.take(frame.plane(1))
    downloaded = consumer.queue_download(tensor)
    consumer.wait()
    assert tensor.shape[:3] == [8, 16, 2] and downloaded.tobytes() == frame.planes[1].tobytes()


def test_a_frame_goes_back_only_after_the_consumers_queued_work(consumer):
    frames = fl.frames(f"{counter(2)} ! cuda")
    next(frames)
    tensor = consumer.take(next(frames))
    assert list(frames) == []
    stand_in.paused = True
    try:
        downloaded = consumer.queue_download(tensor)
        release = threading.Thread(target=delattr, args=[consumer, "capsule"])
        release.start()
        release.join(0.05)
        assert release.is_alive()
    finally:
        stand_in.paused = False
    release.join(PATIENCE)
    assert (downloaded == 1).all()
