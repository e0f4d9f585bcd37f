// SPDX-License-Identifier: MIT
// The kinds of file that `write` makes, and the interface to all of them.
#pragma once

#include <string>

#include <framelane/properties.h>
#include <framelane/stage_context.h>
#include <framelane/stream_config.h>
#include "frame/run_state.h"

namespace framelane::files {

enum class Container : uint8_t { Raw, Y4m, Png, Jpeg, Mp4, Mkv, Mov, Ts, Nut };

/// Each container's name, which is also its files' ending.
ValueType containerChoice();
std::string_view nameOf(Container container);
/// Each frame is a file of its own.
bool holdsPictures(Container container);
/// The codec module writes it. It holds coded video with its timestamps, and audio.
bool isMultimedia(Container container);

struct OutputOptions {
    std::string path;
    std::optional<Container> chosenContainer{};
    bool direct = true;
    bool index = true;
    std::optional<uint64_t> firstPicture{};  ///< Numbers pictures from here, with no gaps.
    /// Set for one of a recorder's files, which never replaces content. It is called to create the file,
    /// empty, just before the first bytes are written. Pictures are put in place without it.
    std::function<void()> createFile{};
    /// How far audio may stray from its timestamps. By default half a video frame.
    std::optional<int64_t> audioToleranceNs{};

    /// The chosen one, or else by the path's ending, in any case.
    Container container() const;
    /// The one codec that the file can hold, if there is such: MJPEG for .jpg, or H.264 for .h264.
    std::optional<PixelFormat> requiredCodec() const;
};

/// Throws BadInput if the path promises a kind of file that cannot be written, whatever the frames.
void checkOutputName(const OutputOptions& options);
/// Throws BadInput, with the remedy, for a format that the file cannot hold.
void checkHolds(const OutputOptions& options, const VideoFormat& format);

/// Whether one Y4M file can hold frames of both formats.
bool y4mHoldsBoth(const VideoFormat& first, const VideoFormat& second);
/// Whether one file of that kind can go on from one format to the other. Raw files and pictures always can.
bool holdsBoth(Container container, const VideoFormat& first, const VideoFormat& second);

/// Takes the frames of `write`. Those at the end of a chain write one file, or one series of pictures.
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
    /// Writes what it still holds, without waiting for the disk. Only finish() may follow.
    virtual void endStream() {}
    /// Returns when everything is on the disk.
    virtual void finish() = 0;

    /// Whether the encoder should make a key frame of this one. It is asked about each frame before that is
    /// encoded, which may be many frames before write() gets it.
    virtual bool wantsKeyFrame(const Frame& /*raw*/) { return false; }

    // These two are for a multimedia container. A file has audio only if it is expected before the first
    // frame.
    virtual void expectAudio(const VideoFormat& /*format*/) {}
    /// Audio comes in step with the video: all of it from before a key frame's time, and no more, comes
    /// before that frame. Returns what write() does.
    virtual bool writeAudio(const Frame& /*frame*/) { return true; }

    /// Whether the file keeps the attachments of the frames written so far.
    virtual bool keepsAttachments() const { return false; }
    /// How the frames reach the file, for the report.
    virtual std::string method() const = 0;
};

/// A step in front of another Muxer. It passes on whatever it does not override.
class MuxerFilter : public Muxer {
public:
    explicit MuxerFilter(std::unique_ptr<Muxer> next) : next_(std::move(next)) {}

    void expect(const StreamConfig& config) override { next_->expect(config); }
    void start(RunState& run) override { next_->start(run); }
    bool write(const Frame& frame) override { return next_->write(frame); }
    void finish() override { next_->finish(); }
    bool wantsKeyFrame(const Frame& raw) override { return next_->wantsKeyFrame(raw); }
    void expectAudio(const VideoFormat& format) override { next_->expectAudio(format); }
    bool writeAudio(const Frame& frame) override { return next_->writeAudio(frame); }
    bool keepsAttachments() const override { return next_->keepsAttachments(); }
    std::string method() const override { return next_->method(); }

protected:
    std::unique_ptr<Muxer> next_;
};

std::unique_ptr<Muxer> openRawMuxer(const OutputOptions& options, StageContext& context);
std::unique_ptr<Muxer> openY4mMuxer(const OutputOptions& options, StageContext& context);
std::unique_ptr<Muxer> openPictureMuxer(const OutputOptions& options, StageContext& context);
std::unique_ptr<Muxer> openMultimediaMuxer(const OutputOptions& options, StageContext& context);

}  // namespace framelane::files
