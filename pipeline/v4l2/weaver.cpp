// SPDX-License-Identifier: MIT
// Fields are paired by the driver's tags and never by counting, so a lost field costs only one frame.
#include "v4l2/weaver.h"

#include <algorithm>
#include <cstring>

#include "frame/layout.h"

namespace framelane::v4l2 {
namespace {

enum class Part : uint8_t { Whole, Upper, Lower };

/// Chroma rows alternate between the fields as luma rows do.
void copyField(const Frame& from, Part part, const WriteView& to, bool bottom) {
    const ReadView source = from.read();
    for (int i = 0; i < to.planeCount(); ++i) {
        const Plane<const uint8_t>& in = source.plane(i);
        const Plane<uint8_t>& out = to.plane(i);
        int row = part == Part::Lower ? in.rows / 2 : 0;
        for (int y = bottom ? 1 : 0; y < out.rows; y += 2, ++row)
            std::memcpy(out.row(y).data(), in.row(std::min(row, in.rows - 1)).data(), out.rowBytes);
    }
}

}  // namespace

Weaver::Weaver(const Mode& mode, const PoolOptions& options)
    : stacked_(mode.storage == Storage::Stacked),
      bottomFirst_(mode.bottomFirst),
      pool_(mode.delivered, options) {}

std::optional<Captured> Weaver::add(Captured captured, StageContext& context) {
    // Both fields of a frame have the same sequence number.
    const bool pairs =
        waiting_.frame && waiting_.sequence == captured.sequence && waiting_.field != captured.field;
    if (!stacked_ && !pairs) {
        waiting_ = std::move(captured);
        return std::nullopt;
    }

    const Captured first = std::exchange(waiting_, {});
    Frame woven = pool_.tryAcquire();
    if (!woven)
        return std::nullopt;
    context.countCopy(Side::Output, payloadBytes(woven.format(), woven.layout()), kReason);
    {
        const WriteView pixels = woven.write();
        if (stacked_) {
            copyField(captured.frame, Part::Upper, pixels, bottomFirst_);
            copyField(captured.frame, Part::Lower, pixels, !bottomFirst_);
        } else {
            copyField(first.frame, Part::Whole, pixels, first.field == V4L2_FIELD_BOTTOM);
            copyField(captured.frame, Part::Whole, pixels, captured.field == V4L2_FIELD_BOTTOM);
            captured.timestampNs = first.timestampNs;
        }
    }
    captured.frame = std::move(woven);
    return captured;
}

}  // namespace framelane::v4l2
