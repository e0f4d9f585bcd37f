// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "files/packing.h"

namespace framelane::files {

/// Read-only frames made of a regular file's own pages. The file is mapped in windows of many frames, each
/// a Buffer, so that it may be larger than memory. One thread at a time may use it.
///
/// Touching a page that another program has truncated away raises SIGBUS, which a GPU driver does not
/// survive. So the file is leased: whoever opens it for writing is held up, and frame() throws from then
/// on. The lease ends with the last frame, or after /proc/sys/fs/lease-break-time.
class MappedFile {
public:
    static constexpr size_t kWindowBytes = size_t{256} << 20;
    static constexpr size_t kWindowsKept = 4;

    /// The caller keeps `fd`, which is open only for reading. `name` is for messages.
    MappedFile(int fd, std::string name, size_t windowBytes = kWindowBytes);

    /// Why there is no lease, so that truncation would kill the process. Empty if there is one.
    std::string_view unguardedBecause() const { return unguardedBecause_; }
    uint64_t size() const { return size_; }

    /// The frame that starts at `offset`, with its pages read in.
    Frame frame(const VideoFormat& format, const Packing& packing, uint64_t offset);
    /// Throws as frame() would, if another program waits to write.
    void checkLease();

private:
    struct Lease;

    struct Window {
        std::shared_ptr<Buffer> buffer;
        /// The last run of bytes whose pages were read in, from the window's start.
        size_t populatedFrom = 0;
        size_t populatedTo = 0;
    };

    Window& windowOver(uint64_t offset, size_t bytes);
    void populate(Window& window, size_t start, size_t bytes) const;

    std::string name_;
    size_t windowBytes_;
    std::shared_ptr<Lease> lease_;
    std::string_view unguardedBecause_;
    uint64_t size_ = 0;
    std::vector<Window> windows_;  ///< The most recently used is last.
};

}  // namespace framelane::files
