// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/stage_context.h>
#include "frame/copier.h"

namespace framelane::lending {

/// Copies the frames that cannot be lent where they lie into a pool of the lender's own, and declares each
/// copy. One thread at a time may use it.
class CopyFallback {
public:
    /// The context outlives it.
    CopyFallback(const BufferRequirements& requirements, Allocator allocator, StageContext& context)
        : copier_(requirements, allocator), context_(context) {}

    /// The pool that such frames are copied into. It is made when it is first asked for. Give its supply to
    /// Admission before the first copy.
    Pool& poolFor(const VideoFormat& format, const Layout& layout) { return copier_.poolFor(format, layout); }
    /// Frees the pool, once frames are lent in place again.
    void reset() { copier_.reset(); }

    /// Waits for a free buffer unless the stream is live. Empty if there is none, which is counted as a
    /// drop, or if `stop` ended the wait. Throws if copies are forbidden.
    Frame copy(const Frame& frame, std::string_view reason, bool live, const std::stop_token& stop);

private:
    Copier copier_;
    StageContext& context_;
};

}  // namespace framelane::lending
