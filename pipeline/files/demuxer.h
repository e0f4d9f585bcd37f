// SPDX-License-Identifier: MIT
// Finds the frames in a Y4M stream, a raw file or an indexed recording. It never reads their pixels.
#pragma once

#include <framelane/stage_context.h>
#include "files/input_file.h"
#include "files/packing.h"

namespace framelane::files {

/// The properties that the user gave for the input. A file that describes itself must agree.
struct InputOptions {
    std::optional<PixelFormat> pixels{};
    std::optional<int> width{};
    std::optional<int> height{};
    PackingOptions packing{};
    bool direct = true;
};

/// The error for a file that nothing can read.
Error unknownFormatError(InputFile& file, const InputOptions& options);

class Demuxer {
public:
    /// Reads the header, if there is one. Null for any other kind of file, of which it consumes nothing. The
    /// file and the context outlive the result.
    static std::unique_ptr<Demuxer> open(InputFile& file, const InputOptions& options, StageContext& context);
    virtual ~Demuxer() = default;

    /// Moves the file to the next frame's first byte. The caller must have read or skipped all of the
    /// previous frame. Returns false at the end. Throws BadInput if a regular file ends inside the new frame.
    bool advance();
    /// Goes back to the first frame. Only a regular file can.
    void rewind();

    /// The current frame's format, or the header's if the stream has no frame. The width is 0 if it is
    /// unknown.
    const VideoFormat& format() const { return format_; }
    const Packing& packing() const { return packing_; }
    /// The frame's own metadata, in a recording.
    const std::optional<Metadata>& recorded() const { return recorded_; }
    /// The frame's attachments, as packedAttachments() gives them. Valid until advance().
    std::span<const uint8_t> attachments() const { return attachments_; }

    /// The error for an input that ended after `bytes` of the current frame.
    Error truncated(uint64_t bytes) const;

protected:
    explicit Demuxer(InputFile& file) : file_(file), start_(file.position()) {}

    virtual bool findFrame() = 0;
    virtual std::string truncationRemedy() const;

    InputFile& file_;
    VideoFormat format_;
    Packing packing_;
    std::optional<Metadata> recorded_;
    std::span<const uint8_t> attachments_;
    uint64_t found_ = 0;  ///< Frames since the start of the file.

private:
    uint64_t start_;
};

}  // namespace framelane::files
