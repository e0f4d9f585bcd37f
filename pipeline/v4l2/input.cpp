// SPDX-License-Identifier: MIT
// Detects the signal at the current input, and sets the receiver to it.
#include "v4l2/input.h"

#include <fmt/format.h>

#include <algorithm>

#include "v4l2/formats.h"

namespace framelane::v4l2 {
namespace {

/// Receivers measure the pixel clock, and two readings of one signal differ by up to about this.
constexpr uint64_t kPixelClockJitter = 250'000;

v4l2_input currentInput(const Device& device) {
    int index = 0;
    device.attempt(VIDIOC_G_INPUT, &index);
    v4l2_input input{.index = uint32_t(index)};
    device.attempt(VIDIOC_ENUMINPUT, &input);
    return input;
}

bool sameTimings(const v4l2_bt_timings& a, const v4l2_bt_timings& b) {
    const uint64_t clockA = a.pixelclock;
    const uint64_t clockB = b.pixelclock;
    return a.width == b.width && a.height == b.height && a.interlaced == b.interlaced &&
           V4L2_DV_BT_FRAME_WIDTH(&a) == V4L2_DV_BT_FRAME_WIDTH(&b) &&
           V4L2_DV_BT_FRAME_HEIGHT(&a) == V4L2_DV_BT_FRAME_HEIGHT(&b) &&
           std::max(clockA, clockB) - std::min(clockA, clockB) <= kPixelClockJitter;
}

Error unsupportedMode(const Device& device, const Signal& signal) {
    std::string remedy = "set the source to another mode";
    if (v4l2_dv_timings_cap limits{}; device.attempt(VIDIOC_DV_TIMINGS_CAP, &limits) == 0)
        remedy += fmt::format(", of at most {}x{} and {:g} MHz", uint32_t{limits.bt.max_width},
                              uint32_t{limits.bt.max_height}, double(limits.bt.max_pixelclock) / 1e6);
    return {ErrorCode::BadInput, fmt::format("{} cannot receive {}", device.path(), signal.modeName()),
            remedy};
}

void followStandard(const Device& device) {
    v4l2_std_id detected = 0;
    v4l2_std_id current = 0;
    if (device.attempt(VIDIOC_G_STD, &current) != 0 || device.attempt(VIDIOC_QUERYSTD, &detected) != 0)
        return;
    if (detected != V4L2_STD_UNKNOWN && (detected & current) == 0)
        device.require(VIDIOC_S_STD, &detected, "switch to the TV standard that it detects");
}

}  // namespace

Fraction Signal::rate() const {
    if (!timings)
        return {};
    const v4l2_bt_timings& bt = timings->bt;
    const uint64_t pixels = uint64_t{V4L2_DV_BT_FRAME_WIDTH(&bt)} * V4L2_DV_BT_FRAME_HEIGHT(&bt);
    const Fraction nominal = tidyRate(bt.pixelclock, pixels);
    if (bt.flags & V4L2_DV_FL_REDUCED_FPS && nominal.den == 1)
        return tidyRate(uint64_t{nominal.num} * 1000, 1001);
    return nominal;
}

std::string Signal::modeName() const {
    // Linux withholds the timings that a driver finds out of range.
    if (!timings || timings->bt.width == 0)
        return "the mode at its input (which `dmesg` may name)";
    const v4l2_bt_timings& bt = timings->bt;
    std::string name =
        fmt::format("{}x{}{}", uint32_t{bt.width}, uint32_t{bt.height}, bt.interlaced ? 'i' : 'p');
    if (const Fraction fps = rate(); fps.num != 0)
        name += fmt::format(" at {:.5g} fps", double(fps.num) / fps.den);
    return name;
}

bool Signal::sameShape(const Signal& other) const {
    if (!timings || !other.timings)
        return timings.has_value() == other.timings.has_value();
    const v4l2_bt_timings& a = timings->bt;
    const v4l2_bt_timings& b = other.timings->bt;
    return a.width == b.width && a.height == b.height && a.interlaced == b.interlaced;
}

Signal querySignal(const Device& device) {
    const v4l2_input input = currentInput(device);
    if (input.capabilities & V4L2_IN_CAP_DV_TIMINGS) {
        v4l2_dv_timings timings{};
        switch (device.attempt(VIDIOC_QUERY_DV_TIMINGS, &timings)) {
            case 0:
                return {.timings = timings};
            case ERANGE:
                return {.beyondDevice = true, .timings = timings};
            case ENOLINK:
                return {.absence = "no signal"};
            case ENOLCK:
                return {.absence = "no lock on its signal"};
            default:
                break;
        }
    }
    if (input.status & (V4L2_IN_ST_NO_POWER | V4L2_IN_ST_NO_SIGNAL))
        return {.absence = "no signal"};
    return {.analogue = (input.capabilities & V4L2_IN_CAP_STD) != 0};
}

void followSignal(const Device& device, const Signal& signal) {
    if (signal.beyondDevice)
        throw unsupportedMode(device, signal);
    if (signal.analogue)
        followStandard(device);
    if (!signal.timings)
        return;

    // Setting the timings resets the format, and can itself raise a source change.
    v4l2_dv_timings timings{};
    if (device.attempt(VIDIOC_G_DV_TIMINGS, &timings) == 0 && sameTimings(timings.bt, signal.timings->bt))
        return;
    timings = *signal.timings;
    const int number = device.attempt(VIDIOC_S_DV_TIMINGS, &timings);
    if (number == EINVAL || number == ERANGE)
        throw unsupportedMode(device, signal);
    if (number != 0 && number != ENOTTY)
        throw device.failure("switch to " + signal.modeName(), number);
}

bool lacksEdid(const Device& device) {
    // Asking for no blocks returns their number.
    v4l2_edid edid{.pad = currentInput(device).index};
    const int number = device.attempt(VIDIOC_G_EDID, &edid);
    return number == ENODATA || (number == 0 && edid.blocks == 0);
}

bool sendsBottomFirst(const Device& device) {
    v4l2_std_id standard = 0;
    return device.attempt(VIDIOC_G_STD, &standard) == 0 && (standard & V4L2_STD_525_60) != 0;
}

void watchSource(const Device& device) {
    // An event's id is its input's index, but some drivers always send 0.
    for (const uint32_t id : {currentInput(device).index, 0U}) {
        v4l2_event_subscription subscription{.type = V4L2_EVENT_SOURCE_CHANGE, .id = id};
        device.attempt(VIDIOC_SUBSCRIBE_EVENT, &subscription);
    }
}

std::optional<int64_t> takeSourceChange(const Device& device) {
    std::optional<int64_t> first;
    for (v4l2_event event{}; device.attempt(VIDIOC_DQEVENT, &event) == 0;)
        if (event.type == V4L2_EVENT_SOURCE_CHANGE && !first)
            first = int64_t{event.timestamp.tv_sec} * 1'000'000'000 + event.timestamp.tv_nsec;
    return first;
}

}  // namespace framelane::v4l2
