// SPDX-License-Identifier: MIT
#include "workloads.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>

namespace framelane::bench {
namespace {

auto peersOf(Quality quality, Peer (*special)(const Task&) = nullptr) {
    return [=](const Task& task) {
        std::vector<Peer> peers = scalingPeers(task, quality);
        if (special)
            peers.push_back(special(task));
        return peers;
    };
}

std::string sized(std::string_view format, int width, int height) {
    return fmt::format("format={} width={} height={}", format, width, height);
}

std::string tensor(int side, std::string_view filter) {
    return fmt::format("{} fit=letterbox pad={} filter={}", sized("rgbp-f32", side, side), kPad, filter);
}

// A table of 33 points a side that raises the contrast, in a file that lasts as long as the process.
std::string contrastCube() {
    std::string text = "LUT_3D_SIZE 33\n";
    const auto curve = [](int point) { return (1 - std::cos(point * M_PI / 32)) / 2; };
    for (int entry = 0; entry < 33 * 33 * 33; ++entry)
        text += fmt::format("{:.6f} {:.6f} {:.6f}\n", curve(entry % 33), curve(entry / 33 % 33),
                            curve(entry / 33 / 33));
    // FFmpeg goes by the file's extension.
    static const struct Cube {
        std::filesystem::path path =
            std::filesystem::temp_directory_path() / fmt::format("bench-convert-{}.cube", getpid());
        ~Cube() { std::remove(path.c_str()); }
    } cube;
    std::ofstream(cube.path) << text;
    return cube.path;
}

}  // namespace

VideoFormat video(std::string_view pixels, int width, int height) {
    return {.pixels = parsePixelFormat(pixels), .width = width, .height = height};
}

std::vector<Workload> mainWorkloads(int scale) {
    const VideoFormat uyvy = video("uyvy", 3840 * scale, 2160 * scale);
    return {
        {"W1: 4K UYVY to NV12", uyvy, "format=nv12", uyvyToNv12Peers, 1.8, 1.4},
        {"W2: 4K v210 to P010", video("v210", uyvy.width, uyvy.height), "format=p010", v210ToP010Peers, 3.0,
         1.3},
        {"W3: 4K UYVY to 1080p BGRA", uyvy, sized("bgra", 1920 * scale, 1080 * scale),
         peersOf(Quality::Area, uyvyToHalfBgraPeer), 2.2, 1.4},
        {"W4: 1080p NV12 to a 640x640 rgbp-f32 letterbox, bilinear",
         video("nv12", 1920 * scale, 1080 * scale), tensor(640 * scale, "bilinear"),
         peersOf(Quality::Bilinear), 1.8, 1.7},
        {"W5: 4K UYVY to 720p NV12, area", uyvy, sized("nv12", 1280 * scale, 720 * scale),
         peersOf(Quality::Area, uyvyToThirdNv12Peer), 4.0, 1.5},
    };
}

std::vector<Workload> awkwardWorkloads() {
    std::vector<Workload> all;
    const auto add = [&](const char* from, int width, int height, const char* to, int toWidth, int toHeight) {
        const bool letterbox = std::string_view(to) == "rgbp-f32";
        for (const char* filter : {"area", "bilinear"}) {
            const bool area = std::string_view(filter) == "area";
            if (area && toWidth > width)
                continue;
            all.push_back(
                {fmt::format("{}x{} {} to {}x{} {}{}, {}", width, height, from, toWidth, toHeight, to,
                             letterbox ? " letterbox" : "", filter),
                 video(from, width, height),
                 letterbox ? tensor(toWidth, filter) : sized(to, toWidth, toHeight) + " filter=" + filter,
                 peersOf(area ? Quality::Area : Quality::Bilinear)});
        }
    };
    add("nv12", 2048, 1080, "nv12", 1366, 768);
    add("uyvy", 2048, 1080, "bgra", 1366, 768);
    add("nv12", 1280, 720, "rgbp-f32", 416, 416);
    add("uyvy", 720, 576, "nv12", 1280, 720);
    add("i420", 720, 576, "i420", 1280, 720);
    add("nv12", 720, 576, "bgra", 1280, 720);
    add("i420", 1920, 1080, "i420", 854, 480);
    add("bgra", 1920, 1200, "bgra", 1280, 800);
    add("nv12", 1600, 900, "nv12", 2560, 1440);
    add("i420", 3840, 2160, "i420", 426, 240);
    add("yuv420p10", 2048, 1080, "yuv420p10", 1366, 768);
    add("yuv420p10", 720, 576, "yuv420p10", 1280, 720);
    add("gray16", 2048, 1080, "gray16", 1366, 768);
    return all;
}

std::vector<Workload> bayerWorkloads() {
    const auto peers = [](Quality quality, bool reducesFirst = false) {
        return [=](const Task& task) { return bayerPeers(task, quality, reducesFirst); };
    };
    const VideoFormat eight = video("rggb8", 3840, 2160);
    const VideoFormat twelve = video("rggb12", 3840, 2160);
    return {
        {"4K rggb8 to bgr", eight, "format=bgr", peers(Quality::Area), 2},
        {"4K rggb12 to bgr", twelve, "format=bgr", peers(Quality::Area), 4},
        {"4K rggb12 to bgr, where the peer drops 4 bits first", twelve, "format=bgr",
         peers(Quality::Area, true), 2},
        {"4K rggb8 to a 640x640 rgbp-f32 letterbox, area", eight, tensor(640, "area"), peers(Quality::Area),
         5},
        {"4K rggb8 to a 640x640 rgbp-f32 letterbox, bilinear", eight, tensor(640, "bilinear"),
         peers(Quality::Bilinear), 5},
        {"4K rggb8 to i420", eight, "format=i420 matrix=bt601", peers(Quality::Area), 2},
    };
}

std::vector<Workload> turnWorkloads() {
    std::vector<Workload> all;
    const auto add = [&](const char* size, const VideoFormat& input, int degrees) {
        all.push_back({fmt::format("{} {} rotated by {}°", size, toString(input.pixels), degrees), input,
                       fmt::format("rotate={}", degrees),
                       [=](const Task& task) { return rotationPeers(task, degrees); }, 2});
    };
    add("4K", video("i420", 3840, 2160), 90);
    add("4K", video("i420", 3840, 2160), 180);
    add("1080p", video("nv12", 1920, 1080), 90);
    add("1080p", video("bgra", 1920, 1080), 90);
    add("1080p", video("bgr", 1920, 1080), 90);
    return all;
}

std::vector<Workload> colourWorkloads() {
    const auto ffmpeg = [](const std::string& name, const std::string& filters) {
        return [=](const Task& task) { return std::vector{ffmpegPeer(task, name, filters)}; };
    };
    // It scales first, as we do, and in the way that costs it least.
    const auto toneMapping = [&](const char* transfer) {
        return ffmpeg(
            "zscale and tonemap",
            fmt::format(
                "zscale=w=1920:h=1080:f=bilinear:min=2020_ncl:pin=2020:rin=tv:tin={}:t=linear:npl=203:"
                "p=709:m=gbr,format=gbrpf32le,tonemap=hable:desat=0:peak=4.93,"
                "zscale=t=709:m=709:r=tv:f=bilinear,format=yuv420p,format=nv12",
                transfer));
    };
    const auto hdr = [](Transfer transfer) {
        return VideoFormat{
            PixelFormat::P010, 3840, 2160, {Matrix::Bt2020, Range::Limited, transfer, Primaries::Bt2020}};
    };
    const std::string sdr = sized("nv12", 1920, 1080) + " transfer=bt709";
    const std::string cube = contrastCube();
    return {
        {"4K HLG p010 to 1080p SDR nv12", hdr(Transfer::Hlg), sdr, toneMapping("arib-std-b67"), 5},
        {"4K PQ p010 to 1080p SDR nv12", hdr(Transfer::Pq), sdr, toneMapping("smpte2084"), 5},
        {"1080p i420 from BT.709 to BT.2020 primaries", video("i420", 1920, 1080), "primaries=bt2020",
         ffmpeg("zscale", "zscale=f=bilinear:min=709:pin=709:tin=709:rin=tv:m=2020_ncl:p=2020:t=709"), 2},
        {"1080p bgrx through a 33-point table", video("bgrx", 1920, 1080), "lut=" + cube,
         ffmpeg("lut3d", "lut3d=" + cube), 2},
    };
}

}  // namespace framelane::bench
