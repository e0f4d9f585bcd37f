// SPDX-License-Identifier: MIT
#include "files/recording.h"

#include <fmt/core.h>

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
    : Recording(InputFile(path, Cancel()), windowBytes) {}

// The index is read first, so that the mapping covers all its frames even if the recording is growing.
Recording::Recording(const InputFile& file, size_t windowBytes)
    : index_(requireIndex(file)), pages_(file.fd(), file.name(), windowBytes) {}

Frame Recording::frame(uint64_t number) {
    if (number >= size())
        throw Error(ErrorCode::BadInput, fmt::format("the recording has no frame {}", number),
                    fmt::format("it has {}, numbered from 0", size()));
    const IndexEntry entry = index_.at(number);
    Frame frame = pages_.frame(entry.format, entry.packing(), entry.offset);
    frame.metadata() = entry.metadata;
    setPackedAttachments(frame, entry.attachments);
    return frame;
}

}  // namespace framelane::files
