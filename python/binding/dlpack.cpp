// SPDX-License-Identifier: MIT
// Exports by DLPack. Its structures are declared here, as Debian 12's header predates version 1.0.
#include "array.h"

namespace framelane::python {
namespace {

constexpr int kDlpackCpu = 1;
constexpr int kDlpackCuda = 2;
constexpr intptr_t kLegacyDefaultStream = 1;

/// DLTensor.
struct Tensor {
    void* data;
    int32_t deviceType;
    int32_t deviceId;
    int32_t dimensions;
    uint8_t typeCode;
    uint8_t typeBits;
    uint16_t typeLanes;
    int64_t* shape;
    int64_t* strides;  ///< In elements.
    uint64_t byteOffset;
};

/// DLManagedTensor.
struct LegacyTensor {
    static constexpr const char* kCapsule = "dltensor";

    Tensor tensor;
    void* context;
    void (*deleter)(LegacyTensor*);
};

/// DLManagedTensorVersioned.
struct VersionedTensor {
    static constexpr const char* kCapsule = "dltensor_versioned";
    static constexpr uint64_t kReadOnly = 1;

    uint32_t majorVersion = 1;
    uint32_t minorVersion = 0;
    void* context;
    void (*deleter)(VersionedTensor*);
    uint64_t flags;
    Tensor tensor;
};

/// Its consumer may delete it on any thread, with or without the GIL.
template <class Managed>
struct Export {
    Managed managed;
    std::shared_ptr<Lease> lease;
    std::array<int64_t, 3> shape{};
    std::array<int64_t, 3> strides{};
};

template <class Managed>
py::object makeCapsule(Managed managed, const Pixels& pixels, const Array& array, DlpackDevice device) {
    std::unique_ptr<Export<Managed>> owned(new Export<Managed>{managed, pixels.lease});
    for (int axis = 0; axis < array.dimensions; ++axis) {
        if (array.strides[axis] % array.type.bytes != 0)
            throw py::buffer_error(
                "the frame's stride is not a whole number of samples, as DLPack needs\n  export "
                "np.array(frame)");
        owned->shape[axis] = array.shape[axis];
        owned->strides[axis] = array.strides[axis] / array.type.bytes;
    }
    owned->managed.tensor = {.data = array.data,
                             .deviceType = device.first,
                             .deviceId = device.second,
                             .dimensions = array.dimensions,
                             .typeCode = array.type.dlpackCode,
                             .typeBits = uint8_t(8 * array.type.bytes),
                             .typeLanes = 1,
                             .shape = owned->shape.data(),
                             .strides = owned->strides.data()};
    owned->managed.context = owned.get();
    owned->managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
    PyObject* capsule = PyCapsule_New(&owned->managed, Managed::kCapsule, [](PyObject* self) {
        // A consumer renames the capsule when it takes the tensor over.
        if (!PyCapsule_IsValid(self, Managed::kCapsule))
            return;
        auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::kCapsule));
        unused->deleter(unused);
    });
    if (!capsule)
        throw py::error_already_set();
    std::ignore = owned.release();
    return py::reinterpret_steal<py::object>(capsule);
}

}  // namespace

DlpackDevice dlpackDevice(const Pixels& pixels) {
    const std::optional<int> gpu = cuda::deviceOf(pixels.lease->frame());
    return {gpu ? kDlpackCuda : kDlpackCpu, gpu.value_or(0)};
}

py::object exportDlpack(const Pixels& pixels, DlpackDevice device, std::optional<intptr_t> stream,
                        bool versioned) {
    Lease& lease = *pixels.lease;
    const bool onHost = device == DlpackDevice{kDlpackCpu, 0};
    if (!onHost && device != dlpackDevice(pixels))
        throw py::buffer_error(
            "the frame is not on that device\n  end the description with: ... ! cuda device=N");
    const Array array = onHost ? arrayOf(pixels, lease.hostPlanes())
                               : arrayOf(pixels, lease.devicePlanes(stream.value_or(kLegacyDefaultStream) !=
                                                                    kLegacyDefaultStream));
    if (!versioned)
        return makeCapsule(LegacyTensor{}, pixels, array, device);
    return makeCapsule(VersionedTensor{.flags = lease.writable() ? 0 : VersionedTensor::kReadOnly}, pixels,
                       array, device);
}

}  // namespace framelane::python
