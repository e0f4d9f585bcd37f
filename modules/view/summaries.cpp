// SPDX-License-Identifier: MIT
#include "summaries.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "json.h"

namespace framelane::view {
namespace {

void writeSummary(const Json& summary, Picture& picture) {
    const std::string text = jsonText(summary);
    std::ranges::copy(text, picture.reset(text.size()));
    picture.size = text.size();
}

template <class Sample>
std::vector<double> peaksOf(std::span<const uint8_t> bytes, size_t channels, double fullScale) {
    std::vector<double> peaks(channels);
    for (size_t index = 0; index < bytes.size() / sizeof(Sample); ++index) {
        Sample sample{};
        std::memcpy(&sample, &bytes[index * sizeof(Sample)], sizeof sample);
        double& peak = peaks[index % channels];
        peak = std::min(std::max(peak, std::abs(double(sample)) / fullScale), 1.0);
    }
    return peaks;
}

bool isControlCode(uint8_t byte) {
    return byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t';
}

}  // namespace

void summariseAudio(const Frame& frame, Picture& picture) {
    const ReadView samples = frame.read();
    const std::span<const uint8_t> bytes = samples.plane(0).row(0);
    const auto channels = size_t(frame.format().width);
    const PixelFormat coding = frame.format().pixels;
    writeSummary({{"peaks", coding == PixelFormat::PcmS16   ? peaksOf<int16_t>(bytes, channels, 0x1p15)
                            : coding == PixelFormat::PcmS32 ? peaksOf<int32_t>(bytes, channels, 0x1p31)
                                                            : peaksOf<float>(bytes, channels, 1)}},
                 picture);
}

void summariseData(const Frame& frame, Picture& picture) {
    Json attachments = Json::array();
    for (const std::string_view key : frame.attachmentKeys()) {
        const std::span<const uint8_t> value = *frame.attachment(key);
        attachments.push_back(Json::array({key, std::ranges::any_of(value, isControlCode)
                                                    ? fmt::format("{:02x}", fmt::join(value, " "))
                                                    : std::string(value.begin(), value.end())}));
    }
    writeSummary({{"attachments", attachments}}, picture);
}

}  // namespace framelane::view
