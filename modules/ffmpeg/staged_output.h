// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

#include "av.h"

namespace framelane::ffmpeg {

/// Collects what a muxer writes, and gives it to the sink only on request. So the file grows by whole
/// fragments, and no exception of the sink's passes through FFmpeg.
class StagedOutput {
public:
    /// The sink outlives it.
    explicit StagedOutput(codecs::ByteSink& sink);
    StagedOutput(const StagedOutput&) = delete;
    StagedOutput& operator=(const StagedOutput&) = delete;

    AVIOContext* io() const { return io_.get(); }
    /// The length that the file would have after commit().
    uint64_t size();
    /// Returns false if cancelled.
    bool commit();

private:
    int write(std::string_view bytes) noexcept;
    int64_t seek(int64_t offset, int whence) noexcept;

    codecs::ByteSink& sink_;
    uint64_t committed_ = 0;
    uint64_t position_ = 0;
    std::string staged_;
    /// What is to replace bytes that the sink has already, such as the duration in a header.
    std::vector<std::pair<uint64_t, std::string>> patches_;
    AvIoContext io_;
};

}  // namespace framelane::ffmpeg
