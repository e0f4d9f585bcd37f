// SPDX-License-Identifier: MIT
#include "graph/run_context.h"

#include <fmt/core.h>

#include <cstdio>

namespace framelane::graph {

void RunContext::configure(const RunOptions& options) {
    constexpr int kMaxThreads = 256;
    if (options.threads < 0 || options.threads > kMaxThreads)
        throw Error(ErrorCode::BadInput, fmt::format("cannot work with {} threads", options.threads),
                    fmt::format("use 1 to {}, or 0 for one a core", kMaxThreads));
    options_ = options;
    workers_.emplace(options.threads);
}

RunContext::Segment::Segment(RunContext& whole)
    : onStop(whole.stop.token(), [this, &whole] { stopLike(whole); }),
      onAbort(whole.abort.token(), [this] { cancel(); }) {
    options_ = whole.options();
}

RunState& RunContext::addSegment() {
    return segments_.emplace_back(*this);
}

void RunContext::failSegments() {
    for (Segment& segment : segments_)
        segment.fail();
}

void RunContext::notify(const Event& event) {
    const std::lock_guard lock(eventMutex_);
    if (options_.onEvent)
        options_.onEvent(event);
    else
        std::fputs(fmt::format("framelane: {}: {}\n", event.stage, event.message).c_str(), stderr);
}

}  // namespace framelane::graph
