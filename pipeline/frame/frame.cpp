// SPDX-License-Identifier: MIT
// What a frame says about its pixels: format, layout, metadata and attachments.
#include <fmt/core.h>
#include <framelane/error.h>

#include <cstring>

#include "base/text.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "frame/supply.h"

namespace framelane {
namespace {

struct AttachmentHeader {
    uint16_t keyLength = 0;
    uint16_t valueLength = 0;

    size_t entryLength() const { return sizeof(AttachmentHeader) + keyLength + valueLength; }
};

AttachmentHeader headerOf(std::span<const uint8_t> entry) {
    AttachmentHeader header;
    std::memcpy(static_cast<void*>(&header), entry.data(), sizeof header);
    return header;
}

std::string_view keyOf(std::span<const uint8_t> entry) {
    return {reinterpret_cast<const char*>(entry.data() + sizeof(AttachmentHeader)),
            headerOf(entry).keyLength};
}

/// Finds a whole attachment entry, if there is one.
std::span<const uint8_t> findEntry(std::span<const uint8_t> packed, std::string_view key) {
    while (!packed.empty()) {
        const AttachmentHeader header = headerOf(packed);
        if (key == keyOf(packed))
            return packed.first(header.entryLength());
        packed = packed.subspan(header.entryLength());
    }
    return {};
}

/// Frames without pixels use no memory that could run out or be overwritten, so readers may hold any number.
class DataSupply : public Supply, public BufferRetirer {
public:
    void reserve(int /*frames*/, const std::stop_token& /*stop*/) override {}
    void unreserve(int /*frames*/) noexcept override {}
    BufferRetirer& retirer() override { return *this; }
    Support retirementSupport() const override { return Support::ShrinksPool; }
    void retire(const Frame& /*frame*/) override {}
};

}  // namespace

Frame::Data& Frame::data() const {
    if (!data_)
        throw Error(ErrorCode::BadInput, "the frame is empty", "test a Frame before using it: if (frame)");
    return *data_;
}

const VideoFormat& Frame::format() const {
    return data().format;
}

const Layout& Frame::layout() const {
    return data().layout;
}

std::span<const std::shared_ptr<Buffer>> Frame::buffers() const {
    const Lease& lease = *data().lease;
    return {lease.buffers.data(), size_t(lease.bufferCount)};
}

void Frame::reinterpret(const VideoFormat& format, const Layout& layout) {
    checkLayout(format, layout, buffers());
    if (layout != data_->layout || format.pixels != data_->format.pixels)
        data_->cudaMirror.reset();
    data_->format = format;
    data_->layout = layout;
}

const Metadata& Frame::metadata() const {
    return data().metadata;
}

Metadata& Frame::metadata() {
    return data().metadata;
}

void Frame::attach(std::string_view key, std::span<const uint8_t> value) {
    std::pmr::vector<uint8_t>& packed = data().attachments;
    const std::span<const uint8_t> old = findEntry(packed, key);
    const size_t total = packed.size() - old.size() + sizeof(AttachmentHeader) + key.size() + value.size();
    if (total > kMaxAttachmentBytes)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("attachment {} would bring the frame's to {} bytes", quote(key), total),
            fmt::format("the limit is {}; send bulky data as frames of their own", kMaxAttachmentBytes));

    // The new bytes are built separately, because `key` and `value` may point into the old ones.
    std::pmr::vector<uint8_t> next(&recordMemory());
    next.reserve(total);
    const auto append = [&](const void* bytes, size_t length) {
        const auto* first = static_cast<const uint8_t*>(bytes);
        next.insert(next.end(), first, first + length);
    };
    const size_t before = old.empty() ? packed.size() : size_t(old.data() - packed.data());
    append(packed.data(), before);
    append(packed.data() + before + old.size(), packed.size() - before - old.size());
    const AttachmentHeader header{uint16_t(key.size()), uint16_t(value.size())};
    append(&header, sizeof header);
    append(key.data(), key.size());
    append(value.data(), value.size());
    packed.swap(next);
}

std::optional<std::span<const uint8_t>> Frame::attachment(std::string_view key) const {
    const std::span<const uint8_t> entry = findEntry(data().attachments, key);
    if (entry.empty())
        return std::nullopt;
    return entry.subspan(sizeof(AttachmentHeader) + key.size());
}

std::vector<std::string_view> Frame::attachmentKeys() const {
    std::vector<std::string_view> keys;
    for (std::span<const uint8_t> rest = data().attachments; !rest.empty();
         rest = rest.subspan(headerOf(rest).entryLength()))
        keys.push_back(keyOf(rest));
    return keys;
}

Frame Frame::withoutPixels() {
    // An empty plane in a real buffer lets these frames be shared and recorded like any other.
    static const std::shared_ptr<Buffer> kEmpty = Buffer::allocate(1, Allocator::Memfd);
    static const auto kSupply = std::make_shared<DataSupply>();
    Frame frame = wrap({.pixels = PixelFormat::None, .width = 1, .height = 1}, {.planeCount = 1}, kEmpty);
    frame.data_->lease->lender = kSupply;
    frame.data_->lease->supply = kSupply.get();
    return frame;
}

void inheritDescription(const Frame& from, Frame& to) {
    Internals::of(to).metadata = Internals::of(from).metadata;
    Internals::of(to).captureNs = Internals::of(from).captureNs;
    Internals::of(to).attachments = Internals::of(from).attachments;
}

std::span<const uint8_t> packedAttachments(const Frame& frame) {
    return Internals::of(frame).attachments;
}

void setPackedAttachments(Frame& frame, std::span<const uint8_t> bytes) {
    // The bytes are copied before they are checked, as another process may be changing them.
    std::pmr::vector<uint8_t> packed(bytes.begin(), bytes.end(), &recordMemory());
    std::span<const uint8_t> rest = packed;
    while (rest.size() >= sizeof(AttachmentHeader) && headerOf(rest).entryLength() <= rest.size())
        rest = rest.subspan(headerOf(rest).entryLength());
    if (!rest.empty() || bytes.size() > kMaxAttachmentBytes)
        throw Error(ErrorCode::BadInput, "a frame's attachments are malformed");
    Internals::of(frame).attachments.swap(packed);
}

}  // namespace framelane
