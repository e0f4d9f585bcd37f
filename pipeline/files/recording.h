// SPDX-License-Identifier: MIT
#pragma once

#include "files/index.h"
#include "files/input_file.h"
#include "files/mapped_file.h"

namespace framelane::files {

/// Any whole frame of a raw recording, by its number, from the file's own pages. One thread at a time may
/// use it.
class Recording {
public:
    /// Throws BadInput if the file or its index is missing, truncated or damaged.
    explicit Recording(const std::string& path, size_t windowBytes = MappedFile::kWindowBytes);

    const Index& index() const { return index_; }
    uint64_t size() const { return index_.size(); }
    /// See MappedFile.
    std::string_view unguardedBecause() const { return pages_.unguardedBecause(); }

    /// With its recorded format, metadata and attachments. Throws BadInput beyond the last.
    Frame frame(uint64_t number);
    void checkLease() { pages_.checkLease(); }

private:
    Recording(const InputFile& file, size_t windowBytes);

    Index index_;
    MappedFile pages_;
};

}  // namespace framelane::files
