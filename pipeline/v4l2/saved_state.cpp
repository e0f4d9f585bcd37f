// SPDX-License-Identifier: MIT
// Settings go back in the reverse of the order in which they were made, as each can reset the earlier ones.
#include "v4l2/saved_state.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "v4l2/controls.h"
#include "v4l2/mode.h"

namespace framelane::v4l2 {
namespace {

template <class Value>
std::optional<Value> readSetting(const Device& device, unsigned long request) {
    Value value{};
    return device.attempt(request, &value) == 0 ? std::optional(value) : std::nullopt;
}

/// Setting a value that the device already has can still reset its format.
template <class Value>
void restoreSetting(const Device& device, unsigned long get, unsigned long set, std::optional<Value> saved) {
    if (!saved)
        return;
    const std::optional<Value> now = readSetting<Value>(device, get);
    const auto bytes = [](const Value& value) { return std::as_bytes(std::span(&value, 1)); };
    if (now && !std::ranges::equal(bytes(*now), bytes(*saved)))
        device.attempt(set, &*saved);
}

/// A destructor cannot report a failure, and the remaining settings are still worth restoring.
template <class Step>
void ignoringErrors(Step step) {
    try {
        step();
    } catch (const std::exception&) {
        return;
    }
}

}  // namespace

SavedState::SavedState(const Device& device)
    : device_(device), input_(readSetting<int>(device, VIDIOC_G_INPUT)), rate_(driverRate(device)) {
    // A receiver with no signal may have no format to report.
    if (v4l2_format format{.type = device.type()}; device.attempt(VIDIOC_G_FMT, &format) == 0)
        format_ = DriverFormat::from(format);
}

SavedState::~SavedState() {
    for (const auto& control : std::views::reverse(controls_))
        ignoringErrors([&] { setControl(device_, control.first, control.second); });
    ignoringErrors([&] { restoreInput(); });
    ignoringErrors([&] { restoreMode(); });
}

void SavedState::addTimings() {
    timings_ = readSetting<v4l2_dv_timings>(device_, VIDIOC_G_DV_TIMINGS);
    standard_ = readSetting<v4l2_std_id>(device_, VIDIOC_G_STD);
}

void SavedState::addControl(std::string name, std::string value) {
    controls_.emplace_back(std::move(name), std::move(value));
}

void SavedState::keepChanges(bool exceptMode) {
    if (std::exchange(kept_, true))
        return;
    controls_.clear();
    timings_.reset();
    standard_.reset();
    // The format belongs to the input on which it was found.
    if (!exceptMode || input_ != readSetting<int>(device_, VIDIOC_G_INPUT))
        format_.reset();
    input_.reset();
}

void SavedState::restoreInput() const {
    restoreSetting(device_, VIDIOC_G_DV_TIMINGS, VIDIOC_S_DV_TIMINGS, timings_);
    restoreSetting(device_, VIDIOC_G_STD, VIDIOC_S_STD, standard_);
    restoreSetting(device_, VIDIOC_G_INPUT, VIDIOC_S_INPUT, input_);
}

void SavedState::restoreMode() const {
    if (!format_)
        return;
    if (v4l2_format format = format_->toV4l2(device_.type()); driverFormat(device_) != *format_)
        device_.attempt(VIDIOC_S_FMT, &format);
    requestRate(device_, rate_);
}

}  // namespace framelane::v4l2
