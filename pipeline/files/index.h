// SPDX-License-Identifier: MIT
// Reads the index beside a raw recording, and works out which frames are whole however the recording ended.
#pragma once

#include <framelane/error.h>
#include <framelane/fd.h>

#include <string>

#include "files/index_format.h"
#include "files/written_data.h"

namespace framelane::files {

std::string indexPathOf(const std::string& recording);
/// Whether nothing is lost by overwriting `path`: it is absent, empty or an index.
bool mayReplaceWithIndex(const std::string& path);

/// The whole frames of a recording, as it was when opened. It keeps 8 bytes a frame in memory. One thread at
/// a time may use it.
class Index {
public:
    /// `data` is the recording, open for reading. Returns nothing if it has no index. Throws BadInput if the
    /// index has a damaged header, is too new, or is another file's.
    static std::optional<Index> open(const std::string& recording, int data);

    uint64_t size() const { return positions_.size() + unlisted_; }
    /// `number` is below size(). The entry's attachments are valid until the next call.
    IndexEntry at(uint64_t number) const;

    /// True if its writer finished it. Version 1 does not say.
    bool closed() const { return header_.synced.closed; }
    /// What a crash or a power cut did to the recording. Empty if it is intact.
    const std::string& warning() const { return warning_; }
    /// Throws BadInput if later frames were lost in another way: to a damaged record or a truncated file.
    void checkComplete() const;

private:
    /// Where the intact records end.
    struct ScanEnd {
        uint64_t position = 0;
        uint64_t beyondData = 0;  ///< Records whose frames are not whole.
    };

    Index() = default;
    Error damaged(const std::string& how, const std::string& remedy = {}) const;
    std::string_view bytesAt(uint64_t position) const;
    void readHeader();
    void findFrames(const std::string& name, int data);
    ScanEnd scanRecords(const WrittenData& written);
    bool isDamagedAt(uint64_t position) const;
    void inferUnlisted(const WrittenData& written);

    std::string path_;
    Fd fd_;
    IndexHeader header_;
    std::vector<uint64_t> positions_;  ///< Of the whole frames' records.
    IndexEntry last_;                  ///< The last of those, without its attachments.
    uint64_t unlisted_ = 0;            ///< Whole frames that follow it, whose records were lost.
    size_t unlistedBytes_ = 0;         ///< The length of each.
    std::string warning_;
    std::optional<Error> error_;
    /// The part of the index that was read last.
    mutable std::string window_;
    mutable uint64_t windowStart_ = 0;
};

}  // namespace framelane::files
