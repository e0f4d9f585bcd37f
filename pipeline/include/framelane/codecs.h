// SPDX-License-Identifier: MIT
// What coded frames carry, and the interface through which `read` and `write` use the codec module. The
// library owns files, locks, syncing and time. The module turns frames into bytes and back, and opens no
// file.
#pragma once

#include <framelane/plugin.h>

namespace framelane::codecs {

/// The attachment of a key frame whose decoder needs bytes that are not in the stream: FFV1's configuration
/// record, or the four letters of a ProRes profile. H.264 and HEVC are Annex B, with their parameter sets in
/// every key frame, and need none.
inline constexpr std::string_view kConfigKey = "codec-config";
/// The attachment of a frame in a stream with B-frames. See decodeDelayNs().
inline constexpr std::string_view kDecodeDelayKey = "decode-delay";
/// The attachment with a frame's SMPTE timecode, as "HH:MM:SS:FF", or with ';' before FF for drop-frame.
inline constexpr std::string_view kTimecodeKey = "timecode";

/// Coded frames come in decoding order, and each is stamped with the time at which it is shown. Returns how
/// long before that it is decoded, which is 0 in a stream without B-frames.
FRAMELANE_API int64_t decodeDelayNs(const Frame& frame);
FRAMELANE_API void setDecodeDelayNs(Frame& frame, int64_t delayNs);
/// Removes what only a coded frame needs: its configuration and its decoding delay.
FRAMELANE_API void removeCodecAttachments(Frame& frame);

/// The properties that `encode` and `write` share.
struct FRAMELANE_API EncoderOptions {
    std::optional<PixelFormat> codec{};
    std::string encoder{};
    int64_t bitrate = 0;  ///< 0 asks for a constant quality.
    std::optional<PixelFormat> format{};
    std::vector<StageSpec::Property> options{};

    static std::vector<PropertySpec> properties();
    static EncoderOptions of(const Properties& properties);

    bool operator==(const EncoderOptions&) const = default;
};

using FrameSink = std::function<void(Frame)>;

/// Encodes raw video or MJPEG, and converts it first if the codec needs that. One thread at a time uses it.
class Encoder {
public:
    struct Request {
        bool live = false;  ///< Asks for low latency. It counts from the first frame of a format.
        bool keyFrame = false;
    };

    virtual ~Encoder() = default;

    virtual PixelFormat codec() const = 0;
    /// As Consumer::negotiate(), and like that for any thread.
    virtual graph::Contract negotiate(const VideoFormat& input) const = 0;
    /// Opens the encoder ahead of the first frame, which then need not wait for that. Later calls do nothing.
    virtual void prepare(const VideoFormat& input, bool live) = 0;
    /// Gives `sink` the coded frames that are ready, which may be of earlier calls.
    virtual void encode(const Frame& frame, Request request, const FrameSink& sink) = 0;
    /// Gives `sink` the rest.
    virtual void flush(const FrameSink& sink) = 0;
    /// The encoder in use, for the report.
    virtual std::string method() const = 0;
};

/// Where a ContainerWriter's bytes go.
class ByteSink {
public:
    virtual ~ByteSink() = default;

    /// Keeps all of the bytes or none, so a file should be playable after each call. False if cancelled.
    virtual bool append(std::string_view bytes) = 0;
    virtual bool canOverwrite() const = 0;
    virtual void overwrite(uint64_t offset, std::string_view bytes) = 0;
};

struct ContainerOptions {
    std::string_view container;  ///< "mp4", "mkv", "mov", "ts" or "nut".
    std::optional<VideoFormat> audio{};
    /// How far audio may stray from its timestamps before samples are added or removed.
    int64_t audioToleranceNs = 0;
    int64_t startTimeNs = 0;  ///< Of the first frame, since 1970.
};

/// Writes one file. Times are those at which frames are shown, and count from the first video frame. Calls
/// come in the order of decoding. They return false if cancelled, and none follows that or an exception.
class ContainerWriter {
public:
    virtual ~ContainerWriter() = default;

    virtual bool writeVideo(const Frame& frame, int64_t timeNs, int64_t durationNs) = 0;
    virtual bool writeAudio(const Frame& frame, int64_t timeNs) = 0;
    virtual bool finish() = 0;
};

/// Where a ContainerReader's bytes come from.
class ByteSource {
public:
    virtual ~ByteSource() = default;

    /// The name to use in messages.
    virtual std::string name() const = 0;
    /// Returns 0 only at the end, or if cancelled.
    virtual size_t read(std::span<char> into) = 0;
    /// Nothing for a pipe, which cannot seek.
    virtual std::optional<uint64_t> size() const = 0;
    virtual void seek(uint64_t position) = 0;
};

struct ReaderOptions {
    bool decode = true;
    Allocator allocator = Allocator::Default;
    /// Applies the user's tags to the file's format. Any thread may call it.
    std::function<VideoFormat(VideoFormat)> retag{};
};

/// Reads the video of one file, into pools that it announces.
class ContainerReader {
public:
    virtual ~ContainerReader() = default;

    /// Empty at the end. Frames are numbered and stamped from 0.
    virtual Frame next() = 0;
    virtual void rewind() = 0;
    virtual std::string method() const = 0;
};

/// What the module `ffmpeg.so` exports, as a pointer named `framelane_codecs`. Any thread may use it. The
/// contexts, sinks and sources outlive what is made from them.
class Library {
public:
    virtual ~Library() = default;

    virtual std::unique_ptr<Encoder> makeEncoder(const EncoderOptions& options,
                                                 StageContext& context) const = 0;
    virtual bool holds(std::string_view container, PixelFormat codec) const = 0;
    /// `first` is the key frame that will be written first.
    virtual std::unique_ptr<ContainerWriter> makeWriter(const ContainerOptions& options, const Frame& first,
                                                        ByteSink& sink, StageContext& context) const = 0;
    /// Null if the bytes are of no container that it knows.
    virtual std::unique_ptr<ContainerReader> makeReader(ByteSource& source, const ReaderOptions& options,
                                                        StageContext& context) const = 0;
};

}  // namespace framelane::codecs
