// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

namespace framelane::graph {

/// For a Filter with one input that works on several frames at once, on threads of its own. The graph begins
/// each frame when it arrives, and calls process() for it when it is ready, in the order of arrival. A stage
/// must also process a frame that was not begun, and prepare() forgets those that were.
class Lookahead {
public:
    virtual ~Lookahead() = default;

    /// How many frames may be begun at once, as the stage is now prepared. With 1, none is. The stage's
    /// contract must keep one frame less than this.
    virtual int depth() const = 0;
    virtual void begin(const Frame& input) = 0;
    /// How many frames are begun and not yet processed.
    virtual int begun() const = 0;
    /// Returns -1 if the oldest of them is ready, and else an fd that is readable when it is worth asking
    /// again.
    virtual int pendingFd() = 0;
    /// How long the oldest took to get ready.
    virtual int64_t readyAfterNs() const = 0;
};

}  // namespace framelane::graph
