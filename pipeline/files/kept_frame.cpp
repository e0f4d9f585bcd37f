// SPDX-License-Identifier: MIT
#include "files/kept_frame.h"

#include <framelane/adapter.h>

#include <algorithm>
#include <utility>

#include "files/frame_time.h"
#include "frame/lease.h"

namespace framelane::files {

Frame keptCopy(const Frame& frame) {
    const ReadView view = frame.read();
    const std::span<const uint8_t> row = view.plane(0).row(0);
    // A buffer cannot be empty.
    const size_t size = row.size() + 1;
    const auto bytes = std::make_shared<std::vector<uint8_t>>(size);
    std::ranges::copy(row, bytes->begin());
    Frame copy =
        Frame::wrap(frame.format(), Layout{1, {{{.length = row.size()}}}}, Buffer::wrap(*bytes), [bytes] {});
    inheritDescription(frame, copy);
    return copy;
}

Frame takeSamplesBefore(Frame& audio, int64_t timestampNs) {
    const VideoFormat format = audio.format();
    Layout layout = audio.layout();
    PlaneLayout& plane = layout.planes[0];
    const double seconds = (double(timestampNs) - double(audio.metadata().timestampNs)) / 1e9;
    const double wanted = seconds * format.rate.num / format.rate.den + 0.5;
    if (wanted < 1)
        return {};
    if (wanted >= double(plane.length) / double(bytesPerSample(format)))
        return std::exchange(audio, {});

    const size_t bytes = size_t(wanted) * bytesPerSample(format);
    Frame before = audio;
    before.reinterpret(format,
                       Layout{1, {{{.buffer = plane.buffer, .offset = plane.offset, .length = bytes}}}});
    plane.offset += bytes;
    plane.length -= bytes;
    audio.reinterpret(format, layout);
    audio.metadata().timestampNs += durationNs(uint64_t(wanted), format.rate);
    audio.metadata().discontinuity = false;
    return before;
}

}  // namespace framelane::files
