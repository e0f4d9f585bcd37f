// SPDX-License-Identifier: MIT
// Before the first frame, a refused mode is treated as a mistake in the description, and ends the run. Later
// it is treated as a change at the video source: the stage warns, and waits for another mode.
#include "v4l2/capture.h"

#include <fmt/format.h>

#include "base/cancel.h"
#include "base/text.h"
#include "v4l2/controls.h"

namespace framelane::v4l2 {
namespace {

constexpr int64_t kRetryIntervalNs = 200'000'000;
constexpr int kMaxRestartsWithoutFrame = 3;

}  // namespace

Capture::Capture(Settings settings, Downstream downstream)
    : settings_(std::move(settings)), downstream_(std::move(downstream)) {
    try {
        connect();
        plan();
    } catch (const DeviceGone& gone) {
        if (settings_.reconnect != true)
            throw;
        disconnect(gone);
    }
}

Frame Capture::next() {
    const Cancel& cancel = downstream_.context.cancel();
    while (!cancel.requested()) {
        try {
            if (!stream_)
                recover();
            if (!stream_)
                cancel.sleepUntil(monotonicNs() + kRetryIntervalNs);
            else if (Frame frame = receive())
                return frame;
        } catch (const DeviceGone& gone) {
            if (settings_.reconnect == false)
                throw;
            disconnect(gone);
            cancel.sleepUntil(monotonicNs() + kRetryIntervalNs);
        }
    }
    return {};
}

void Capture::connect() {
    Device device(settings_.device);
    // The kernel gives a free node to whichever device comes next.
    if (!card_.empty() && device.card() != card_)
        throw Error(ErrorCode::Failed,
                    fmt::format("{} is now {}, not {}", device.path(), quote(device.card()), quote(card_)),
                    "a path under /dev/v4l/by-id follows its device");
    if (settings_.input)
        selectInput(device, *settings_.input);
    watchSource(device);
    std::unique_lock lock(controlMutex_);
    const std::vector<std::string> refusals = applyControls(device);
    card_ = device.card();
    device_.emplace(std::move(device));
    lock.unlock();
    for (const std::string& refusal : refusals)
        downstream_.context.notify(EventKind::Warning, refusal);
}

std::vector<std::string> Capture::applyControls(const Device& device) {
    std::vector<std::string> refusals;
    for (const auto& [name, value] : settings_.controls) {
        try {
            applyControl(device, name, value);
        } catch (const DeviceGone&) {
            throw;
        } catch (const Error& error) {
            // A later change can leave a control inactive, as automatic exposure does to the exposure time.
            if (card_.empty())
                throw;
            refusals.emplace_back(error.what());
        }
    }
    return refusals;
}

bool Capture::applyControl(const Device& device, std::string_view name, const std::string& value) {
    const std::optional<std::string> before = readControl(device, name);
    setControl(device, name, value);
    if (before)
        originalControls_.try_emplace(controlName(name), *before);
    return before.has_value();
}

void Capture::restoreControl(std::string_view name) {
    const std::lock_guard lock(controlMutex_);
    const std::string key = controlName(name);
    // A device that was unplugged comes back with its default values.
    if (const auto original = originalControls_.find(key); original != originalControls_.end() && device_)
        setControl(*device_, name, original->second);
    originalControls_.erase(key);
    std::erase_if(settings_.controls, [&](const auto& entry) { return controlName(entry.first) == key; });
}

void Capture::changeControl(std::string_view name, const std::string& value) {
    const std::lock_guard lock(controlMutex_);
    if (!device_)
        throw Error(ErrorCode::Failed,
                    fmt::format("cannot set {}, as {} is not connected", quote(name), settings_.device),
                    "set it when the device is back");
    if (!applyControl(*device_, name, value))
        return;
    // An entry keeps its place, so that a mode is still set before the values that depend on it.
    bool listed = false;
    for (auto& [listedName, listedValue] : settings_.controls) {
        if (controlName(listedName) == controlName(name)) {
            listedValue = value;
            listed = true;
        }
    }
    if (!listed)
        settings_.controls.emplace_back(name, value);
}

void Capture::disconnect(const DeviceGone& gone) {
    const bool firstNotice = device_ || (card_.empty() && lastWarning_.empty());
    stream_.reset();
    {
        const std::lock_guard lock(controlMutex_);
        device_.reset();
    }
    lastWarning_ = gone.what();
    restartsWithoutFrame_ = 0;
    if (firstNotice)
        downstream_.context.notify(EventKind::Disconnected, gone.cause() + "; waiting for it");
}

void Capture::plan() {
    StageContext& context = downstream_.context;
    takeSourceChange(*device_);
    const Signal signal = querySignal(*device_);
    if (!signal.absence.empty()) {
        if (!std::exchange(signalLost_, true))
            context.notify(EventKind::SignalLost,
                           fmt::format("{} has {}; waiting for one", device_->path(), signal.absence));
        return;
    }

    try {
        followSignal(*device_, signal);
    } catch (const Error& error) {
        // The source's mode is never the description's fault, even before the first frame.
        if (error.code() != ErrorCode::BadInput)
            throw;
        warnOnce(error);
        return;
    }
    stream_.emplace(*device_, settings_, signal, downstream_, numbering_);
    method_ = fmt::format("{} {}", device_->driver(), stream_->method());
    lastWarning_.clear();
    if (std::exchange(signalLost_, false))
        context.notify(EventKind::SignalRestored,
                       fmt::format("{} has a signal{}", device_->path(),
                                   signal.timings ? ": " + signal.modeName() : std::string()));
}

void Capture::recover() {
    try {
        if (!device_) {
            connect();
            downstream_.context.notify(EventKind::Connected, device_->path() + " is connected");
        }
        plan();
    } catch (const DeviceGone&) {
        throw;
    } catch (const AccessDenied& error) {
        // A node that has just appeared belongs to root until udev has seen it.
        warnOnce(error);
    } catch (const Error& error) {
        if (!delivered_ || error.code() == ErrorCode::CopyForbidden || settings_.reconnect == false)
            throw;
        warnOnce(error);
    }
}

Frame Capture::receive() {
    if (Frame frame = stream_->next()) {
        delivered_ = true;
        restartsWithoutFrame_ = 0;
        return frame;
    }
    const Stream::End end = stream_->end();
    stream_.reset();

    // Drivers also fail their queue when the signal or the device disappears, which is not a driver error.
    if (end == Stream::End::DriverFailed && querySignal(*device_).usable()) {
        if (++restartsWithoutFrame_ > kMaxRestartsWithoutFrame)
            throw device_->failure("keep streaming", EIO);
        downstream_.context.notify(EventKind::Warning,
                                   device_->path() + " stopped with an error; restarting it");
    }
    return {};
}

void Capture::warnOnce(const Error& error) {
    if (std::exchange(lastWarning_, error.what()) != error.what())
        downstream_.context.notify(EventKind::Warning, lastWarning_);
}

}  // namespace framelane::v4l2
