// SPDX-License-Identifier: MIT
#include "resampler.h"

#include <framelane/error.h>
#include <samplerate.h>

#include <cstring>

namespace framelane::alsa {
namespace {

void checkResampler(int status) {
    if (status != 0)
        throw Error(ErrorCode::Failed, std::string("cannot resample the audio: ") + src_strerror(status),
                    "drift=keep passes the samples on as they are");
}

SRC_STATE* newResampler(int channels) {
    int status = 0;
    SRC_STATE* state = src_new(SRC_SINC_MEDIUM_QUALITY, channels, &status);
    checkResampler(status);
    return state;
}

}  // namespace

Resampler::Resampler(const VideoFormat& format)
    : format_(format),
      state_(newResampler(format.width), src_delete),
      input_(samplesPerBlock(format) * format.width),
      output_(longestOutput(format) * format.width) {}

size_t Resampler::longestOutput(const VideoFormat& format) {
    return samplesPerBlock(format) + samplesPerBlock(format) / 16 + 4;
}

size_t Resampler::stretch(std::span<const uint8_t> block, double ratio, std::span<uint8_t> output) {
    if (format_.pixels == PixelFormat::PcmS16)
        src_short_to_float_array(reinterpret_cast<const short*>(block.data()), input_.data(),
                                 int(input_.size()));
    else if (format_.pixels == PixelFormat::PcmS32)
        src_int_to_float_array(reinterpret_cast<const int*>(block.data()), input_.data(), int(input_.size()));
    else
        std::memcpy(input_.data(), block.data(), block.size());

    // The ratio is set as a step. Left alone, the library would glide to it, and the count would drift.
    checkResampler(src_set_ratio(state_.get(), ratio));
    SRC_DATA data{.data_in = input_.data(),
                  .data_out = output_.data(),
                  .input_frames = long(samplesPerBlock(format_)),
                  .output_frames = long(longestOutput(format_)),
                  .src_ratio = ratio};
    checkResampler(src_process(state_.get(), &data));

    const int values = int(data.output_frames_gen) * format_.width;
    if (format_.pixels == PixelFormat::PcmS16)
        src_float_to_short_array(output_.data(), reinterpret_cast<short*>(output.data()), values);
    else if (format_.pixels == PixelFormat::PcmS32)
        src_float_to_int_array(output_.data(), reinterpret_cast<int*>(output.data()), values);
    else
        std::memcpy(output.data(), output_.data(), values * sizeof(float));
    return size_t(data.output_frames_gen);
}

void Resampler::reset() {
    checkResampler(src_reset(state_.get()));
}

}  // namespace framelane::alsa
