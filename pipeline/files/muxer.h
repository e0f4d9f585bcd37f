// SPDX-License-Identifier: MIT
// Writes frames as raw video with an index, as Y4M, or as PNG.
#pragma once

#include <string>

#include "files/output_file.h"
#include "frame/stage_context.h"
#include "frame/stream_config.h"

namespace framelane::files {

enum class Container : uint8_t { Raw, Y4m, Png };

/// By the path's ending, in any case.
Container containerOf(std::string_view path);
/// Throws BadInput, with the remedy, for a format that the container cannot hold.
void checkHolds(Container container, const VideoFormat& format);

struct OutputOptions {
    std::string path;
    Container container = Container::Raw;
    bool direct = true;
    bool index = true;
};

/// No file changes before the first write(), or finish().
class Muxer {
public:
    /// Throws BadInput if the path cannot be written. The host outlives the result.
    static std::unique_ptr<Muxer> open(const OutputOptions& options, StageContext& context);
    virtual ~Muxer() = default;

    virtual void expect(const StreamConfig& config) = 0;
    /// All of the frame or, in a file, none of it. Its fence has signalled.
    virtual void write(const Frame& frame) = 0;
    virtual void finish() = 0;
    /// The one that the path names.
    virtual OutputFile& file() = 0;
    /// How the frames reach the file, for the report.
    virtual std::string method() const = 0;
};

}  // namespace framelane::files
