// SPDX-License-Identifier: MIT
// An ALSA capture device, across overruns, silence and unplugging.
#pragma once

#include <framelane/error.h>
#include <framelane/stage_context.h>

#include <memory>

// alsa-lib 1.2.8 declares snd_lib_error_set_local() outside its own C linkage.
extern "C" {
#include <alsa/asoundlib.h>
}

#include "audio_input.h"

namespace framelane::alsa {

struct PcmSettings {
    std::string device;  ///< An ALSA name, or the path of a video node whose audio is meant.
    std::optional<PixelFormat> format{};
    std::optional<unsigned> channels{};
    std::optional<unsigned> sampleRate{};
    bool reconnect = true;
};

/// One thread at a time may use it.
class Pcm : public AudioInput {
public:
    /// Opens the device, and throws if it lacks what `settings` ask for. Capturing starts with the first
    /// read.
    Pcm(PcmSettings settings, StageContext& context);

    VideoFormat format() const override;
    std::optional<Measurement> read(std::span<uint8_t> block) override;

private:
    /// Also fills in the settings that were left open, so that a device that returns gets the same.
    void open();
    void setFormat(snd_pcm_t* pcm);
    void setWakeUps(snd_pcm_t* pcm) const;
    /// Returns the number of samples read, 0 if no block came for a while, or a negative errno.
    long tryRead(std::span<uint8_t> block, int64_t& timeNs);
    void disconnect(int status);
    void reconnect();
    void check(int status, const std::string& action) const;

    PcmSettings settings_;
    StageContext& context_;
    std::unique_ptr<snd_pcm_t, int (*)(snd_pcm_t*)> pcm_{nullptr, snd_pcm_close};
    bool disconnected_ = false;
};

}  // namespace framelane::alsa
