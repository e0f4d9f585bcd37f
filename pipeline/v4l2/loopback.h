// SPDX-License-Identifier: MIT
// Copies frames out of v4l2loopback, whose writer goes round its ring of buffers whoever holds them.
#pragma once

#include <framelane/stage_context.h>

#include "v4l2/queue.h"

namespace framelane::v4l2 {

class LoopbackCopier {
public:
    static constexpr std::string_view kReason =
        "v4l2loopback overwrites the buffers that its reader holds; between Framelane programs, `publish` "
        "and "
        "`subscribe` share frames without a copy";

    LoopbackCopier(const Device& device, const Mode& mode, const PoolOptions& options);

    Pool& pool() { return pool_; }

    /// Returns a copy of a good buffer, which is one of `ringSize`. The result is empty if the pool has no
    /// room, or if the writer may have begun to overwrite the buffer before the copy was complete.
    Frame copy(const Captured& captured, int ringSize, StageContext& context);

private:
    bool mayBeOverwritten(uint32_t sequence, int ringSize) const;

    const Device& device_;
    Pool pool_;
};

}  // namespace framelane::v4l2
