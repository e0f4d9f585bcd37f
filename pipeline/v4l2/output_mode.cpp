// SPDX-License-Identifier: MIT
#include "v4l2/output_mode.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "frame/layout.h"
#include "kernels/formats.h"
#include "v4l2/controls.h"
#include "v4l2/mode.h"
#include "v4l2/offers.h"

namespace framelane::v4l2 {
namespace {

constexpr size_t kMaxOutputFormatsNamed = 8;

/// Returns how far the timings' rate is from the stream's, or infinity if their picture differs.
double timingsError(const v4l2_dv_timings& timings, const VideoFormat& format) {
    const v4l2_bt_timings& bt = timings.bt;
    if (bt.width != uint32_t(format.width) || bt.height != uint32_t(format.height) ||
        (bt.interlaced != 0) != (format.field != Field::Progressive))
        return HUGE_VAL;
    const Fraction rate = Signal{.timings = timings}.rate();
    return format.rate.num == 0 ? 0 : std::abs(framesPerSecond(rate) - framesPerSecond(format.rate));
}

}  // namespace

OutputModes::OutputModes(const Device& device) : device_(device), fourccs_(offeredFourccs(device)) {}

DriverFormat OutputModes::request(const VideoFormat& format, const Layout* like) const {
    std::vector<uint32_t> fourccs = fourccs_;
    std::erase_if(fourccs, [&](uint32_t code) { return pixelFormatOf(code) != format.pixels; });
    if (fourccs.empty()) {
        std::vector<std::string> names;
        for (const uint32_t code : fourccs_)
            if (const kernels::FormatInfo info = kernels::formatInfo(pixelFormatOf(code));
                info.model == kernels::Model::Yuv && names.size() < kMaxOutputFormatsNamed &&
                std::ranges::count(names, info.name) == 0)
                names.emplace_back(info.name);
        if (names.empty() && !fourccs_.empty())
            names.push_back(toString(pixelFormatOf(fourccs_.front())));
        throw Error(ErrorCode::BadInput,
                    fmt::format("{} does not take {}", device_.path(), toString(format.pixels)),
                    names.empty() ? ""
                                  : fmt::format("it takes {}; try: convert format={} ! v4l2out",
                                                fmt::join(names, ", "), names.front()));
    }
    // Our own fourcc stands for planes in one buffer, and V4L2's variants of it mostly for separate ones.
    const bool apart = like && like->planeCount > 1 && like->planes[1].buffer != 0;
    std::ranges::stable_partition(fourccs,
                                  [&](uint32_t code) { return (code == uint32_t(format.pixels)) != apart; });

    DriverFormat wanted{.fourcc = fourccs.front(),
                        .width = uint32_t(format.width),
                        .height = uint32_t(format.height),
                        .field = format.field == Field::TopFirst      ? V4L2_FIELD_INTERLACED_TB
                                 : format.field == Field::BottomFirst ? V4L2_FIELD_INTERLACED_BT
                                                                      : V4L2_FIELD_NONE};
    setColour(wanted, format);
    wanted.bufferCount = apart ? like->planeCount : 1;
    for (int i = 0; like && i < wanted.bufferCount; ++i)
        wanted.strides[i] = like->planes[i].stride;
    return wanted;
}

BufferRequirements OutputModes::requirements(const VideoFormat& format) const {
    v4l2_format trial = request(format, nullptr).toV4l2(device_.type());
    BufferRequirements requirements{.dmaBuf = !device_.loopback()};
    if (!hasRows(format) || device_.attempt(VIDIOC_TRY_FMT, &trial) != 0)
        return requirements;
    const DriverFormat answer = DriverFormat::from(trial);
    if (answer.width != uint32_t(format.width) || answer.height != uint32_t(format.height) ||
        answer.bufferCount != 1)
        return requirements;
    // The driver states no alignment, but the padding that it adds shows one.
    if (answer.strides[0] > Layout::packed(format).planes[0].stride)
        requirements.pitchAlignment = size_t{1} << std::countr_zero(answer.strides[0]);
    const size_t extent = Layout::packed(format, requirements.pitchAlignment).extent();
    requirements.spareBytes = answer.sizes[0] - std::min<size_t>(answer.sizes[0], extent);
    return requirements;
}

DriverFormat OutputModes::set(const VideoFormat& format, const Layout* like) const {
    setSignal(format);
    const DriverFormat wanted = request(format, like);
    v4l2_format result = wanted.toV4l2(device_.type());
    device_.require(VIDIOC_S_FMT, &result, "set its format");
    const DriverFormat given = DriverFormat::from(result);

    if (given.field == V4L2_FIELD_ALTERNATE || V4L2_FIELD_IS_SEQUENTIAL(given.field))
        throw Error(ErrorCode::BadInput, device_.path() + " takes interlaced video only as separate fields",
                    "try: deinterlace ! v4l2out");
    if (given.fourcc != wanted.fourcc || given.width != wanted.width || given.height != wanted.height)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} does not take {} at {}x{}", device_.path(), toString(format.pixels), format.width,
                        format.height),
            fmt::format("{}try: convert format={} width={} height={} fit=letterbox ! v4l2out",
                        device_.loopback() ? "its format cannot change while a program reads from it; " : "",
                        toString(pixelFormatOf(given.fourcc)), given.width, given.height));
    setRate(format);
    if (hasHlgControl(device_))
        setControl(device_, kHlgControl, format.colour.transfer == Transfer::Hlg ? "1" : "0");
    return given;
}

void OutputModes::setSignal(const VideoFormat& format) const {
    if (v4l2_std_id standard = 0; device_.attempt(VIDIOC_G_STD, &standard) == 0 && !device_.loopback()) {
        v4l2_std_id wanted = format.height == 576   ? V4L2_STD_PAL
                             : format.height == 480 ? V4L2_STD_NTSC
                                                    : standard;
        if ((wanted & V4L2_STD_525_60) == 0 ? standard & V4L2_STD_525_60 : standard & V4L2_STD_625_50)
            device_.attempt(VIDIOC_S_STD, &wanted);
    }

    v4l2_dv_timings best{};
    if (device_.attempt(VIDIOC_G_DV_TIMINGS, &best) != 0)
        return;
    const double currentError = timingsError(best, format);
    for (v4l2_dv_timings timings : offeredTimings(device_)) {
        if (format.rate.den == 1001 && timings.bt.flags & V4L2_DV_FL_CAN_REDUCE_FPS)
            timings.bt.flags |= V4L2_DV_FL_REDUCED_FPS;
        if (timingsError(timings, format) < timingsError(best, format))
            best = timings;
    }
    if (timingsError(best, format) < currentError)
        device_.require(VIDIOC_S_DV_TIMINGS, &best, "send " + Signal{.timings = best}.modeName());
}

/// The device sets the pace, so another rate would change the stream's speed.
void OutputModes::setRate(const VideoFormat& format) const {
    requestRate(device_, format.rate);
    Fraction rate = driverRate(device_);
    if (v4l2_dv_timings timings{}; device_.attempt(VIDIOC_G_DV_TIMINGS, &timings) == 0)
        rate = Signal{.timings = timings}.rate();
    if (rate.num == 0 || format.rate.num == 0 || sameRate(rate, format.rate))
        return;
    throw Error(ErrorCode::BadInput,
                fmt::format("{} plays {}x{} at {:.5g} fps, not {:.5g}", device_.path(), format.width,
                            format.height, framesPerSecond(rate), framesPerSecond(format.rate)),
                fmt::format("try: rate fps={:.5g} ! v4l2out", framesPerSecond(rate)));
}

}  // namespace framelane::v4l2
