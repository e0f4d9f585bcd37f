// SPDX-License-Identifier: MIT
#include "v4l2/timecode.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "v4l2/formats.h"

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

std::optional<v4l2_timecode> timecodeOf(const Frame& frame) {
    const std::span<const uint8_t> text = frame.attachment("timecode").value_or(std::span<const uint8_t>());
    if (text.size() != std::string_view("HH:MM:SS:FF").size())
        return std::nullopt;
    std::array<uint8_t, 4> parts{};
    for (size_t i = 0; i < parts.size(); ++i) {
        if (!std::isdigit(text[3 * i]) || !std::isdigit(text[3 * i + 1]))
            return std::nullopt;
        parts[i] = 10 * (text[3 * i] - '0') + text[3 * i + 1] - '0';
    }
    const double fps = framesPerSecond(frame.format().rate);
    v4l2_timecode timecode{.type = uint32_t(fps > 55     ? V4L2_TC_TYPE_60FPS
                                            : fps > 40   ? V4L2_TC_TYPE_50FPS
                                            : fps > 27   ? V4L2_TC_TYPE_30FPS
                                            : fps > 24.5 ? V4L2_TC_TYPE_25FPS
                                                         : V4L2_TC_TYPE_24FPS),
                           .flags = text[8] == ';' ? V4L2_TC_FLAG_DROPFRAME : 0U,
                           .frames = parts[3],
                           .seconds = parts[2],
                           .minutes = parts[1],
                           .hours = parts[0]};
    if (const auto bits = frame.attachment("timecode-user-bits");
        bits && bits->size() == sizeof timecode.userbits)
        std::ranges::copy(*bits, timecode.userbits);
    return timecode;
}

}  // namespace framelane::v4l2
