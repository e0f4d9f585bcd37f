// SPDX-License-Identifier: MIT
// O_DIRECT: when a frame can go between its buffer and the disk with no copy in the page cache.
#pragma once

#include <string>

#include "files/runs.h"

namespace framelane::files {

/// Decides for each frame of one file whether to use O_DIRECT, and keeps the reason when it does not.
class DirectIo {
public:
    /// For a file that never uses O_DIRECT. `bufferedReason` is a literal; empty if there is no disk at all.
    explicit DirectIo(std::string_view bufferedReason = {}) : bufferedReason_(bufferedReason) {}
    /// Asks the file system for its alignments. Nobody else may use the open file, whose flags will change.
    static DirectIo of(int fd);

    bool possible() const { return blockBytes_ != 0; }
    /// Whether these runs of these buffers can move directly, at `position` in the file.
    bool canTransfer(std::span<const iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers,
                     uint64_t position);
    /// Sets or clears the flag, on the file that of() was given, for a transfer. One with no `buffers` is not
    /// a frame, and is never direct.
    void prepare(int fd, std::span<const iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers,
                 uint64_t position);
    /// After a transfer failed with `number`: whether to try again, through the page cache from now on.
    bool fallBackAfterError(int fd, int number);

    /// For the report: "direct", "stream", or "buffered: " or "partly buffered: " and the reason.
    std::string describe() const;

private:
    void setFlag(int fd, bool direct);
    void disable();

    size_t memoryAlignment_ = 0;
    size_t blockBytes_ = 0;  ///< 0 if no transfer can be direct.
    bool flagSet_ = false;
    std::string_view bufferedReason_;      ///< Why the frame that was checked last cannot be direct.
    std::string_view lastFallbackReason_;  ///< Why a frame last went through the page cache.
    uint64_t directFrames_ = 0;
};

}  // namespace framelane::files
