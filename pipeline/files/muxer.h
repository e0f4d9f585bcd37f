// SPDX-License-Identifier: MIT
// Writes frames as raw video with an index, as Y4M, or as PNG.
#pragma once

#include <string>

#include <framelane/stage_context.h>
#include <framelane/stream_config.h>
#include "frame/run_state.h"

namespace framelane::files {

enum class Container : uint8_t { Raw, Y4m, Png };

struct OutputOptions {
    std::string path;
    std::optional<Container> chosenContainer{};
    bool direct = true;
    bool index = true;
    std::optional<uint64_t> firstPicture{};  ///< Numbers pictures from here, with no gaps.

    /// The chosen one, or else by the path's ending, in any case.
    Container container() const;
};

/// Throws BadInput if the path promises a kind of file that cannot be written, whatever the frames.
void checkOutputName(const OutputOptions& options);
/// Throws BadInput, with the remedy, for a format that the file cannot hold.
void checkHolds(const OutputOptions& options, const VideoFormat& format);

/// Whether one Y4M file can hold frames of both formats.
bool y4mHoldsBoth(const VideoFormat& first, const VideoFormat& second);

/// No file changes before the first write(), or finish().
class Muxer {
public:
    /// Throws BadInput if the path cannot be written. The context outlives the result.
    static std::unique_ptr<Muxer> open(const OutputOptions& options, StageContext& context);
    virtual ~Muxer() = default;

    virtual void expect(const StreamConfig& /*config*/) {}
    /// Reserves the path for this run. Throws BadInput if another is writing to it.
    virtual void start(RunState& run) = 0;
    /// Writes all of the frame or, in a file, none of it. Its fence has signalled. Returns false if the run
    /// was cancelled, or was stopped while a FIFO had no reader.
    virtual bool write(const Frame& frame) = 0;
    /// Returns when everything is on the disk.
    virtual void finish() = 0;

    /// Whether the file keeps the attachments of the frames written so far.
    virtual bool keepsAttachments() const { return false; }
    /// How the frames reach the file, for the report.
    virtual std::string method() const = 0;
};

std::unique_ptr<Muxer> openRawMuxer(const OutputOptions& options, StageContext& context);
std::unique_ptr<Muxer> openY4mMuxer(const OutputOptions& options, StageContext& context);
std::unique_ptr<Muxer> openPngMuxer(const OutputOptions& options, StageContext& context);

}  // namespace framelane::files
