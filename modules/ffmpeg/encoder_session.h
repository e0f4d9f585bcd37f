// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

#include <atomic>

#include "av.h"
#include "vaapi.h"

namespace framelane::ffmpeg {

/// Whether the encoder takes pictures of that format from us.
bool encoderTakes(const AVCodec& encoder, PixelFormat pixels);
/// Throws BadInput unless the encoder has all of these options, and takes their values.
void checkEncoderOptions(const AVCodec& encoder, std::span<const StageSpec::Property> options);

/// One open encoder, for pictures of one format. It reads them where they lie.
class EncoderSession {
public:
    struct Settings {
        VideoFormat picture;
        bool live = false;
        int threads = 0;  ///< 0 lets the encoder choose.
    };

    /// Throws BadInput if the encoder does not open. The context outlives the session; a probe has none.
    EncoderSession(const AVCodec& encoder, const Settings& settings, const codecs::EncoderOptions& options,
                   StageContext* context);

    /// Call it once receive() has no packet. `index` counts the pictures, and is their packets' time.
    void send(const Frame& picture, int64_t index, bool keyFrame);
    void sendEnd();
    /// Null if there is none yet, or none left. The packet is valid until the next call.
    const AVPacket* receive();

    /// How many of the pictures the encoder has not let go of.
    int heldPictures() const { return held_; }
    const AVCodecContext& codec() const { return *codec_; }

private:
    struct Loan;

    void chooseDefaults(const Settings& settings, int64_t bitrate);
    void check(const CapturedLog& log, int status) const;

    std::atomic<int> held_ = 0;
    std::optional<VaapiSurfaces> surfaces_;
    AvFrame picture_ = makeAvFrame();
    AvPacket packet_ = makeAvPacket();
    AvCodecContext codec_;  ///< Last, because it returns its pictures when it closes.
};

}  // namespace framelane::ffmpeg
