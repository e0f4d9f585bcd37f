// SPDX-License-Identifier: MIT
// Which streams are published on this host, and how they are doing. Any thread may use all of it.
#pragma once

#include <framelane/options.h>

#include <chrono>
#include <span>

namespace framelane {

/// Latency over the last 128 frames.
struct Latency {
    uint64_t p50Us = 0;
    uint64_t p99Us = 0;
};

struct SubscriberStatus {
    uint64_t id = 0;   ///< Unique for the life of the publisher.
    std::string name;  ///< As the subscriber gave it, in printable ASCII.
    int pid = 0;       ///< In the publisher's PID namespace; 0 if it is outside that.
    uint32_t uid = 0;
    std::optional<int> edit;  ///< An editor's position.
    Policy policy = Policy::Latest;
    int hold = 0;
    int held = 0;           ///< Frames that it has taken, or that are queued for it.
    bool canWrite = false;  ///< It is an editor, or has been given a writable dma-buf.
    bool evicted = false;   ///< It gets no more frames, and has not hung up yet.
    uint64_t frames = 0;    ///< Frames that it took and gave back.
    uint64_t dropped = 0;   ///< Frames that it missed, or dropped itself.
    Latency handOff;        ///< From offering a frame until the subscriber takes it.
    /// Of `dropped`, those that its own pipeline dropped after taking them, as it reports.
    uint64_t droppedByReader = 0;
    bool optional = false;  ///< An editor whose position is not required when it fails.
};

struct StreamStatus {
    std::string name;
    std::string directory;
    /// Why the publisher could not be asked. If this is not empty, nothing below is known.
    std::string problem;

    int pid = 0;  ///< In the asker's PID namespace; 0 if it is outside that.
    std::optional<VideoFormat> format;
    std::string memory;  ///< "dma-buf" or "memfd"; empty until it is known.
    bool live = false;
    uint64_t frames = 0;         ///< Frames that went out to the readers, if there were any.
    double framesPerSecond = 0;  ///< Over the last two seconds.
    uint64_t dropped = 0;        ///< In the publisher's pipeline, or among its editors.
    uint64_t copiedBytes = 0;    ///< In the publisher's pipeline.
    /// The time until a frame is offered to readers. It counts from the frame's timestamp if that is
    /// monotonic, and else from its publication.
    Latency latency;
    int buffers = 0;           ///< Buffers that have been published and still exist.
    int reserved = 0;          ///< Frames set aside for subscribers.
    uint64_t generations = 0;  ///< How often editors have had the buffers replaced.
    uint64_t refusals = 0;
    uint64_t evictions = 0;
    std::vector<int> absentEditors;  ///< Required positions that nobody fills, also after a crash.
    std::vector<SubscriberStatus> subscribers;
};

/// Where streams are published by default: FRAMELANE_DIR, else $XDG_RUNTIME_DIR/framelane, else
/// /run/framelane.
FRAMELANE_API std::string streamDirectory();

/// Asks every live publisher, in order of name. Without a `directory` it looks where subscribers do: in
/// streamDirectory(), then in /run/framelane. It waits `timeout` in all for those that do not answer.
FRAMELANE_API std::vector<StreamStatus> listStreams(
    const std::string& directory = {}, std::chrono::milliseconds timeout = std::chrono::seconds(2));

/// The list as `framelane streams --json` gives it.
FRAMELANE_API std::string toJson(std::span<const StreamStatus> streams);

}  // namespace framelane
