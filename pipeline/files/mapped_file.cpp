// SPDX-License-Identifier: MIT
#include "files/mapped_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/system.h"
#include "memory/buffer_state.h"

namespace framelane::files {

struct MappedFile::Lease {
    explicit Lease(int file) : fd(Fd::duplicate(file)) {
        // A break is announced by SIGIO, which kills. Until the lease has no owner to signal, choose one
        // that is ignored by default.
        held = fcntl(fd.get(), F_SETSIG, SIGURG) == 0 && fcntl(fd.get(), F_SETLEASE, F_RDLCK) == 0;
        if (held)
            fcntl(fd.get(), F_SETOWN, 0);
    }
    // Closing is not enough: others may have a duplicate.
    ~Lease() {
        if (held)
            fcntl(fd.get(), F_SETLEASE, F_UNLCK);
    }

    bool broken() const { return held && fcntl(fd.get(), F_GETLEASE) != F_RDLCK; }

    Fd fd;
    bool held = false;
};

MappedFile::MappedFile(int fd, std::string name, size_t windowBytes)
    : name_(std::move(name)),
      windowBytes_(roundUp(windowBytes, pageSize())),
      lease_(std::make_shared<Lease>(fd)) {
    if (!lease_->held)
        unguardedBecause_ = errno == EAGAIN   ? "a program has it open for writing"
                            : errno == EACCES ? "only its owner can lease it"
                                              : "its file system gives no leases";
    struct stat status {};
    if (fstat(fd, &status) == 0)
        size_ = uint64_t(status.st_size);
}

MappedFile::Window& MappedFile::windowOver(uint64_t offset, size_t bytes) {
    const auto found = std::ranges::find_if(windows_, [&](const Window& window) {
        const Buffer& buffer = *window.buffer;
        return offset >= buffer.fileOffset() && offset + bytes <= buffer.fileOffset() + buffer.size();
    });
    if (found != windows_.end()) {
        std::rotate(found, found + 1, windows_.end());
        return windows_.back();
    }

    // Windows start on a grid, and overhang by a frame, so that any order of reading finds the same ones.
    const uint64_t start = std::min(offset, size_ - 1) / windowBytes_ * windowBytes_;
    const size_t size = roundUp(std::min<uint64_t>(size_ - start, windowBytes_ + bytes), pageSize());
    Mapping mapping = Mapping::tryMap(lease_->fd.get(), start, size, Access::Read);
    if (!mapping) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot map " + name_, number, "read it without map=true");
    }
    if (windows_.size() == kWindowsKept)
        windows_.erase(windows_.begin());
    windows_.push_back({makeBuffer({.owner = lease_,
                                    .file = Fd::duplicate(lease_->fd.get()),
                                    .fileOffset = start,
                                    .mapping = std::move(mapping),
                                    .size = size,
                                    .writable = false,
                                    .origin = "file"})});
    return windows_.back();
}

/// One call instead of a fault for every few pages, and a bad sector is an error instead of SIGBUS.
void MappedFile::populate(Window& window, size_t start, size_t bytes) const {
    const size_t from = start / pageSize() * pageSize();
    const size_t to = roundUp(start + bytes, pageSize());
    // Without a lease the file may have been cut short since, and only asking again would show that.
    if (lease_->held && from >= window.populatedFrom && to <= window.populatedTo)
        return;
    const auto readIn = [&] {
        return madvise(window.buffer->mapping() + from, to - from, MADV_POPULATE_READ);
    };
    // Kernels before 5.14 answer EINVAL.
    if (retryInterrupted(readIn) != 0 && errno != EINVAL) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot read " + name_, number == EFAULT ? EIO : number);
    }
    const bool joins = from <= window.populatedTo && to >= window.populatedFrom;
    window.populatedFrom = joins ? std::min(from, window.populatedFrom) : from;
    window.populatedTo = joins ? std::max(to, window.populatedTo) : to;
}

void MappedFile::checkLease() {
    if (!lease_ || lease_->broken()) {
        windows_.clear();
        lease_.reset();
        throw Error(ErrorCode::Failed,
                    fmt::format("another program is about to change {}, which is mapped", name_),
                    "leave the file alone while it is read or served; `read` can do without map=true");
    }
}

Frame MappedFile::frame(const VideoFormat& format, const Packing& packing, uint64_t offset) {
    checkLease();
    if (format.pixels == PixelFormat::None && packing.bytes == 0) {
        Frame frame = Frame::withoutPixels();
        frame.reinterpret(format, packing.layout);
        return frame;
    }
    if (size_ == 0 || offset > size_ || packing.bytes > size_ - offset)
        throw Error(ErrorCode::BadInput, fmt::format("{} ends inside the frame at byte {}", name_, offset));

    Window& window = windowOver(offset, packing.bytes);
    const size_t start = offset - window.buffer->fileOffset();
    populate(window, start, packing.bytes);
    Layout layout = packing.layout;
    for (int index = 0; index < layout.planeCount; ++index)
        layout.planes[index].offset += start;
    return Frame::wrap(format, layout, window.buffer);
}

}  // namespace framelane::files
