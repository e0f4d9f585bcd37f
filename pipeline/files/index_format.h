// SPDX-License-Identifier: MIT
// The bytes of the index beside a raw recording. docs/files.md gives both versions, which must stay readable.
#pragma once

#include <string>

#include "files/packing.h"

namespace framelane::files {

inline constexpr std::string_view kIndexMagic = "FLINDEX\n";
inline constexpr uint32_t kIndexVersion = 2;
inline constexpr size_t kIndexHeaderBytes = 56;
/// The part of a record before its attachments and its CRC.
inline constexpr size_t kIndexFieldBytes = 120;
inline constexpr size_t kMaxIndexFieldBytes = 4096;
inline constexpr size_t kMaxIndexRecordBytes = kMaxIndexFieldBytes + kMaxAttachmentBytes + sizeof(uint32_t);

/// How much of a recording is known to be on the disk.
struct Checkpoint {
    uint64_t frames = 0;
    uint64_t dataBytes = 0;
    uint64_t indexBytes = 0;
    /// The offset of the last frame whose pixel format, size or colour differs from the one before.
    uint64_t formatChangedAt = 0;
    bool closed = false;  ///< Nothing more was written.
};

struct IndexHeader {
    uint32_t version = kIndexVersion;
    size_t bytes = kIndexHeaderBytes;
    /// In version 1, the length of a whole record.
    size_t fieldBytes = kIndexFieldBytes;
    Checkpoint synced{};  ///< Version 1 has none.
};

struct IndexEntry {
    uint64_t offset = 0;
    size_t bytes = 0;
    VideoFormat format;
    Metadata metadata{};
    std::span<const uint8_t> attachments{};  ///< Borrowed, as packedAttachments() gives them.

    Packing packing() const;
    uint64_t end() const { return offset + bytes; }
};

struct IndexRecord {
    IndexEntry entry;
    size_t length = 0;  ///< In the index.
};

// These replace the contents of `bytes`, and allocate only if it is too small.
void encodeIndexHeader(const Checkpoint& synced, std::string& bytes);
void encodeIndexRecord(const IndexEntry& entry, std::string& bytes);

/// `bytes` is the start of the index. Throws BadInput, with a cause that continues "the index ...".
IndexHeader decodeIndexHeader(std::string_view bytes);
/// Decodes the record with which `bytes` starts. Returns nothing if it is cut short, fails its CRC, or
/// describes an impossible frame.
std::optional<IndexRecord> decodeIndexRecord(const IndexHeader& header, std::string_view bytes);

}  // namespace framelane::files
