// SPDX-License-Identifier: MIT
#pragma once

#include <list>

#include "files/frame_reader.h"
#include "files/index.h"
#include "files/input_file.h"
#include "files/mapped_file.h"

namespace framelane::files {

/// Any whole frame of a raw recording, by its number, from the file's own pages. If the file cannot be
/// leased, truncation would make those pages fault, so frames are read into buffers instead. One thread at a
/// time may use it.
class Recording {
public:
    /// Throws BadInput if the file or its index is missing, truncated or damaged.
    explicit Recording(const std::string& path, size_t windowBytes = MappedFile::kWindowBytes);

    const Index& index() const { return index_; }
    uint64_t size() const { return index_.size(); }

    /// With its recorded format, metadata and attachments. Throws BadInput beyond the last.
    Frame frame(uint64_t number);
    /// Throws as frame() would, if the file is about to change or has changed.
    void checkUnchanged();

private:
    bool leased() const { return pages_.unguardedBecause().empty(); }
    int64_t modifiedNs() const;
    Error changed() const;
    Frame read(const IndexEntry& entry);

    Cancel neverCancelled_;
    InputFile file_;
    /// It is read before the file is mapped, so that the mapping covers all its frames even if the recording
    /// is growing.
    Index index_;
    MappedFile pages_;
    int64_t modifiedNs_;
    std::list<FrameReader> readers_;  ///< With no lease: as many pools as the frames that are out need.
};

}  // namespace framelane::files
