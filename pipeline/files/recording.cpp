// SPDX-License-Identifier: MIT
#include "files/recording.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "frame/lease.h"

namespace framelane::files {
namespace {

Index requireIndex(const InputFile& file) {
    if (!file.isRegular())
        throw Error(ErrorCode::BadInput, file.name() + " is not a regular file", "name a raw recording");
    std::optional<Index> index = Index::open(file.path(), file.fd());
    if (!index)
        throw Error(ErrorCode::BadInput, fmt::format("{} has no index beside it", file.name()),
                    "make a raw recording of it: read path=... ! write path=out.raw");
    index->checkComplete();
    return std::move(*index);
}

}  // namespace

Recording::Recording(const std::string& path, size_t windowBytes)
    : file_(path, neverCancelled_),
      index_(requireIndex(file_)),
      pages_(file_.fd(), file_.name(), windowBytes),
      modifiedNs_(modifiedNs()) {
    if (!leased())
        file_.lock();
}

int64_t Recording::modifiedNs() const {
    struct stat status {};
    return fstat(file_.fd(), &status) == 0 ? status.st_mtim.tv_sec * 1'000'000'000LL + status.st_mtim.tv_nsec
                                           : 0;
}

Error Recording::changed() const {
    return {ErrorCode::Failed, fmt::format("another program has changed {}", file_.name()),
            "leave the file alone while it is served"};
}

void Recording::checkUnchanged() {
    pages_.checkLease();
    // A recording that was not closed may still be growing.
    if (!leased() && (file_.size() < pages_.size() || (index_.closed() && modifiedNs() != modifiedNs_)))
        throw changed();
}

Frame Recording::read(const IndexEntry& entry) {
    constexpr int kFramesInPool = 4;
    const Packing packing = entry.packing();
    readers_.remove_if([&](const FrameReader& reader) { return !reader.takes(entry.format, packing); });
    for (auto reader = readers_.begin();; ++reader) {
        if (reader == readers_.end())
            reader = readers_.emplace(reader, entry.format, packing,
                                      BufferRequirements{.frames = kFramesInPool}, Allocator::Memfd);
        Frame frame = reader->pool().tryAcquire();
        if (!frame)
            continue;
        file_.seek(entry.offset);
        if (reader->read(file_, frame, entry.format, packing) < packing.bytes)
            throw changed();
        checkUnchanged();
        return frame;
    }
}

Frame Recording::frame(uint64_t number) {
    if (number >= size())
        throw Error(ErrorCode::BadInput, fmt::format("the recording has no frame {}", number),
                    fmt::format("it has {}, numbered from 0", size()));
    const IndexEntry entry = index_.at(number);
    Frame frame = leased() || entry.bytes == 0 ? pages_.frame(entry.format, entry.packing(), entry.offset)
                                               : read(entry);
    frame.metadata() = entry.metadata;
    setPackedAttachments(frame, entry.attachments);
    return frame;
}

}  // namespace framelane::files
