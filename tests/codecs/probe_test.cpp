// SPDX-License-Identifier: MIT
// The probe that a hardware encoder must pass, tried on x264 with and without faults, and the way in which an
// encoder gets its pictures.
#include "modules/ffmpeg/probe.h"

#include "tests/codecs/fixture.h"

namespace framelane::test {
namespace {

bool x264PassesProbe(PixelFormat pixels, std::vector<StageSpec::Property> options = {}) {
    return ffmpeg::passesProbe(*avcodec_find_encoder_by_name("libx264"),
                               {.picture = {.pixels = pixels, .width = 160, .height = 96}, .live = true},
                               {.options = std::move(options)}, {.frames = 1, .pitchAlignment = 256});
}

TEST(EncoderProbe, ASoundEncoderPasses) {
    for (const PixelFormat pixels : {PixelFormat::Nv12, PixelFormat::I420, PixelFormat::I420P10})
        EXPECT_TRUE(x264PassesProbe(pixels)) << toString(pixels);
}

TEST(EncoderProbe, AnEncoderFailsIfItDoesNotOpenLacksHeadersCropsOrGivesWrongPictures) {
    EXPECT_FALSE(x264PassesProbe(PixelFormat::Nv12, {{"preset", "none"}}));
    EXPECT_FALSE(x264PassesProbe(PixelFormat::Nv12, {{"x264-params", "repeat-headers=0"}}));
    EXPECT_FALSE(x264PassesProbe(PixelFormat::Nv12, {{"x264-params", "crop-rect=0,0,0,8"}}));
    // It takes the planes of NV21 for those of NV12.
    EXPECT_FALSE(x264PassesProbe(PixelFormat::Nv21, {{"pixel_format", "nv12"}}));
}

TEST(EncoderSession, ReadsTheFramesOwnMemory) {
    VideoFormat format = kSmall;
    format.colour = {.matrix = Matrix::Bt601, .range = Range::Full};
    Frame frame = cameraFrame(0, format);
    std::optional<ffmpeg::EncoderSession> session;
    session.emplace(*avcodec_find_encoder(AV_CODEC_ID_FFV1),
                    ffmpeg::EncoderSession::Settings{.picture = format}, codecs::EncoderOptions{}, nullptr);
    // libavcodec encodes the first picture at once, and keeps the second until a packet has been taken.
    session->send(cameraFrame(0, format), 0, false);
    session->send(frame, 1, false);
    EXPECT_FALSE(frame.exclusive());
    std::ranges::copy(randomBytes(4608), frame.buffers()[0]->mapping());
    EXPECT_LT(session->receive()->size, 1000);
    EXPECT_GT(session->receive()->size, 4608);
    session.reset();
    EXPECT_TRUE(frame.exclusive());
}

}  // namespace
}  // namespace framelane::test
