// SPDX-License-Identifier: MIT
// Where the frames of a `for` loop come from.
#pragma once

#include <framelane/stage.h>

#include "lease.h"

namespace framelane::python {

/// Any thread may call it. Only ended() may be called with the GIL.
class Reader {
public:
    /// One frame of each input.
    using Frames = std::vector<std::shared_ptr<Lease>>;

    Reader(std::shared_ptr<Account> owner, int frames) : account(std::move(owner)), hold(frames) {}
    virtual ~Reader() = default;

    /// Returns nothing once `timeout` has passed, and at the end.
    virtual Frames take(std::chrono::nanoseconds timeout) = 0;
    virtual bool ended() const = 0;
    /// Readable when take() has something to do.
    virtual int fd() = 0;
    /// Ends the frames for those who wait in take().
    virtual void close() = 0;

    const std::shared_ptr<Account> account;
    const Hold hold;
    std::atomic<size_t> inputs = 1;
    bool givesTuples = false;
};

/// Returns a sink, and the reader of its frames.
std::pair<StageSpec, std::shared_ptr<Reader>> makeLoopStage(std::shared_ptr<Account> account, int hold);

}  // namespace framelane::python
