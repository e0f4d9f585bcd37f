// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/options.h>
#include <framelane/stream_config.h>

#include <stop_token>
#include <string_view>

namespace framelane {

class Cancel;
class Workers;

enum class Side : uint8_t { Input, Output };

/// A stage's place in its graph, for the defaults that depend on it.
struct StagePosition {
    /// It is the graph's only sink.
    bool onlySink = false;
    /// Its frames reach a recorder: `write`, `checksum`, or a `queue` with `policy=queue`.
    bool recorded = false;
    /// The nearest policy that the user chose before it, on a `queue` or on the source.
    std::optional<Policy> policy{};
    /// Its frames are lent by another process to be edited.
    bool inEditor = false;
};

/// What whoever runs a stage does for it: accounting, events, cancellation and threads. It outlives the
/// stage, and any thread may call it.
class FRAMELANE_API StageContext {
public:
    virtual ~StageContext() = default;

    /// Call it before each copy of pixels, planned or not. Throws if copies are forbidden.
    virtual void countCopy(Side side, size_t bytes, std::string_view reason) = 0;
    /// Bytes that the kernel moved through a file, pipe or socket.
    virtual void countIo(size_t bytes) = 0;
    /// Frames lost inside the stage, or before it if it is a source.
    virtual void countDropped(uint64_t frames) = 0;
    /// Bytes that a device moved between its own memory and the host's, without the CPU.
    virtual void countDma(Side /*side*/, size_t /*bytes*/) {}
    /// The same two, for any input of a stage that has several.
    virtual void countInputCopy(int /*input*/, size_t bytes, std::string_view reason) {
        countCopy(Side::Input, bytes, reason);
    }
    virtual void countInputDma(int /*input*/, size_t bytes) { countDma(Side::Input, bytes); }
    /// Frames that the stage sent or wrote again to fill time.
    virtual void countRepeated(uint64_t /*frames*/) {}
    /// Stream time that the stage leaves out of its output.
    virtual void countLostTime(int64_t /*nanoseconds*/) {}
    /// For a sink that records to a series of files.
    virtual void describeRecorder(const RecorderReport& /*state*/) {}
    virtual void notify(EventKind kind, std::string message) = 0;

    // These two are for a source, and for a stage whose contract has `ownPool`.
    /// What the stages downstream need of frames in this format, with the one that this stage is filling.
    /// Throws if they cannot take it.
    virtual BufferRequirements downstreamRequirements(const VideoFormat& /*format*/) { return {.frames = 1}; }
    /// Says what frames are coming: from a source's open() if that is known by then, and again for each new
    /// pool. Without it, the stages plan when the first frame arrives. `route` declares a copy made on the
    /// way in.
    virtual void announce(const StreamConfig& /*config*/, const Route& /*route*/ = {}) {}

    /// Every wait must end when this is requested: for a source at stop(), and for the rest at cancel().
    virtual const Cancel& cancel() const = 0;
    /// The token of cancel(), for a stage in a module.
    const std::stop_token& stopToken() const;
    /// At the end of its stream: whether the stage was cut short or will be started again, so that those who
    /// read from it should wait for it.
    virtual bool willRestart() const { return false; }
    virtual Workers& workers() = 0;
    /// Known from open() on.
    virtual StagePosition position() const { return {}; }
    /// The options of the run. Known from open() on.
    virtual RunOptions runOptions() const { return {}; }
    /// The figures of the whole pipeline so far. Empty outside a pipeline. Not before the run has begun.
    virtual Report pipelineReport() const { return {}; }
};

}  // namespace framelane
