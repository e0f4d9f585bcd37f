// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/report.h>

#include <functional>

namespace framelane {

enum class Copies : uint8_t { Warn, Forbid };

/// What a full queue does with one more frame.
enum class Policy : uint8_t {
    Queue,   ///< Keeps the order: a live source's frame is dropped, and any other source waits.
    Latest,  ///< Drops its oldest frame.
};

/// Settings for every stream that a run publishes or subscribes to.
struct ShareOptions {
    /// The stream directory. By default streamDirectory().
    std::string directory{};
    /// A group, by name or number, that may read. By default the umask decides who may.
    std::string group{};
    /// A group that may edit. By default only the publisher's user may.
    std::string editGroup{};
    /// True if a supervisor will start the publisher again, so that subscribers wait for it if it is stopped.
    bool supervised = false;
};

/// How a Pipeline or a Processor runs. A plain value.
struct RunOptions {
    Copies copies = Copies::Warn;
    /// Threads that work on one frame on the CPU. 0 is one for each core, up to 8.
    int threads = 0;
    /// Called for one event at a time, on the thread of the stage that raised it. By default each is
    /// written to stderr.
    std::function<void(const Event&)> onEvent{};
    /// A file for a Pipeline's report as JSON, written when the run ends; "-" is stdout.
    std::string reportPath{};
    ShareOptions share{};
    /// Names the Pipeline's control socket, NAME.control in the stream directory. By default it is the
    /// process ID, and the run goes on if the socket cannot be made.
    std::string name{};
    /// A group, by name or number, that may use the control socket besides the pipeline's own user.
    std::string controlGroup{};
    /// A file for a Pipeline's trace, in Chrome's JSON trace format.
    std::string tracePath{};
    /// Starts a failed branch of a live pipeline again, after a pause that grows with each failure.
    bool retryBranches = false;
    /// No sink replaces a file that has content: it takes the next free name instead.
    bool keepFiles = false;
};

}  // namespace framelane
