// SPDX-License-Identifier: MIT
#include "pictures.h"

#include <cmath>
#include <cstdio>
#include <cstring>

#include <jpeglib.h>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
}

#include "image.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

constexpr int kFootageWidth = 1920;
constexpr int kFootageHeight = 1080;

std::string& footageAsRgb() {
    static std::string rgb =
        shell("ffmpeg -v error -i " + realClip() + " -frames:v 1 -pix_fmt rgb24 -f rawvideo -").out;
    if (rgb.size() != size_t{kFootageWidth} * kFootageHeight * 3)
        throw std::runtime_error("FFmpeg did not decode the footage");
    return rgb;
}

}  // namespace

std::string jpegOf(const JpegOptions& options) {
    std::string& rgb = footageAsRgb();
    jpeg_compress_struct jpeg{};
    jpeg_error_mgr errors{};
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    unsigned char* bytes = nullptr;
    unsigned long length = 0;
    jpeg_mem_dest(&jpeg, &bytes, &length);
    jpeg.image_width = unsigned(options.width);
    jpeg.image_height = unsigned(options.height);
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg.comp_info[0].h_samp_factor = options.horizontalSampling;
    jpeg.comp_info[0].v_samp_factor = options.verticalSampling;
    if (options.colours != JpegOptions::Colours::YCbCr)
        jpeg_set_colorspace(&jpeg, options.colours == JpegOptions::Colours::Grey ? JCS_GRAYSCALE : JCS_RGB);
    jpeg_set_quality(&jpeg, options.quality, TRUE);
    jpeg.optimize_coding = options.ownHuffmanTables ? TRUE : FALSE;
    jpeg.restart_interval = unsigned(options.restartInterval);
    if (options.progressive)
        jpeg_simple_progression(&jpeg);

    jpeg_start_compress(&jpeg, TRUE);
    const int left = std::max((kFootageWidth - options.width) / 2 - 7 * options.view, 0);
    const int top = (kFootageHeight - options.height) / 2;
    for (int y = 0; y < options.height; ++y) {
        auto* row = reinterpret_cast<JSAMPROW>(&rgb[(size_t(top + y) * kFootageWidth + size_t(left)) * 3]);
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    std::string result(reinterpret_cast<const char*>(bytes), length);
    std::free(bytes);
    return result;
}

size_t markerAt(const std::string& jpeg, uint8_t code) {
    return jpeg.find({'\xff', char(code)});
}

std::string withoutHuffmanTables(std::string jpeg) {
    const size_t tables = markerAt(jpeg, 0xc4);
    return jpeg.erase(tables, markerAt(jpeg, 0xda) - tables);
}

std::string claiming(std::string jpeg, int width, int height) {
    return jpeg.replace(markerAt(jpeg, 0xc0) + 5, 4,
                        {char(height >> 8), char(height), char(width >> 8), char(width)});
}

Frame mjpegFrame(const std::string& bytes, int width, int height) {
    const size_t size = std::max<size_t>(bytes.size(), 1);
    auto guarded = std::make_shared<model::Image>(VideoFormat{PixelFormat::Gray8, int(size), 1});
    uint8_t* const memory = guarded->out().data[0];
    std::ranges::copy(bytes, memory);
    return Frame::wrap({PixelFormat::Mjpeg, width, height}, {1, {{{.length = bytes.size()}}}},
                       Buffer::wrap(std::span(memory, size)), [guarded] {});
}

PlaneBytes bytesOf(const Frame& frame) {
    PlaneBytes planes;
    const ReadView view = frame.read();
    for (int index = 0; index < view.planeCount(); ++index) {
        std::vector<uint8_t>& bytes = planes.emplace_back();
        for (int y = 0; y < view.plane(index).rows; ++y)
            bytes.insert(bytes.end(), view.plane(index).row(y).begin(), view.plane(index).row(y).end());
    }
    return planes;
}

PlaneBytes decodedByLibavcodec(const std::string& jpeg) {
    AVCodecContext* decoder = avcodec_alloc_context3(avcodec_find_decoder(AV_CODEC_ID_MJPEG));
    AVPacket* packet = av_packet_alloc();
    AVFrame* frame = av_frame_alloc();
    av_new_packet(packet, int(jpeg.size()));
    std::memcpy(packet->data, jpeg.data(), jpeg.size());
    PlaneBytes planes;
    if (avcodec_open2(decoder, decoder->codec, nullptr) == 0 && avcodec_send_packet(decoder, packet) == 0 &&
        avcodec_receive_frame(decoder, frame) == 0) {
        const AVPixFmtDescriptor* format = av_pix_fmt_desc_get(AVPixelFormat(frame->format));
        for (int component = 0; component < format->nb_components; ++component) {
            const int plane = format->comp[component].plane;
            const int width = AV_CEIL_RSHIFT(frame->width, component == 0 ? 0 : format->log2_chroma_w);
            const int height = AV_CEIL_RSHIFT(frame->height, component == 0 ? 0 : format->log2_chroma_h);
            std::vector<uint8_t>& bytes = planes.emplace_back();
            for (const uint8_t* row = frame->data[plane]; bytes.size() < size_t(width) * size_t(height);
                 row += frame->linesize[plane])
                bytes.insert(bytes.end(), row, row + width);
        }
    }
    av_frame_free(&frame);
    av_packet_free(&packet);
    avcodec_free_context(&decoder);
    return planes;
}

int largestDifference(const PlaneBytes& a, const PlaneBytes& b) {
    constexpr int kIncomparable = 256;
    int largest = a.empty() || a.size() != b.size() ? kIncomparable : 0;
    for (size_t plane = 0; plane < std::min(a.size(), b.size()); ++plane) {
        if (a[plane].size() != b[plane].size())
            return kIncomparable;
        for (size_t at = 0; at < a[plane].size(); ++at)
            largest = std::max(largest, std::abs(a[plane][at] - b[plane][at]));
    }
    return largest;
}

double psnr(const std::vector<uint8_t>& a, const std::vector<uint8_t>& b) {
    if (a.size() != b.size())
        return 0;
    double squares = 0;
    for (size_t at = 0; at < a.size(); ++at)
        squares += (a[at] - b[at]) * (a[at] - b[at]);
    return 10 * std::log10(255.0 * 255 * double(a.size()) / squares);
}

}  // namespace framelane::test
