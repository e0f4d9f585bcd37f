// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/stage_context.h>

#include "channel.h"
#include "jpeg.h"

namespace framelane::view {

inline constexpr const char* kMjpegCopyReason =
    "MJPEG goes to viewers from a copy, so that a slow one cannot hold the source's buffers; put `convert` "
    "first to encode it again instead";

/// Turns the frames of one stream, of any kind, into its channel's pictures, but only those that somebody
/// wants. One thread at a time may use it.
class Renderer {
public:
    /// The channel and the context must outlive it.
    Renderer(Channel& channel, const JpegOptions& options, StageContext& context);
    ~Renderer();

    /// Throws BadInput for a format that cannot be shown. Any thread may call it.
    void check(const VideoFormat& format) const;
    /// How many frames of this format it may hold at once.
    static int framesHeld(const VideoFormat& format);

    /// A frame that cannot be shown becomes the channel's problem, and the next one may clear that.
    void show(const Frame& frame);
    /// Lets go of every frame.
    void release();

private:
    class Decoder;

    void decode(const Frame& frame);
    void render(const Frame& frame);

    Channel& channel_;
    JpegOptions options_;
    StageContext& context_;
    RunOptions run_;
    JpegEncoder encoder_;
    /// While there is one, render() runs on its thread.
    std::unique_ptr<Decoder> decoder_;
};

}  // namespace framelane::view
