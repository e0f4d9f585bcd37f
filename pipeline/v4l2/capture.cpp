// SPDX-License-Identifier: MIT
// Before the first frame, a refused mode is treated as a mistake in the description, and ends the run. Later
// it is treated as a change at the video source: the stage warns, and waits for another mode.
#include "v4l2/capture.h"

#include <fmt/format.h>

#include "base/cancel.h"
#include "base/text.h"
#include "kernels/formats.h"
#include "v4l2/controls.h"
#include "v4l2/negotiation.h"

namespace framelane::v4l2 {
namespace {

constexpr int64_t kRetryIntervalNs = 200'000'000;
constexpr int kMaxRestartsWithoutFrame = 3;

std::string waitingMessage(const Device& device, const Signal& signal) {
    std::string message = fmt::format("{} has {}; waiting for one", device.path(), signal.absence);
    if (lacksEdid(device))
        message += fmt::format(
            "\n  it has no EDID, without which most sources send nothing; load one with "
            "`v4l2-ctl -d {} --set-edid type=hdmi`",
            device.path());
    return message;
}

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
            if (!stream_ || !stream_->started())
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
    device.checkNotBusy();

    std::unique_lock lock(controlMutex_);
    device_.emplace(std::move(device));
    std::vector<std::string> refusals;
    try {
        savedState_.emplace(*device_);
        if (settings_.input)
            selectInput(*device_, *settings_.input);
        savedState_->addTimings();
        watchSource(*device_);
        refusals = applyControls(*device_);
    } catch (const Error&) {
        savedState_.reset();
        device_.reset();
        throw;
    }
    card_ = device_->card();
    lock.unlock();
    for (const std::string& refusal : refusals)
        downstream_.context.notify(EventKind::Warning, refusal);
}

std::vector<std::string> Capture::applyControls(const Device& device) {
    std::vector<std::string> refusals;
    deferredControls_.clear();
    for (const auto& [name, value] : settings_.controls) {
        try {
            if (const std::optional<std::string> before = readControl(device, name)) {
                applyControl(device, name, value);
                savedState_->addControl(name, *before);
            } else {
                deferredControls_.emplace_back(name, value);
            }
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
    if (const auto original = originalControls_.find(key);
        original != originalControls_.end() && device_ && !isOverridden(*device_, name))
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
    stream_.reset();
    savedState_.reset();
    {
        const std::lock_guard lock(controlMutex_);
        device_.reset();
    }
    lastWarning_ = gone.what();
    restartsWithoutFrame_ = 0;
    if (!std::exchange(disconnected_, true))
        downstream_.context.notify(EventKind::Disconnected, gone.cause() + "; waiting for it");
}

void Capture::plan() {
    StageContext& context = downstream_.context;
    takeSourceChange(*device_);
    const Signal signal = querySignal(*device_);
    if (!signal.absence.empty()) {
        if (!std::exchange(signalLost_, true))
            context.notify(EventKind::SignalLost, waitingMessage(*device_, signal));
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
    std::unique_lock lock(controlMutex_);
    const Settings asked = settings_;
    lock.unlock();
    const Negotiated negotiated =
        negotiateMode(*device_, asked, signal, running_, [&](const VideoFormat& format) {
            try {
                downstream_.downstreamRequirements(format);
                return true;
            } catch (const Error&) {
                return false;
            }
        });
    stream_.emplace(*device_, negotiated.settings, signal, downstream_, numbering_);
    choseMode_ = negotiated.chosen;
    for (const std::string& notice : negotiated.notices)
        advise(notice);
    for (const std::string& warning : stream_->warnings())
        advise(warning);
    adviseOn(stream_->mode(), signal);
    method_ = fmt::format("{} {}", device_->driver(), stream_->method());
    if (std::exchange(signalLost_, false))
        context.notify(EventKind::SignalRestored,
                       fmt::format("{} has a signal{}", device_->path(),
                                   signal.timings ? ": " + signal.modeName() : std::string()));
}

void Capture::adviseOn(const Mode& mode, const Signal& signal) {
    const bool yuv = kernels::formatInfo(mode.delivered.pixels).model == kernels::Model::Yuv;
    if (signal.timings && yuv && !settings_.matrix && mode.driver.colourspace == V4L2_COLORSPACE_SRGB &&
        mode.driver.encoding == V4L2_YCBCR_ENC_DEFAULT &&
        kernels::matrixForHeight(mode.delivered.height) != mode.delivered.colour.matrix)
        advise(
            fmt::format("{} tags HD video as sRGB, which implies the BT.601 matrix, but most HD sources send "
                        "BT.709; set matrix=bt709 or matrix=bt601",
                        device_->path()));
    if (device_->mediaControlled() && mode.delivered.rate.num == 0)
        advise(fmt::format(
            "{} is the end of a media-controller pipeline, so it cannot report a rate or follow a "
            "signal; set the source up with `media-ctl`, and give its rate as `fps`",
            device_->path()));
}

void Capture::start() {
    for (const auto& [name, value] : std::exchange(deferredControls_, {}))
        setControl(*device_, name, value);
    stream_->start();
    savedState_->keepChanges(choseMode_);
}

void Capture::recover() {
    try {
        if (!device_)
            connect();
        if (!stream_)
            plan();
        if (stream_)
            start();
    } catch (const DeviceGone&) {
        throw;
    } catch (const AccessDenied& error) {
        // A node that has just appeared belongs to root until udev has seen it.
        warnOnce(error);
    } catch (const Error& error) {
        if (!running_ || error.code() == ErrorCode::CopyForbidden || settings_.reconnect == false)
            throw;
        stream_.reset();
        warnOnce(error);
    }
    // A node that opens and then fails as if it were unplugged has not come back.
    if (device_ && std::exchange(disconnected_, false))
        downstream_.context.notify(EventKind::Connected, device_->path() + " is connected");
}

Frame Capture::receive() {
    if (Frame frame = stream_->next()) {
        running_ = frame.format();
        // Fields that pass unwoven come at twice the device's rate.
        if (stream_->mode().storage == Storage::Field)
            running_->rate = tidyRate(running_->rate.num, uint64_t{running_->rate.den} * 2);
        lastWarning_.clear();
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

void Capture::advise(const std::string& message) {
    if (advice_.insert(message).second)
        downstream_.context.notify(EventKind::Warning, message);
}

}  // namespace framelane::v4l2
