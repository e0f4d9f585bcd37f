// SPDX-License-Identifier: MIT
// What a pipeline plans to do and what it has done. Plain values, usable from any thread.
#pragma once

#include <framelane/format.h>

#include <optional>
#include <string>
#include <vector>

namespace framelane {

struct LinkReport {
    std::string from;
    std::string to;
    std::optional<VideoFormat> format;  ///< None until the source knows it.
    std::string memory;                 ///< "dma-buf", "memfd", "file", "host" or "device".
    std::string route;                  ///< How `to` reaches the pixels, or "copy".
    std::string reason;                 ///< Why the link copies, and the remedy. Empty if it does not.
    uint64_t copiedBytes = 0;
    uint64_t dropped = 0;
    uint64_t dmaBytes = 0;  ///< Moved to or from a device's own memory, without the CPU.
    std::string note;       ///< Why this route was chosen, where there was a choice.
};

struct PoolReport {
    std::string allocator;
    int frames = 0;
    uint64_t bytes = 0;
    size_t stride = 0;
    std::string note;  ///< Why a better allocator was not used.
};

/// The memory that a stage has registered with a network provider, at its largest.
struct RegistrationReport {
    uint64_t regions = 0;
    uint64_t bytes = 0;
    uint64_t pageBytes = 0;           ///< The largest page size that every region allows.
    uint64_t translationEntries = 0;  ///< What a card needs for them, each with its own largest pages.
    uint64_t registrations = 0;       ///< The number of registrations made so far.
};

/// The state of a `write` that makes a series of files.
struct RecorderReport {
    bool recording = false;  ///< False while it waits for its first frame, for a trigger or for disk space.
    uint64_t freeBytes = 0;  ///< On its file system, as of the last second.
};

struct StageReport {
    std::string name;
    std::string type;
    std::string on;    ///< "cpu", "opencl" or "vulkan".
    std::string path;  ///< The SIMD target, device or method; may be empty.
    uint64_t frames = 0;
    uint64_t ioBytes = 0;
    /// The time that a frame takes, without waiting for other stages.
    uint64_t p50Us = 0;
    uint64_t p99Us = 0;
    std::optional<PoolReport> pool;  ///< Where the stage's new frames come from.
    /// Only `serve` and `pull` have this.
    std::optional<RegistrationReport> registered;
    double busy = 0;  ///< The share of the last few seconds spent on its own work, from 0 to 1.
    /// The time from a frame's capture until this stage had finished it.
    uint64_t ageP50Us = 0;
    uint64_t ageP99Us = 0;
    /// How long it has worked on its oldest unfinished frame; 0 while it waits, and for a source.
    uint64_t currentFrameUs = 0;
    uint64_t repeated = 0;  ///< Frames that it sent or wrote again to fill time.
    uint64_t lostUs = 0;    ///< Stream time that is missing: a hole in capture, or a gap left in a file.
    std::string error;      ///< Why its branch has ended, if this stage failed.
    /// The time since it last finished a frame. None before the first.
    std::optional<uint64_t> lastFrameUs{};
    /// Only for a source: it has given a frame in the last two seconds, or the last three frame periods.
    std::optional<bool> signal{};
    std::optional<RecorderReport> recorder{};
};

struct Report {
    uint64_t frames = 0;  ///< The total of all sources.
    uint64_t dropped = 0;
    uint64_t copiedBytes = 0;
    uint64_t ioBytes = 0;  ///< What the kernel moved through files, pipes and sockets.
    std::vector<LinkReport> links;
    std::vector<StageReport> stages;
    std::string error;  ///< What ended the run, if it failed.
    uint64_t dmaBytes = 0;
    uint64_t repeated = 0;
    std::string bottleneck;  ///< The stage that holds the others up. Empty if none does.
};

FRAMELANE_API std::string toJson(const Report& report);

enum class EventKind : uint8_t {
    Warning,
    Copy,           ///< A link copies, and copies are allowed.
    FormatChanged,  ///< A source's format has changed after its first frame.
    SignalLost,
    SignalRestored,
    Disconnected,  ///< A device or stream has gone, and the stage waits for it.
    Connected,
    BranchFailed,  ///< A stage has failed, and the rest of a live pipeline goes on.
    BranchRestarted,
};

/// As Python and the GStreamer elements give it, such as "signal-lost".
FRAMELANE_API const char* toString(EventKind kind);

struct Event {
    EventKind kind = EventKind::Warning;
    std::string stage;
    std::string message;
};

}  // namespace framelane
