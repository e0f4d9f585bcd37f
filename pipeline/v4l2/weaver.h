// SPDX-License-Identifier: MIT
// Interleaves fields into frames, for devices that cannot.
#pragma once

#include <framelane/stage_context.h>
#include "v4l2/queue.h"

namespace framelane::v4l2 {

class Weaver {
public:
    static constexpr std::string_view kReason =
        "the device delivers its fields apart, and they are woven into frames; field=progressive passes "
        "them on as they are";

    Weaver(const Mode& mode, const PoolOptions& options);

    Pool& pool() { return pool_; }

    /// Takes a good buffer. Returns a frame once both of its fields are there, and the pool has room.
    std::optional<Captured> add(Captured captured, StageContext& context);

private:
    bool stacked_;
    bool bottomFirst_;
    Pool pool_;
    Captured waiting_;
};

}  // namespace framelane::v4l2
