// SPDX-License-Identifier: MIT
// One frame's place on the device.
#pragma once

#include "buffers.h"

namespace framelane::cuda {

/// What the slots of one stage share. Uploads have a stream of their own, so that they overlap the user's
/// work.
struct Streams {
    explicit Streams(const std::shared_ptr<const Context>& owner)
        : context(owner),
          upload(std::make_shared<StreamTimeline>(owner, kStreamNonBlocking)),
          user(std::make_shared<StreamTimeline>(owner, kStreamDefault)) {}

    std::shared_ptr<const Context> context;
    std::shared_ptr<StreamTimeline> upload;
    /// It is ordered with CUDA's legacy default stream, so code that names no stream is safe too.
    std::shared_ptr<StreamTimeline> user;
};

/// A slot holds an uploaded frame, or refers to one that is on the GPU already. The stage fills it while no
/// frame refers to it. After that, any thread may call submit().
class Slot : public Mirror {
public:
    using Imports = std::array<std::shared_ptr<const ImportedBuffer>, kMaxPlanes>;

    Slot(const Streams& streams, const VideoFormat& format);
    ~Slot() override;

    /// Gets ready for upload(). It does nothing the second time.
    void allocate(bool staged);
    /// Waits until the device has finished with the slot's last frame. False if `stop` ended the wait.
    bool waitUntilIdle(const std::stop_token& stop);

    /// Queues the transfer of a frame in host memory. If it is `staged`, the CPU first copies the frame into
    /// pinned memory. Otherwise it must be registered, and kept until the result signals.
    Fence upload(const ReadView& pixels, bool staged);
    /// Refers to a complete frame in Vulkan's memory, given the import of each of its buffers.
    void alias(const Layout& layout, Imports imports);

    Fence submit(const Frame& frame, const Function& function) override;
    int device() const override { return streams_.context->ordinal(); }
    void synchronize() override;

private:
    void queueTransfer(const Plane<const uint8_t>& from, const DevicePlane& to);

    Streams streams_;
    Layout packed_;
    Owned<DeviceAddress, &Driver::memFree> memory_;
    Owned<void*, &Driver::memFreeHost> staging_;
    Owned<Handle, &Driver::eventDestroy> uploadEvent_;
    Imports imports_;
    std::array<DevicePlane, kMaxPlanes> planes_{};
    Fence uploaded_;
    std::mutex mutex_;
    Fence used_;  ///< The user's last work on the frame.
};

}  // namespace framelane::cuda
