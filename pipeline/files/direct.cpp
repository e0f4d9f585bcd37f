// SPDX-License-Identifier: MIT
#include "files/direct.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace framelane::files {

DirectIo DirectIo::of(int fd) {
    // Accepting the flag proves nothing: tmpfs takes it and copies. Only stated alignments count.
    struct statx status {};
    if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) != 0 ||
        (status.stx_mask & STATX_DIOALIGN) == 0 || status.stx_dio_offset_align == 0)
        return DirectIo("the file system offers no direct I/O");
    DirectIo direct;
    direct.memoryAlignment_ = status.stx_dio_mem_align;
    direct.blockBytes_ = status.stx_dio_offset_align;
    return direct;
}

bool DirectIo::canTransfer(std::span<const iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers,
                           uint64_t position) {
    if (blockBytes_ == 0)
        return false;
    const auto aligned = [&](const iovec& run) {
        return reinterpret_cast<uintptr_t>(run.iov_base) % memoryAlignment_ == 0 &&
               run.iov_len % blockBytes_ == 0;
    };
    if (!std::ranges::all_of(buffers, &Buffer::pinnable))
        bufferedReason_ = "the frames' memory cannot be pinned";
    else if (position % blockBytes_ != 0 || totalBytes(runs) % blockBytes_ != 0)
        bufferedReason_ = "a frame is not a whole number of disk blocks";
    else if (!std::ranges::all_of(runs, aligned))
        bufferedReason_ = "rows or planes are padded, or start inside a disk block";
    else
        bufferedReason_ = {};
    return bufferedReason_.empty();
}

void DirectIo::prepare(int fd, std::span<const iovec> runs, std::span<const std::shared_ptr<Buffer>> buffers,
                       uint64_t position) {
    setFlag(fd, !buffers.empty() && canTransfer(runs, buffers, position));
    if (flagSet_)
        ++directFrames_;
    else if (!buffers.empty())
        lastFallbackReason_ = bufferedReason_;
}

void DirectIo::disable() {
    blockBytes_ = 0;
    bufferedReason_ = lastFallbackReason_ = "the kernel refused O_DIRECT";
}

void DirectIo::setFlag(int fd, bool direct) {
    if (direct == flagSet_)
        return;
    const int flags = fcntl(fd, F_GETFL);
    if (fcntl(fd, F_SETFL, direct ? flags | O_DIRECT : flags & ~O_DIRECT) == 0)
        flagSet_ = direct;
    else if (direct)
        disable();
}

bool DirectIo::fallBackAfterError(int fd, int number) {
    if (!flagSet_ || (number != EINVAL && number != EFAULT))
        return false;
    setFlag(fd, false);
    --directFrames_;
    disable();
    return true;
}

std::string DirectIo::describe() const {
    if (const std::string_view reason = lastFallbackReason_.empty() ? bufferedReason_ : lastFallbackReason_;
        !reason.empty())
        return (directFrames_ > 0 ? "partly buffered: " : "buffered: ") + std::string(reason);
    return blockBytes_ != 0 ? "direct" : "stream";
}

}  // namespace framelane::files
