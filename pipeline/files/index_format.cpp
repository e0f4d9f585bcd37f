// SPDX-License-Identifier: MIT
#include "files/index_format.h"

#include <fmt/core.h>
#include <framelane/error.h>
#include <libdeflate.h>

#include "files/codes.h"
#include "frame/layout.h"

namespace framelane::files {
namespace {

constexpr size_t kVersion1HeaderBytes = 16;
constexpr size_t kVersion1RecordBytes = 64;
constexpr size_t kIndexCrcBytes = sizeof(uint32_t);

constexpr uint32_t kClosedFlag = 1;
constexpr uint8_t kDeltaFrameFlag = 1;
constexpr uint8_t kDiscontinuityFlag = 2;
constexpr uint8_t kPlacementFlag = 4;
constexpr int kOrientationFlagsShift = 3;  ///< Three bits hold the placement's Orientation.

/// Stands for a boot that was not recorded. With 0, a pipeline would take the timestamps for this boot's.
constexpr uint64_t kUnknownClockId = 1;

template <class Integer>
void putLittleEndian(std::string& bytes, Integer value) {
    for (size_t byte = 0; byte < sizeof value; ++byte)
        bytes += char(uint64_t(value) >> 8 * byte);
}

/// The caller has checked that `bytes` is long enough.
template <class Integer>
Integer takeLittleEndian(std::string_view& bytes) {
    uint64_t value = 0;
    for (size_t byte = 0; byte < sizeof(Integer); ++byte)
        value |= uint64_t{uint8_t(bytes[byte])} << 8 * byte;
    bytes.remove_prefix(sizeof(Integer));
    return Integer(value);
}

uint32_t indexCrc(std::string_view bytes) {
    return libdeflate_crc32(0, bytes.data(), bytes.size());
}

/// Whether `bytes` has `length` bytes followed by their CRC.
bool hasIndexCrc(std::string_view bytes, size_t length) {
    if (bytes.size() < length + kIndexCrcBytes)
        return false;
    std::string_view stored = bytes.substr(length);
    return takeLittleEndian<uint32_t>(stored) == indexCrc(bytes.substr(0, length));
}

/// The fields that both versions have, up to the flags.
IndexEntry takeCommonFields(std::string_view& bytes) {
    IndexEntry entry;
    VideoFormat& format = entry.format;
    entry.offset = takeLittleEndian<uint64_t>(bytes);
    entry.metadata.sequence = takeLittleEndian<uint64_t>(bytes);
    entry.metadata.timestampNs = takeLittleEndian<int64_t>(bytes);
    entry.bytes = takeLittleEndian<uint32_t>(bytes);
    format.pixels = PixelFormat{takeLittleEndian<uint32_t>(bytes)};
    format.width = takeLittleEndian<uint16_t>(bytes);
    format.height = takeLittleEndian<uint16_t>(bytes);
    for (Fraction* fraction : {&format.rate, &format.pixelAspect})
        *fraction = {takeLittleEndian<uint32_t>(bytes), takeLittleEndian<uint32_t>(bytes)};
    if (format.rate.den == 0)
        format.rate = {0, 1};
    format.colour.primaries = tagOf(kPrimariesCodes, takeLittleEndian<uint8_t>(bytes));
    format.colour.transfer = tagOf(kTransferCodes, takeLittleEndian<uint8_t>(bytes));
    format.colour.matrix = tagOf(kMatrixCodes, takeLittleEndian<uint8_t>(bytes));
    format.colour.siting = tagOf(kSitingCodes, takeLittleEndian<uint8_t>(bytes));
    format.colour.range = tagOf(kRangeCodes, takeLittleEndian<uint8_t>(bytes));
    format.field = tagOf(kFieldCodes, takeLittleEndian<uint8_t>(bytes));
    entry.metadata.clock = tagOf(kClockCodes, takeLittleEndian<uint8_t>(bytes));
    return entry;
}

void takeVersion2Fields(std::string_view& bytes, Metadata& metadata) {
    const auto flags = takeLittleEndian<uint8_t>(bytes);
    metadata.keyFrame = (flags & kDeltaFrameFlag) == 0;
    metadata.discontinuity = (flags & kDiscontinuityFlag) != 0;
    metadata.durationNs = takeLittleEndian<int64_t>(bytes);
    metadata.clockId = takeLittleEndian<uint64_t>(bytes);
    metadata.wallClockOffsetNs = takeLittleEndian<int64_t>(bytes);
    Placement placement;
    placement.orientation = Orientation(flags >> kOrientationFlagsShift & 7);
    for (Rect* rect : {&placement.source, &placement.target})
        for (int* number : {&rect->x, &rect->y, &rect->width, &rect->height})
            *number = takeLittleEndian<int32_t>(bytes);
    if ((flags & kPlacementFlag) != 0)
        metadata.placement = placement;
}

// Release 0.1 recorded the formats that it did not know, such as 10-bit Bayer, with the device's padding and
// with no stride. A size that is not a whole number of rows has padding at its end too.
Packing paddedPacking(const IndexEntry& entry, const Packing& tight) {
    const size_t rowBytes = tight.layout.planes[0].stride;
    const size_t rows = tight.bytes / rowBytes;
    const size_t stride = entry.bytes % rows == 0 ? entry.bytes / rows : entry.bytes / rows / 16 * 16;
    return packingOf(entry.format,
                     {.strides = {int64_t(std::max(stride, rowBytes))}, .frameBytes = int64_t(entry.bytes)});
}

bool isPossibleEntry(const IndexEntry& entry, uint32_t version) {
    try {
        checkSize(entry.format);
        const bool mayBePadded = version == 1 || !hasRows(entry.format);
        return entry.bytes <= kMaxFrameBytes && entry.offset <= uint64_t{INT64_MAX} &&
               (mayBePadded ? entry.packing() : packingOf(entry.format)).bytes == entry.bytes;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

Packing IndexEntry::packing() const {
    if (!hasRows(format))
        return opaquePacking(bytes);
    const Packing tight = packingOf(format);
    return bytes > tight.bytes ? paddedPacking(*this, tight) : tight;
}

void encodeIndexHeader(const Checkpoint& synced, std::string& bytes) {
    bytes = kIndexMagic;
    putLittleEndian(bytes, kIndexVersion);
    putLittleEndian(bytes, uint32_t{kIndexFieldBytes});
    for (const uint64_t number : {synced.frames, synced.dataBytes, synced.indexBytes, synced.formatChangedAt})
        putLittleEndian(bytes, number);
    putLittleEndian(bytes, synced.closed ? kClosedFlag : 0U);
    putLittleEndian(bytes, indexCrc(bytes));
}

void encodeIndexRecord(const IndexEntry& entry, std::string& bytes) {
    const VideoFormat& format = entry.format;
    const Metadata& metadata = entry.metadata;
    const Placement placement = metadata.placement.value_or(Placement{});
    bytes.clear();
    putLittleEndian<uint64_t>(bytes, entry.offset);
    putLittleEndian<uint64_t>(bytes, metadata.sequence);
    putLittleEndian<int64_t>(bytes, metadata.timestampNs);
    putLittleEndian(bytes, uint32_t(entry.bytes));
    putLittleEndian(bytes, uint32_t(format.pixels));
    putLittleEndian(bytes, uint16_t(format.width));
    putLittleEndian(bytes, uint16_t(format.height));
    for (const Fraction& fraction : {format.rate, format.pixelAspect}) {
        putLittleEndian<uint32_t>(bytes, fraction.num);
        putLittleEndian<uint32_t>(bytes, fraction.den);
    }
    putLittleEndian(bytes, codeOf(kPrimariesCodes, format.colour.primaries));
    putLittleEndian(bytes, codeOf(kTransferCodes, format.colour.transfer));
    putLittleEndian(bytes, codeOf(kMatrixCodes, format.colour.matrix));
    putLittleEndian(bytes, codeOf(kSitingCodes, format.colour.siting));
    putLittleEndian(bytes, codeOf(kRangeCodes, format.colour.range));
    putLittleEndian(bytes, codeOf(kFieldCodes, format.field));
    putLittleEndian(bytes, codeOf(kClockCodes, metadata.clock));
    putLittleEndian(bytes, uint8_t((metadata.keyFrame ? 0 : kDeltaFrameFlag) |
                                   (metadata.discontinuity ? kDiscontinuityFlag : 0) |
                                   (metadata.placement ? kPlacementFlag : 0) |
                                   int(placement.orientation) << kOrientationFlagsShift));
    putLittleEndian<int64_t>(bytes, metadata.durationNs);
    putLittleEndian<uint64_t>(bytes, metadata.clockId);
    putLittleEndian<int64_t>(bytes, metadata.wallClockOffsetNs);
    for (const Rect& rect : {placement.source, placement.target})
        for (const int number : {rect.x, rect.y, rect.width, rect.height})
            putLittleEndian<int32_t>(bytes, number);
    putLittleEndian(bytes, uint32_t(entry.attachments.size()));
    bytes.append(reinterpret_cast<const char*>(entry.attachments.data()), entry.attachments.size());
    putLittleEndian(bytes, indexCrc(bytes));
}

IndexHeader decodeIndexHeader(std::string_view bytes) {
    if (bytes.size() < kVersion1HeaderBytes || !bytes.starts_with(kIndexMagic))
        throw Error(ErrorCode::BadInput, "is not Framelane's");
    std::string_view rest = bytes.substr(kIndexMagic.size());
    IndexHeader header;
    header.version = takeLittleEndian<uint32_t>(rest);
    header.fieldBytes = takeLittleEndian<uint32_t>(rest);
    if (header.version == 0 || header.version > kIndexVersion)
        throw Error(ErrorCode::BadInput,
                    fmt::format("is of version {}, and this build reads versions 1 to {}", header.version,
                                kIndexVersion),
                    "upgrade Framelane");
    const bool first = header.version == 1;
    if (header.fieldBytes < (first ? kVersion1RecordBytes : kIndexFieldBytes) ||
        header.fieldBytes > kMaxIndexFieldBytes ||
        (!first && !hasIndexCrc(bytes, kIndexHeaderBytes - kIndexCrcBytes)))
        throw Error(ErrorCode::BadInput, "has a damaged header");
    if (first) {
        header.bytes = kVersion1HeaderBytes;
        return header;
    }
    Checkpoint& synced = header.synced;
    for (uint64_t* number : {&synced.frames, &synced.dataBytes, &synced.indexBytes, &synced.formatChangedAt})
        *number = takeLittleEndian<uint64_t>(rest);
    synced.closed = (takeLittleEndian<uint32_t>(rest) & kClosedFlag) != 0;
    return header;
}

std::optional<IndexRecord> decodeIndexRecord(const IndexHeader& header, std::string_view bytes) {
    if (bytes.size() < header.fieldBytes)
        return std::nullopt;
    std::string_view rest = bytes;
    IndexRecord record{takeCommonFields(rest), header.fieldBytes};
    IndexEntry& entry = record.entry;
    if (header.version == 1) {
        if (!hasIndexCrc(bytes, kVersion1RecordBytes - kIndexCrcBytes))
            return std::nullopt;
    } else {
        takeVersion2Fields(rest, entry.metadata);
        const size_t attached = takeLittleEndian<uint32_t>(rest);
        if (attached > kMaxAttachmentBytes || !hasIndexCrc(bytes, header.fieldBytes + attached))
            return std::nullopt;
        entry.attachments = {reinterpret_cast<const uint8_t*>(bytes.data()) + header.fieldBytes, attached};
        record.length += attached + kIndexCrcBytes;
    }
    if (entry.metadata.clock == Clock::Monotonic && entry.metadata.clockId == 0)
        entry.metadata.clockId = kUnknownClockId;
    return isPossibleEntry(entry, header.version) ? std::optional(record) : std::nullopt;
}

}  // namespace framelane::files
