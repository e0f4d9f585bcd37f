// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

#include <exception>

#include "av.h"

namespace framelane::ffmpeg {

/// Gives the packets of a file's main video stream. It reads nothing but the source, whatever a playlist or a
/// reference in the file may name.
class Demuxer {
public:
    /// Starts at the source's first byte. Null if the container is unknown. Throws BadInput if the file is
    /// damaged or has no video. The source outlives the result.
    static std::unique_ptr<Demuxer> open(codecs::ByteSource& source);

    explicit Demuxer(codecs::ByteSource& source);
    Demuxer(const Demuxer&) = delete;
    Demuxer& operator=(const Demuxer&) = delete;

    const AVFormatContext& file() const { return *file_; }
    const AVStream& video() const { return *video_; }
    /// The video's size and tags. Its `pixels` are not set.
    VideoFormat format() const;
    /// How many degrees clockwise the file asks players to turn its pictures.
    int rotation() const;

    /// Returns false at the end, and where the file cannot be read further.
    bool next(AVPacket& packet);
    /// What FFmpeg has found wrong with the file so far. Empty if nothing.
    const std::string& damage() const { return damage_; }

private:
    int read(std::span<char> into) noexcept;
    int64_t seek(int64_t offset, int whence) noexcept;
    void throwIfSourceFailed() const;
    void readHeader(const AVInputFormat& container);

    codecs::ByteSource& source_;
    std::exception_ptr failure_;
    std::string damage_;
    AvIoContext io_;
    Owned<AVFormatContext, avformat_close_input> file_;
    AVStream* video_ = nullptr;
};

}  // namespace framelane::ffmpeg
