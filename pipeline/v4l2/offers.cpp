// SPDX-License-Identifier: MIT
// V4L2's enumerations, as values and as text.
#include "v4l2/offers.h"

#include <fmt/format.h>

#include <algorithm>

#include "v4l2/formats.h"

namespace framelane::v4l2 {
namespace {

/// Some drivers ignore the index, and would go on for ever.
constexpr uint32_t kMaxListed = 512;

/// Repeats the query with each index in turn, until the driver has no more entries.
template <class Entry>
std::vector<Entry> enumerate(const Device& device, unsigned long request, const Entry& question) {
    std::vector<Entry> entries;
    for (uint32_t index = 0; index < kMaxListed; ++index) {
        Entry entry = question;
        entry.index = index;
        if (device.attempt(request, &entry) != 0)
            break;
        entries.push_back(entry);
    }
    return entries;
}

std::vector<v4l2_frmsizeenum> listedSizes(const Device& device, uint32_t fourcc) {
    return enumerate(device, VIDIOC_ENUM_FRAMESIZES, v4l2_frmsizeenum{.pixel_format = fourcc});
}

std::vector<v4l2_frmivalenum> listedIntervals(const Device& device, uint32_t fourcc, uint32_t width,
                                              uint32_t height) {
    return enumerate(device, VIDIOC_ENUM_FRAMEINTERVALS,
                     v4l2_frmivalenum{.pixel_format = fourcc, .width = width, .height = height});
}

std::string rateText(const v4l2_fract& interval) {
    return fmt::format("{:.5g}", double(interval.denominator) / interval.numerator);
}

void addRates(const Device& device, uint32_t fourcc, CaptureMode& mode) {
    const auto rateOf = [](const v4l2_fract& interval) {
        return tidyRate(interval.denominator, interval.numerator);
    };
    for (const v4l2_frmivalenum& interval : listedIntervals(device, fourcc, mode.maxWidth, mode.maxHeight)) {
        if (interval.type != V4L2_FRMIVAL_TYPE_DISCRETE) {
            mode.minRate = rateOf(interval.stepwise.max);
            mode.maxRate = rateOf(interval.stepwise.min);
            return;
        }
        mode.rates.push_back(rateOf(interval.discrete));
    }
    if (mode.rates.empty())
        return;
    mode.minRate = std::ranges::min(mode.rates, {}, framesPerSecond);
    mode.maxRate = std::ranges::max(mode.rates, {}, framesPerSecond);
}

std::vector<v4l2_fmtdesc> listedFormats(const Device& device) {
    return enumerate(device, VIDIOC_ENUM_FMT, v4l2_fmtdesc{.type = device.type()});
}

}  // namespace

std::vector<uint32_t> offeredFourccs(const Device& device) {
    std::vector<uint32_t> fourccs;
    for (const v4l2_fmtdesc& format : listedFormats(device))
        fourccs.push_back(format.pixelformat);
    return fourccs;
}

bool isCompressed(const Device& device, uint32_t fourcc) {
    return std::ranges::any_of(listedFormats(device), [&](const v4l2_fmtdesc& format) {
        return format.pixelformat == fourcc && format.flags & V4L2_FMT_FLAG_COMPRESSED;
    });
}

std::vector<CaptureMode> offeredModes(const Device& device, uint32_t fourcc) {
    const PixelFormat pixels = pixelFormatOf(fourcc);
    const auto side = [](uint32_t length) { return int(std::clamp<uint32_t>(length, 1, kMaxSide)); };
    std::vector<CaptureMode> modes;
    for (const v4l2_frmsizeenum& size : listedSizes(device, fourcc)) {
        if (size.type != V4L2_FRMSIZE_TYPE_DISCRETE) {
            const v4l2_frmsize_stepwise& range = size.stepwise;
            return {{pixels, side(range.min_width), side(range.max_width), side(range.min_height),
                     side(range.max_height)}};
        }
        const int width = side(size.discrete.width);
        const int height = side(size.discrete.height);
        modes.push_back({pixels, width, width, height, height});
        addRates(device, fourcc, modes.back());
    }
    if (modes.empty())
        modes.push_back({pixels});
    return modes;
}

std::vector<v4l2_dv_timings> offeredTimings(const Device& device) {
    std::vector<v4l2_dv_timings> timings;
    for (const v4l2_enum_dv_timings& entry :
         enumerate(device, VIDIOC_ENUM_DV_TIMINGS, v4l2_enum_dv_timings{}))
        timings.push_back(entry.timings);
    return timings;
}

std::string offeredSizes(const Device& device, uint32_t fourcc) {
    std::vector<std::string> sizes;
    for (const v4l2_frmsizeenum& size : listedSizes(device, fourcc)) {
        if (size.type != V4L2_FRMSIZE_TYPE_DISCRETE) {
            const v4l2_frmsize_stepwise& range = size.stepwise;
            return fmt::format("{}x{} to {}x{}", range.min_width, range.min_height, range.max_width,
                               range.max_height);
        }
        sizes.push_back(fmt::format("{}x{}", size.discrete.width, size.discrete.height));
    }
    return fmt::to_string(fmt::join(sizes, " "));
}

std::string offeredRates(const Device& device, uint32_t fourcc, uint32_t width, uint32_t height) {
    std::vector<std::string> rates;
    for (const v4l2_frmivalenum& interval : listedIntervals(device, fourcc, width, height)) {
        if (interval.type != V4L2_FRMIVAL_TYPE_DISCRETE)
            return rateText(interval.stepwise.max) + " to " + rateText(interval.stepwise.min);
        rates.push_back(rateText(interval.discrete));
    }
    return fmt::to_string(fmt::join(rates, ", "));
}

}  // namespace framelane::v4l2
