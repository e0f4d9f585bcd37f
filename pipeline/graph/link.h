// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/stage_context.h>
#include <framelane/stream_config.h>

#include <mutex>

namespace framelane::graph {

class Node;

/// The queue at the end of a link. While its frames are not live, every kind but Latest waits when it is
/// full.
struct QueueRule {
    enum class Kind : uint8_t {
        Wait,        ///< The stage before it waits.
        DropNewest,  ///< A new frame that does not fit is dropped.
        DropOldest,  ///< The oldest frame is dropped, and a stage that has fallen behind skips to the newest.
        Fresh,       ///< As DropOldest, but the stage before it waits for as long as this one keeps up.
        Latest,      ///< The oldest frame is dropped, whether the frames are live or not.
    };

    /// The capacity for frames of this format.
    int capacityFor(const VideoFormat& format) const;
    int largestCapacity() const;

    Kind kind = Kind::Wait;
    int capacity = 0;
    /// The capacity grows with the frame rate, so that a recorder rides out a hiccup.
    bool coversHiccups = false;
    /// The user asked for this queue, and so for a thread behind it.
    bool chosen = false;
};

/// Joins a stage's output to an input of another, and keeps the accounts of what passes. The public members
/// are fixed before the run; any thread may call the rest.
class Link {
public:
    /// Null for the frames that a program gives to a stage outside a pipeline.
    Node* from = nullptr;
    Node* to = nullptr;
    int port = 0;  ///< Which input of `to` this is.
    QueueRule queue;

    /// Records the latest format, and the kind of memory if it is known.
    void describe(const StreamConfig& config);
    std::optional<VideoFormat> format() const;

    /// Records the route of the stage at one end: `side` is that stage's. It withdraws that stage's reason to
    /// copy, unless bytes have been copied for it.
    void setRoute(Side side, const Route& route);
    /// False if that stage had already given a reason.
    bool setCopyReason(Side side, std::string_view reason);

    void countCopy(size_t bytes);
    void countDma(size_t bytes);
    void countDropped(uint64_t frames);

    /// Without the stages' names.
    LinkReport report() const;

private:
    mutable std::mutex mutex_;
    LinkReport report_;
    std::array<std::string, 2> copyReasons_;  ///< By the Side of the stage that copies.
};

}  // namespace framelane::graph
