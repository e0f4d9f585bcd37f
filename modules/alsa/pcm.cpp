// SPDX-License-Identifier: MIT
#include "pcm.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <utility>

namespace framelane::alsa {
namespace {

namespace fs = std::filesystem;

/// ALSA's waits cannot be cancelled, so they are this short.
constexpr int kWaitMs = 100;
constexpr int kMaxOverrunsInARow = 10;
constexpr unsigned kDeviceBufferUs = 1'000'000;
/// Some devices move their pointer only once a period, which is then the jitter of our measurements.
constexpr unsigned kDevicePeriodUs = 5'000;
constexpr const char* kListCards = "`arecord -l` lists the cards; name one as device=hw:CARD,DEVICE";

/// In order of preference.
constexpr std::pair<PixelFormat, snd_pcm_format_t> kSampleFormats[] = {
    {PixelFormat::PcmS32, SND_PCM_FORMAT_S32_LE},
    {PixelFormat::PcmS16, SND_PCM_FORMAT_S16_LE},
    {PixelFormat::PcmF32, SND_PCM_FORMAT_FLOAT_LE},
};

/// Keeps ALSA from printing its own messages on this thread, as ours say the same.
class QuietAlsa {
public:
    QuietAlsa() = default;
    QuietAlsa(const QuietAlsa&) = delete;
    QuietAlsa& operator=(const QuietAlsa&) = delete;
    ~QuietAlsa() { snd_lib_error_set_local(previous_); }

private:
    snd_local_error_handler_t previous_ =
        snd_lib_error_set_local([](const char*, int, const char*, int, const char*, va_list) {});
};

/// Returns the number of the first sound card that belongs to a device in sysfs.
std::optional<std::string> soundCardOf(const fs::path& device) {
    std::error_code none;
    for (const fs::directory_entry& entry : fs::directory_iterator(device / "sound", none))
        if (const std::string name = entry.path().filename(); name.starts_with("card"))
            return name.substr(std::string_view("card").size());
    return std::nullopt;
}

/// A capture card has a PCM device for each video node. A USB camera's microphone is another of its
/// interfaces.
std::string audioOfVideoNode(const std::string& path) {
    std::error_code missing;
    const fs::path node = "/sys/class/video4linux" / fs::canonical(path, missing).filename();
    if (missing || !fs::exists(node / "index", missing))
        throw Error(ErrorCode::BadInput, path + " is not a V4L2 device", kListCards);
    if (const std::optional<std::string> card = soundCardOf(node / "device")) {
        int index = 0;
        std::ifstream(node / "index") >> index;
        return fmt::format("hw:{},{}", *card, index);
    }
    if (fs::exists(node / "device/bInterfaceNumber", missing))
        for (const fs::directory_entry& interface : fs::directory_iterator(node / "device/..", missing))
            if (const std::optional<std::string> card = soundCardOf(interface.path()))
                return fmt::format("hw:{},0", *card);
    throw Error(ErrorCode::BadInput, path + " has no audio of its own", kListCards);
}

int64_t steadyNs() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string rangeText(unsigned least, unsigned most) {
    return least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
}

}  // namespace

Pcm::Pcm(PcmSettings settings, StageContext& context) : settings_(std::move(settings)), context_(context) {
    open();
}

VideoFormat Pcm::format() const {
    return {.pixels = *settings_.format,
            .width = int(*settings_.channels),
            .height = 1,
            .rate = {*settings_.sampleRate, 1}};
}

void Pcm::check(int status, const std::string& action) const {
    if (status >= 0)
        return;
    const bool missing = status == -ENOENT || status == -ENODEV || status == -EINVAL || status == -ENXIO;
    std::string remedy = missing ? kListCards : "";
    if (status == -EBUSY)
        remedy =
            "another program has it; `fuser -v /dev/snd/*` shows which, and device=default shares it with a "
            "sound server";
    else if (status == -EACCES || missing)
        remedy += fmt::format("{}you must be in the group `audio`", missing ? "; " : "");
    throw Error(missing || status == -EACCES ? ErrorCode::BadInput : ErrorCode::Failed,
                fmt::format("cannot {} {}: {}", action, settings_.device, snd_strerror(status)), remedy);
}

void Pcm::open() {
    const QuietAlsa quiet;
    const std::string name =
        settings_.device.starts_with('/') ? audioOfVideoNode(settings_.device) : settings_.device;
    snd_pcm_t* opened = nullptr;
    check(snd_pcm_open(&opened, name.c_str(), SND_PCM_STREAM_CAPTURE, SND_PCM_NONBLOCK), "open");
    decltype(pcm_) pcm(opened, snd_pcm_close);
    setFormat(pcm.get());
    setWakeUps(pcm.get());
    pcm_ = std::move(pcm);
}

void Pcm::setFormat(snd_pcm_t* pcm) {
    snd_pcm_hw_params_t* params = nullptr;
    snd_pcm_hw_params_alloca(&params);
    check(snd_pcm_hw_params_any(pcm, params), "query");
    const auto refusal = [&](const std::string& what, const std::string& offered) {
        return Error(
            ErrorCode::BadInput, fmt::format("{} cannot capture {}", settings_.device, what),
            fmt::format("it offers {}; ALSA converts for a device that is named as plughw:CARD,DEVICE",
                        offered));
    };
    if (snd_pcm_hw_params_set_access(pcm, params, SND_PCM_ACCESS_RW_INTERLEAVED) < 0)
        throw refusal("interleaved samples", "separate channels");

    std::vector<std::string> offered;
    const auto* found = std::ranges::find_if(kSampleFormats, [&](const auto& row) {
        if (snd_pcm_hw_params_test_format(pcm, params, row.second) < 0)
            return false;
        offered.push_back(toString(row.first));
        return settings_.format.value_or(row.first) == row.first;
    });
    if (found == std::end(kSampleFormats))
        throw refusal(
            settings_.format ? toString(*settings_.format) : "samples of 16 or 32 bits",
            offered.empty() ? "only other sample formats" : fmt::to_string(fmt::join(offered, ", ")));
    check(snd_pcm_hw_params_set_format(pcm, params, found->second), "set the format of");

    unsigned least = 0;
    unsigned most = 0;
    unsigned channels = settings_.channels.value_or(2);
    snd_pcm_hw_params_get_channels_min(params, &least);
    snd_pcm_hw_params_get_channels_max(params, &most);
    check(snd_pcm_hw_params_set_channels_near(pcm, params, &channels), "set the channels of");
    if (settings_.channels.value_or(channels) != channels)
        throw refusal(fmt::format("{} channels", *settings_.channels), rangeText(least, most));

    unsigned rate = settings_.sampleRate.value_or(48000);
    snd_pcm_hw_params_get_rate_min(params, &least, nullptr);
    snd_pcm_hw_params_get_rate_max(params, &most, nullptr);
    check(snd_pcm_hw_params_set_rate_near(pcm, params, &rate, nullptr), "set the rate of");
    if (settings_.sampleRate.value_or(rate) != rate)
        throw refusal(fmt::format("at {} Hz", *settings_.sampleRate),
                      fmt::format("{} Hz, of which {} is nearest", rangeText(least, most), rate));

    unsigned bufferUs = kDeviceBufferUs;
    unsigned periodUs = kDevicePeriodUs;
    check(snd_pcm_hw_params_set_period_time_near(pcm, params, &periodUs, nullptr), "set the period of");
    check(snd_pcm_hw_params_set_buffer_time_near(pcm, params, &bufferUs, nullptr), "set the buffer of");
    check(snd_pcm_hw_params(pcm, params), "set up");
    settings_.format = found->first;
    settings_.channels = channels;
    settings_.sampleRate = rate;
}

void Pcm::setWakeUps(snd_pcm_t* pcm) const {
    snd_pcm_sw_params_t* params = nullptr;
    snd_pcm_sw_params_alloca(&params);
    check(snd_pcm_sw_params_current(pcm, params), "query");
    snd_pcm_sw_params_set_avail_min(pcm, params, samplesPerBlock(format()));
    snd_pcm_sw_params_set_tstamp_mode(pcm, params, SND_PCM_TSTAMP_ENABLE);
    snd_pcm_sw_params_set_tstamp_type(pcm, params, SND_PCM_TSTAMP_TYPE_MONOTONIC);
    check(snd_pcm_sw_params(pcm, params), "set up");
}

std::optional<Measurement> Pcm::read(std::span<uint8_t> block) {
    Measurement measurement;
    const int64_t startNs = steadyNs();
    bool silent = false;
    int overruns = 0;
    while (!context_.stopToken().stop_requested()) {
        if (!pcm_) {
            measurement.restarted = true;
            reconnect();
            continue;
        }
        const long result = tryRead(block, measurement.timeNs);
        if (result > 0) {
            if (std::exchange(disconnected_, false))
                context_.notify(EventKind::Connected, settings_.device + " is connected");
            if (silent)
                context_.notify(EventKind::SignalRestored, settings_.device + " sends audio again");
            return measurement;
        }
        if (result == 0 && steadyNs() - startNs > kNsPerSecond && !disconnected_ &&
            !std::exchange(silent, true))
            context_.notify(EventKind::SignalLost, settings_.device + " sends no audio; waiting for it");
        // A device that overruns again and again without giving a block has failed.
        if ((result == -EPIPE || result == -ESTRPIPE) && ++overruns < kMaxOverrunsInARow &&
            snd_pcm_prepare(pcm_.get()) == 0)
            measurement.overrun = true;
        else if (result < 0)
            disconnect(int(result));
    }
    return std::nullopt;
}

long Pcm::tryRead(std::span<uint8_t> block, int64_t& timeNs) {
    if (snd_pcm_state(pcm_.get()) == SND_PCM_STATE_PREPARED)
        if (const int status = snd_pcm_start(pcm_.get()); status < 0)
            return status;
    if (const int ready = snd_pcm_wait(pcm_.get(), kWaitMs); ready <= 0)
        return ready;
    const auto samples = long(samplesPerBlock(format()));
    if (const long available = snd_pcm_avail_update(pcm_.get()); available < samples)
        return std::min(available, 0L);

    snd_pcm_status_t* status = nullptr;
    snd_pcm_status_alloca(&status);
    if (const int result = snd_pcm_status(pcm_.get(), status); result < 0)
        return result;
    snd_htimestamp_t stamp{};
    snd_pcm_status_get_htstamp(status, &stamp);
    // Sound servers' plugins give no stamp, or one on the wall clock.
    const int64_t nowNs = steadyNs();
    int64_t stampNs = stamp.tv_sec * kNsPerSecond + stamp.tv_nsec;
    if (std::abs(nowNs - stampNs) > 60 * kNsPerSecond)
        stampNs = nowNs;
    // The delay counts the samples that wait in the buffer, and those still on their way to it.
    const auto waiting =
        std::max<int64_t>(snd_pcm_status_get_delay(status), int64_t(snd_pcm_status_get_avail(status)));
    timeNs = stampNs - waiting * kNsPerSecond / *settings_.sampleRate;

    const long read = snd_pcm_readi(pcm_.get(), block.data(), samples);
    // A short read means that the device stopped in mid-block.
    return read >= 0 && read < samples ? -EPIPE : read == -EAGAIN ? 0 : read;
}

void Pcm::disconnect(int status) {
    // The kernel fails a removed card's polls, as -EIO, a moment before it changes the state. Any ioctl
    // tells.
    snd_pcm_info_t* info = nullptr;
    snd_pcm_info_alloca(&info);
    const bool unplugged = status == -ENODEV || snd_pcm_info(pcm_.get(), info) == -ENODEV ||
                           snd_pcm_state(pcm_.get()) == SND_PCM_STATE_DISCONNECTED;
    const std::string cause =
        settings_.device +
        (unplugged ? " was unplugged" : std::string(" has failed: ") + snd_strerror(status));
    pcm_.reset();
    if (!settings_.reconnect)
        throw Error(ErrorCode::Failed, cause, "reconnect=true waits for its return");
    if (!std::exchange(disconnected_, true))
        context_.notify(EventKind::Disconnected, cause + "; waiting for it");
}

void Pcm::reconnect() {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, context_.stopToken(), std::chrono::milliseconds(2 * kWaitMs),
                                           [] { return false; });
    try {
        open();
    } catch (const Error&) {
        return;
    }
}

}  // namespace framelane::alsa
