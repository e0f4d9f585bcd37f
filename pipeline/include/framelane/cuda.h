// SPDX-License-Identifier: MIT
// Frames for your CUDA code, after a `cuda` stage. This header needs no CUDA toolkit. See docs/cuda.md.
#pragma once

#include <framelane/stage.h>

struct CUstream_st;

namespace framelane::cuda {

/// A CUstream, which is also a cudaStream_t.
using Stream = CUstream_st*;

struct DevicePlane {
    uint64_t address = 0;  ///< A CUdeviceptr, in the device's primary context.
    size_t stride = 0;
    size_t rowBytes = 0;
    int rows = 0;

    /// The address as a kernel's argument. The CPU cannot read through it.
    template <class T = uint8_t>
    const T* data() const {
        return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
    }
};

/// A frame's pixels in a CUDA device's memory, for work that you queue on `stream`. They are read-only.
struct DeviceFrame {
    const Frame& frame;  ///< For the format, metadata and attachments.
    std::span<const DevicePlane> planes;
    Stream stream = nullptr;  ///< Work on it starts once the pixels have arrived.
    int device = 0;           ///< CUDA's number for the GPU.
};

/// It is called with the device's primary context current, and need not wait for the work that it queues.
using Function = std::function<void(const DeviceFrame&)>;

/// A stage that calls `function` for each frame, which then passes on. The frame's memory is not reused until
/// the work that the function queued has finished.
FRAMELANE_API StageSpec inspect(Function function);

/// Calls `function` now, for a frame that has passed a `cuda` stage, and throws BadInput for any other. Keep
/// the frame until the result signals, which it does when the queued work has finished. Any thread may call
/// it.
[[nodiscard]] FRAMELANE_API Fence submit(const Frame& frame, const Function& function);

/// CUDA's number for the GPU that has the frame's pixels, or nothing if submit() would refuse the frame.
FRAMELANE_API std::optional<int> deviceOf(const Frame& frame);
/// Waits for all work in the primary context of the frame's GPU. Call it before you let go of a frame that
/// work may use on streams that you do not know. Throws as submit() does.
FRAMELANE_API void synchronize(const Frame& frame);

/// What the `cuda` module adds to a frame: its pixels, as CUDA reaches them. Programs have no use for it.
class FRAMELANE_API Mirror {
public:
    virtual ~Mirror() = default;

    // These do the work of the functions above.
    virtual Fence submit(const Frame& frame, const Function& function) = 0;
    virtual int device() const = 0;
    virtual void synchronize() = 0;

    /// The frame and its later copies share the mirror, until they are written to or cropped.
    static void attach(Frame& frame, std::shared_ptr<Mirror> mirror);
};

}  // namespace framelane::cuda
