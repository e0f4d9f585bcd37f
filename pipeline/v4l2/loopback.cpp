// SPDX-License-Identifier: MIT
#include "v4l2/loopback.h"

#include <framelane/adapter.h>

#include <algorithm>

#include "frame/layout.h"

namespace framelane::v4l2 {

LoopbackCopier::LoopbackCopier(const Device& device, const Mode& mode, const PoolOptions& options)
    : device_(device),
      pool_(hasRows(mode.delivered) ? Pool(mode.delivered, options)
                                    : Pool(mode.delivered, mode.layout, options)) {}

Frame LoopbackCopier::copy(const Captured& captured, int ringSize, StageContext& context) {
    Frame copy = mayBeOverwritten(captured.sequence, ringSize) ? Frame() : pool_.tryAcquire();
    if (!copy)
        return {};
    context.countCopy(Side::Output, payloadBytes(captured.frame.format(), captured.frame.layout()), kReason);
    copyFrame(captured.frame, copy);
    return mayBeOverwritten(captured.sequence, ringSize) ? Frame() : copy;
}

/// The writer returns to a buffer as soon as it has finished a frame in each of the others.
bool LoopbackCopier::mayBeOverwritten(uint32_t sequence, int ringSize) const {
    for (int index = 0; index < ringSize; ++index) {
        BufferCall call(device_, V4L2_MEMORY_MMAP, 1, index);
        // A buffer that the writer is filling, or has never filled, has the number 0.
        if (call.attempt(VIDIOC_QUERYBUF) == 0 && call.buffer.sequence != 0 &&
            int32_t(call.buffer.sequence - sequence) >= std::max(ringSize - 1, 1))
            return true;
    }
    return false;
}

}  // namespace framelane::v4l2
