// SPDX-License-Identifier: MIT
#include "pcm.h"

#include <fmt/core.h>

#include <filesystem>

#include "../pattern.h"

namespace framelane::card {
namespace {

void checkAlsa(int result, const char* what) {
    if (result < 0)
        throw std::runtime_error(fmt::format("{}: {}", what, snd_strerror(result)));
}

}  // namespace

Pcm::Pcm(const Channel& input, unsigned channels, unsigned period)
    : input_(input.index), channels_(channels) {
    const std::string card = std::filesystem::directory_iterator(input.sysfs() + "/sound")->path().filename();
    snd_pcm_t* pcm = nullptr;
    checkAlsa(snd_pcm_open(&pcm, fmt::format("hw:{},{}", card.substr(4), input.index).c_str(),
                           SND_PCM_STREAM_CAPTURE, 0),
              "snd_pcm_open");
    pcm_.reset(pcm, snd_pcm_close);

    snd_pcm_hw_params_t* hardware = nullptr;
    snd_pcm_hw_params_alloca(&hardware);
    snd_pcm_hw_params_any(pcm, hardware);
    checkAlsa(snd_pcm_hw_params_set_access(pcm, hardware, SND_PCM_ACCESS_RW_INTERLEAVED), "access");
    checkAlsa(snd_pcm_hw_params_set_format(pcm, hardware, SND_PCM_FORMAT_S32_LE), "format");
    checkAlsa(snd_pcm_hw_params_set_channels(pcm, hardware, channels), "channels");
    checkAlsa(snd_pcm_hw_params_set_period_size(pcm, hardware, period, 0), "period");
    checkAlsa(snd_pcm_hw_params_set_periods(pcm, hardware, 16, 0), "periods");
    checkAlsa(snd_pcm_hw_params(pcm, hardware), "snd_pcm_hw_params");

    snd_pcm_sw_params_t* software = nullptr;
    snd_pcm_sw_params_alloca(&software);
    snd_pcm_sw_params_current(pcm, software);
    snd_pcm_sw_params_set_tstamp_mode(pcm, software, SND_PCM_TSTAMP_ENABLE);
    snd_pcm_sw_params_set_tstamp_type(pcm, software, SND_PCM_TSTAMP_TYPE_MONOTONIC);
    checkAlsa(snd_pcm_sw_params(pcm, software), "snd_pcm_sw_params");
    checkAlsa(snd_pcm_start(pcm), "snd_pcm_start");
}

int Pcm::restart() const {
    snd_pcm_drop(pcm_.get());
    const int result = snd_pcm_prepare(pcm_.get());
    return result < 0 ? result : snd_pcm_start(pcm_.get());
}

testing::AssertionResult Pcm::reads(uint32_t frames, std::optional<uint32_t> position) const {
    std::vector<uint32_t> samples(size_t{frames} * channels_);
    snd_pcm_wait(pcm_.get(), 60'000);
    if (const auto count = snd_pcm_readi(pcm_.get(), samples.data(), frames); count != frames)
        return testing::AssertionFailure() << "snd_pcm_readi returned " << count;
    const uint32_t first = position.value_or(samples[0] >> 20);
    for (uint32_t i = 0; i < samples.size(); ++i)
        if (samples[i] != patternSample(input_, first + i / channels_, i % channels_))
            return testing::AssertionFailure() << fmt::format("sample {} is {:#x}", i, samples[i]);
    return testing::AssertionSuccess();
}

std::chrono::microseconds Pcm::timeOfNextFrame() const {
    snd_pcm_wait(pcm_.get(), 60'000);
    snd_pcm_status_t* status = nullptr;
    snd_pcm_status_alloca(&status);
    checkAlsa(snd_pcm_status(pcm_.get(), status), "snd_pcm_status");
    snd_htimestamp_t stamp{};
    snd_pcm_status_get_htstamp(status, &stamp);
    return std::chrono::microseconds(stamp.tv_sec * 1'000'000 + stamp.tv_nsec / 1000 -
                                     snd_pcm_status_get_delay(status) * 1'000'000 / 48'000);
}

}  // namespace framelane::card
