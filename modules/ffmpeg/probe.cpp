// SPDX-License-Identifier: MIT
#include "probe.h"

#include <cmath>

#include "formats.h"
#include "pools.h"

namespace framelane::ffmpeg {
namespace {

constexpr int kProbePictures = 4;
constexpr int kProbeKeyFrame = 2;
/// In 8-bit levels. A wrong stride, plane or picture is off by far more.
constexpr double kLargestMeanError = 10;

/// Large blocks, which differ between the components and between pictures.
int probeLevel(int picture, int component, int x, int y) {
    constexpr int kBlock = 32;
    return 48 + 48 * ((x / kBlock + 2 * (y / kBlock) + component + picture) % 4);
}

/// Calls `visit` with each sample's address, and the level that belongs there.
template <class Visit>
void visitSamples(AVPixelFormat pixels, const VideoFormat& size, uint8_t* const* planes, const int* strides,
                  int picture, Visit visit) {
    const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(pixels);
    for (int index = 0; index < format.nb_components; ++index) {
        const AVComponentDescriptor& component = format.comp[index];
        const int shift = index == 0 ? 0 : 1;
        for (int y = 0; y < size.height >> shift; ++y)
            for (int x = 0; x < size.width >> shift; ++x)
                visit(planes[component.plane] + ptrdiff_t(y) * strides[component.plane] +
                          ptrdiff_t(x) * component.step + component.offset,
                      component.depth + component.shift - 8, probeLevel(picture, index, x, y));
    }
}

void paintProbePicture(Frame& frame, int picture) {
    const WriteView view = frame.write();
    std::array<uint8_t*, kMaxPlanes> planes{};
    std::array<int, kMaxPlanes> strides{};
    for (int plane = 0; plane < view.planeCount(); ++plane) {
        planes[plane] = view.plane(plane).data;
        strides[plane] = int(view.plane(plane).stride);
    }
    visitSamples(toAv(frame.format().pixels), frame.format(), planes.data(), strides.data(), picture,
                 [](uint8_t* sample, int lowBits, int level) {
                     sample[0] = uint8_t(level << lowBits);
                     if (lowBits > 0)
                         sample[1] = uint8_t(level << lowBits >> 8);
                 });
}

bool showsProbePicture(const AVFrame& decoded, const VideoFormat& format, int picture) {
    const AVPixFmtDescriptor& pixels = *av_pix_fmt_desc_get(AVPixelFormat(decoded.format));
    if (decoded.width != format.width || decoded.height != format.height || pixels.log2_chroma_h != 1)
        return false;
    int64_t error = 0;
    int64_t samples = 0;
    visitSamples(
        AVPixelFormat(decoded.format), format, decoded.data, decoded.linesize, picture,
        [&](const uint8_t* sample, int lowBits, int level) {
            error += std::abs((lowBits > 0 ? (sample[0] | sample[1] << 8) >> lowBits : sample[0]) - level);
            ++samples;
        });
    return double(error) <= kLargestMeanError * double(samples);
}

}  // namespace

bool passesProbe(const AVCodec& encoder, const EncoderSession::Settings& settings,
                 const codecs::EncoderOptions& options, const PoolOptions& pool) try {
    const CapturedLog log;
    EncoderSession session(encoder, settings, options, nullptr);
    const AvCodecContext decoder(allocated(avcodec_alloc_context3(avcodec_find_decoder(encoder.id))));
    log.check(avcodec_open2(decoder.get(), nullptr, nullptr), "no decoder");

    const AvFrame decoded = makeAvFrame();
    int next = kProbeKeyFrame;
    bool right = true;
    const auto decode = [&](const AVPacket* packet) {
        right &= avcodec_send_packet(decoder.get(), packet) >= 0;
        while (avcodec_receive_frame(decoder.get(), decoded.get()) >= 0)
            right &= showsProbePicture(*decoded, settings.picture, next++);
    };
    const auto drain = [&] {
        while (const AVPacket* packet = session.receive()) {
            right &= packet->pts != kProbeKeyFrame || (packet->flags & AV_PKT_FLAG_KEY) != 0;
            if (packet->pts >= kProbeKeyFrame)
                decode(packet);
        }
    };

    Pool pictures(settings.picture, pool);
    for (int picture = 0; picture < kProbePictures; ++picture) {
        Frame frame = acquireOrGrow(pictures, pool.allocator);
        paintProbePicture(frame, picture);
        session.send(frame, picture, picture == kProbeKeyFrame);
        drain();
    }
    session.sendEnd();
    drain();
    decode(nullptr);
    return right && next == kProbePictures;
} catch (const Error&) {
    return false;
}

}  // namespace framelane::ffmpeg
