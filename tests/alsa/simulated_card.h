// SPDX-License-Identifier: MIT
// A sound card in simulated time, whose clock is off and whose measurements jitter.
#pragma once

#include <framelane/plugin.h>

#include <cmath>
#include <cstring>
#include <random>

#include "modules/alsa/audio_stream.h"

namespace framelane::alsa {

/// The monotonic time at which every simulation starts.
inline constexpr int64_t kSimulationStartNs = 1000 * kNsPerSecond;

struct Outage {
    double startSeconds;
    double seconds;
    bool overrun = false;  ///< The device reports it. Otherwise its samples just stop for a while.
};

struct Simulation {
    double seconds = 1;
    double ppm = 0;  ///< How much faster the sample clock runs than it should.
    double jitterSeconds = 0;
    VideoFormat format{.pixels = PixelFormat::PcmS16, .width = 1, .height = 1, .rate = {4000, 1}};
    std::vector<Outage> outages{};  ///< In order.
    /// The level, from -1 to 1, at a true time on a channel.
    std::function<double(double seconds, int channel)> sound = [](double, int) { return 0; };
    Drift drift = Drift::Resample;
};

class SimulatedCard : public AudioInput {
public:
    explicit SimulatedCard(const Simulation& simulation) : simulation_(simulation) {}

    VideoFormat format() const override { return simulation_.format; }

    std::optional<Measurement> read(std::span<uint8_t> block) override {
        Measurement measurement;
        if (outage_ < simulation_.outages.size() && seconds_ >= simulation_.outages[outage_].startSeconds) {
            measurement.overrun = simulation_.outages[outage_].overrun;
            seconds_ += simulation_.outages[outage_++].seconds;
        }
        if (seconds_ >= simulation_.seconds)
            return std::nullopt;
        const double jitter = simulation_.jitterSeconds * std::uniform_real_distribution(-1.0, 1.0)(random_);
        measurement.timeNs = kSimulationStartNs + std::llround((seconds_ + jitter) * kNsPerSecond);

        const VideoFormat& format = simulation_.format;
        const double step = 1 / (format.rate.num * (1 + simulation_.ppm / 1e6));
        uint8_t* next = block.data();
        for (size_t count = samplesPerBlock(format); count > 0; --count, seconds_ += step)
            for (int channel = 0; channel < format.width; ++channel)
                next = store(next, simulation_.sound(seconds_, channel));
        return measurement;
    }

private:
    uint8_t* store(uint8_t* to, double level) const {
        const auto put = [&](auto sample) {
            return static_cast<uint8_t*>(std::memcpy(to, &sample, sizeof sample)) + sizeof sample;
        };
        return simulation_.format.pixels == PixelFormat::PcmS16   ? put(int16_t(level * 0x1p15))
               : simulation_.format.pixels == PixelFormat::PcmS32 ? put(int32_t(level * 0x1p31))
                                                                  : put(float(level));
    }

    const Simulation simulation_;
    double seconds_ = 0;
    size_t outage_ = 0;
    std::mt19937 random_{1};
};

/// The module's stream on that card. It is not live, so it runs as fast as its frames are taken.
inline StageSpec simulatedAudio(const Simulation& simulation) {
    struct Source : graph::Source {
        explicit Source(const Simulation& simulation) : card(simulation), drift(simulation.drift) {}
        bool live() const override { return false; }
        void open(graph::SourceContext& context) override { stream.emplace(card, drift, context); }
        Frame next() override { return stream->next(); }

        SimulatedCard card;
        Drift drift;
        std::optional<AudioStream> stream;
    };
    return graph::customStage(
        {.name = "card", .role = graph::Role::Source, .make = [simulation](const Properties&) {
             return std::make_unique<Source>(simulation);
         }});
}

}  // namespace framelane::alsa
