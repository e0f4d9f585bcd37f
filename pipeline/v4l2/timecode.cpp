// SPDX-License-Identifier: MIT
#include "v4l2/timecode.h"

#include <fmt/format.h>

#include <algorithm>

namespace framelane::v4l2 {

void attachTimecode(Frame& frame, const v4l2_timecode& timecode) {
    if (timecode.hours > 23 || timecode.minutes > 59 || timecode.seconds > 59)
        return;
    std::array<uint8_t, sizeof "23:59:59:255"> text{};
    const uint8_t* end = fmt::format_to(text.data(), "{:02}:{:02}:{:02}{}{:02}", timecode.hours,
                                        timecode.minutes, timecode.seconds,
                                        timecode.flags & V4L2_TC_FLAG_DROPFRAME ? ';' : ':', timecode.frames);
    frame.attach("timecode", {text.data(), size_t(end - text.data())});
    if (std::ranges::any_of(timecode.userbits, [](uint8_t bits) { return bits != 0; }))
        frame.attach("timecode-user-bits", timecode.userbits);
}

}  // namespace framelane::v4l2
