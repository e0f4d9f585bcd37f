// SPDX-License-Identifier: MIT
// Frames and detections for the tests of overlay and of data streams.
#pragma once

#include <fmt/core.h>
#include <framelane/framelane.h>

#include <algorithm>

namespace framelane::test {

inline void attachBoxes(Frame& frame, std::string_view json) {
    frame.attach("boxes", {reinterpret_cast<const uint8_t*>(json.data()), json.size()});
}

inline std::string boxAt(const Rect& rect, std::string_view more = {}) {
    return fmt::format(R"([{{"x": {}, "y": {}, "width": {}, "height": {}{}}}])", rect.x, rect.y, rect.width,
                       rect.height, more);
}

/// A frame in which every byte is `value`.
inline Frame filledFrame(const VideoFormat& format, uint8_t value = 0) {
    const Layout layout = Layout::packed(format);
    Frame frame = Frame::wrap(format, layout, Buffer::allocate(layout.extent(), Allocator::Memfd));
    const WriteView view = frame.write();
    std::fill_n(view.plane(0).data, layout.extent(), value);
    return frame;
}

inline std::string bytesOf(const Frame& frame) {
    const ReadView view = frame.read();
    std::string bytes;
    for (int plane = 0; plane < view.planeCount(); ++plane)
        for (int y = 0; y < view.plane(plane).rows; ++y)
            bytes.append(view.plane(plane).row(y).begin(), view.plane(plane).row(y).end());
    return bytes;
}

/// The smallest rectangle around the pixels of a gray8 frame that are not 0.
inline Rect drawnArea(const Frame& frame) {
    const std::string pixels = bytesOf(frame);
    const int width = frame.format().width;
    int left = width;
    int right = 0;
    for (size_t index = 0; index < pixels.size(); ++index) {
        if (pixels[index] != 0) {
            left = std::min(left, int(index % width));
            right = std::max(right, int(index % width) + 1);
        }
    }
    if (right == 0)
        return {};
    const int top = int(pixels.find_first_not_of('\0') / width);
    return {left, top, right - left, int(pixels.find_last_not_of('\0') / width) + 1 - top};
}

}  // namespace framelane::test
