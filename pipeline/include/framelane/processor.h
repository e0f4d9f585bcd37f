// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/error.h>
#include <framelane/options.h>
#include <framelane/stage.h>

namespace framelane {

/// Runs one stage on the caller's thread, and optionally on the caller's buffers. It plans again whenever the
/// frames' format changes. One thread at a time may use it.
class FRAMELANE_API Processor {
public:
    explicit Processor(const StageSpec& stage, const RunOptions& options = {});
    /// Takes the description of one stage, such as "convert format=nv12".
    explicit Processor(std::string_view description, const RunOptions& options = {});
    Processor(Processor&&) noexcept;
    Processor& operator=(Processor&&) noexcept;
    ~Processor();

    /// Throws if the stage cannot take `input`.
    VideoFormat outputFormat(const VideoFormat& input) const;
    /// Whether the stage computes new frames from `input`, rather than editing it or passing it on.
    bool makesNewFrames(const VideoFormat& input) const;

    /// The result is the input itself, or a frame from a pool that grows to as many as you hold. It is
    /// empty if the stage is a sink. A device may still be working on it: see its fence.
    Frame process(Frame input);
    /// Computes into your frame, which must be exclusive and of outputFormat(), and waits for the result.
    /// If the stage makes no new frames, filling yours is a copy, and is declared as one.
    void process(const Frame& input, Frame& output);

    /// How many such frames are worth prefetching, beyond the next one. It is 0 unless the stage decodes
    /// MJPEG.
    int framesAhead(const VideoFormat& input) const;
    /// Lets the stage begin on another thread with a frame that you will pass to process() later, in order.
    void prefetch(const Frame& input);

    /// Changes a property between frames, where the stage allows it.
    void set(std::string_view key, std::string_view value);
    /// Ends the stream, so that a sink closes its file and can report a failure.
    void finish();

    /// Any thread may call this.
    Report report() const;

private:
    struct FRAMELANE_HIDDEN Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace framelane
