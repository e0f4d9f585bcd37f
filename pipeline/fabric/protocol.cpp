// SPDX-License-Identifier: MIT
#include "fabric/protocol.h"

#include "frame/layout.h"

namespace framelane::fabric {

std::string providerNames(uint32_t providers) {
    return (providers & kVerbs) == 0 ? "tcp" : providers == kVerbs ? "verbs" : "verbs, tcp";
}

Notice toNotice(Kind kind, const Error& reason) {
    return {.kind = kind,
            .badInput = reason.code() == ErrorCode::BadInput,
            .cause = decltype(Notice::cause)::of(reason.cause()),
            .remedy = decltype(Notice::remedy)::of(reason.remedy())};
}

Error reasonOf(const Notice& notice) {
    return {notice.badInput != 0 ? ErrorCode::BadInput : ErrorCode::Failed, notice.cause.str(),
            notice.remedy.str()};
}

size_t spanOf(const VideoFormat& format, const Layout& layout, int plane) {
    const Plane<uint8_t> shape = planeShape(format, layout, plane);
    return shape.stride * size_t(shape.rows - 1) + shape.rowBytes;
}

size_t socketBytes(Provider provider, const VideoFormat& format, const Layout& layout) {
    if (provider == kEncrypted)
        return payloadBytes(format, layout);
    size_t bytes = 0;
    for (int plane = 0; provider == kTcp && plane < layout.planeCount; ++plane)
        bytes += spanOf(format, layout, plane);
    return bytes;
}

Layout layoutOf(const Offer& offer, const VideoFormat& format) {
    Layout layout{.planeCount = offer.planeCount};
    if (layout.planeCount < 1 || layout.planeCount > kMaxPlanes ||
        (hasRows(format) && layout.planeCount != Layout::packed(format).planeCount))
        throw violation("the wrong number of planes");
    uint64_t total = 0;
    for (int index = 0; index < layout.planeCount; ++index) {
        const WirePlane& plane = offer.planes[index];
        if (plane.stride > kMaxFrameBytes || plane.length > kMaxSpan - total)
            throw violation("a frame that is too large");
        total += plane.length;
        layout.planes[index] = {.stride = plane.stride, .length = plane.length};
        const Plane<uint8_t> shape = planeShape(format, layout, index);
        if (shape.stride < shape.rowBytes || plane.length != spanOf(format, layout, index))
            throw violation("a plane that does not fit its format");
    }
    return layout;
}

}  // namespace framelane::fabric
