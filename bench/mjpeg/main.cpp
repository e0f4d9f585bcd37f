// SPDX-License-Identifier: MIT
// bench-mjpeg [CLIP]: `convert` on 1080p MJPEG, against OpenCV and GStreamer. See docs/performance.md.
#include <fmt/core.h>
#include <framelane/framelane.h>
#include <gst/gst.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <jpeglib.h>

#include "gstreamer_peer.h"
#include "harness.h"

namespace framelane::bench {
namespace {

constexpr VideoFormat kCamera{PixelFormat::Mjpeg, 1920, 1080};
constexpr size_t kWantedBytes = 390'000;
constexpr int kSide = 640;
constexpr size_t kTensorBytes = size_t{3} * kSide * kSide * sizeof(float);

std::vector<uint8_t> encoded(std::vector<uint8_t>& rgb, int quality) {
    jpeg_compress_struct jpeg{};
    jpeg_error_mgr errors{};
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    std::vector<uint8_t> bytes(rgb.size());
    unsigned char* start = bytes.data();
    unsigned long length = bytes.size();
    jpeg_mem_dest(&jpeg, &start, &length);
    jpeg.image_width = kCamera.width;
    jpeg.image_height = kCamera.height;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg.comp_info[0].v_samp_factor = 1;
    jpeg_set_quality(&jpeg, quality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (JSAMPROW row = rgb.data(); jpeg.next_scanline < jpeg.image_height;
         row += ptrdiff_t{3} * kCamera.width)
        jpeg_write_scanlines(&jpeg, &row, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    bytes.resize(length);
    return bytes;
}

/// The clip's first frame in 4:2:2, at the lowest quality that takes kWantedBytes.
std::vector<uint8_t> cameraFrame(const char* clip) {
    setenv("CLIP", clip, 1);
    std::vector<uint8_t> rgb(size_t{3} * kCamera.width * kCamera.height);
    FILE* ffmpeg =
        // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
        popen("ffmpeg -v error -i \"$CLIP\" -frames:v 1 -s 1920x1080 -pix_fmt rgb24 -f rawvideo -", "r");
    if (!ffmpeg || fread(rgb.data(), 1, rgb.size(), ffmpeg) != rgb.size() || pclose(ffmpeg) != 0)
        throw std::runtime_error(fmt::format("FFmpeg cannot decode {}", clip));
    std::vector<uint8_t> jpeg;
    for (int quality = 70; quality <= 100 && jpeg.size() < kWantedBytes; ++quality)
        jpeg = encoded(rgb, quality);
    return jpeg;
}

void printRow(const std::string& work, const std::string& ours, const std::string& peer, double lead,
              double target = 0) {
    fmt::print("| {} | {} | {} | {:.2f}{}{} |\n", work, ours, peer, lead,
               target > 0 ? fmt::format(" (≥ {})", target) : "", lead < target ? " **missed**" : "");
}

/// Letterboxes as a detector's preprocessing does, with no allocation and no needless pass.
class OpenCvTensor {
public:
    explicit OpenCvTensor(int flags) : flags_(flags) {}

    void operator()(const cv::Mat& jpeg, uint8_t* output) {
        constexpr int kRows = kSide * kCamera.height / kCamera.width;
        cv::imdecode(jpeg, flags_, &decoded_);
        cv::resize(decoded_, scaled_, {kSide, kRows});
        cv::split(scaled_, channels_);
        for (int channel = 0; channel < 3; ++channel) {
            const cv::Mat plane(kSide, kSide, CV_32F, output + channel * kTensorBytes / 3);
            plane.rowRange(0, (kSide - kRows) / 2) = 0;
            plane.rowRange((kSide + kRows) / 2, kSide) = 0;
            channels_[2 - channel].convertTo(plane.rowRange((kSide - kRows) / 2, (kSide + kRows) / 2), CV_32F,
                                             1 / 255.0);
        }
    }

private:
    int flags_;
    cv::Mat decoded_;
    cv::Mat scaled_;
    std::vector<cv::Mat> channels_;
};

std::vector<Frame> framesIn(const Ring& ring, const VideoFormat& format, const Layout& layout) {
    std::vector<Frame> frames;
    frames.reserve(ring.count());
    for (size_t slot = 0; slot < ring.count(); ++slot)
        frames.push_back(
            Frame::wrap(format, layout, Buffer::wrap(std::span(ring.slot(slot), ring.slotBytes()))));
    return frames;
}

void raceToTensor(const Ring& input, const std::vector<Frame>& frames, size_t bytes) {
    Processor convert("convert format=rgbp-f32 width=640 height=640 fit=letterbox", {.threads = 1});
    Processor thumbnail("convert format=gray8 width=16", {.threads = 1});
    const Ring output(kTensorBytes);
    const VideoFormat tensor = convert.outputFormat(kCamera);
    std::vector<Frame> tensors = framesIn(output, tensor, Layout::packed(tensor));
    const auto openCv = [&](int flags) {
        return [&, peer = OpenCvTensor(flags)](size_t frame) mutable {
            peer(cv::Mat(1, int(bytes), CV_8U, input.slot(frame)), output.slot(frame));
        };
    };
    const std::vector<Contender> contenders{
        {"Framelane",
         [&](size_t n) { convert.process(frames[n % frames.size()], tensors[n % tensors.size()]); }},
        {"OpenCV", openCv(cv::IMREAD_COLOR)},
        {"OpenCV with `IMREAD_REDUCED_COLOR_2`", openCv(cv::IMREAD_REDUCED_COLOR_2)}};
    const auto tensorOf = [&](size_t index) {
        contenders[index].run(index);
        return cv::Mat(3 * kSide, kSide, CV_32F, output.slot(index));
    };
    std::vector<Contender> withFloor = contenders;
    withFloor.push_back({"", [&](size_t n) { thumbnail.process(frames[n % frames.size()]); }});
    const std::vector<double> ms = race(withFloor);
    for (size_t peer = 1; peer < contenders.size(); ++peer) {
        if (cv::PSNR(tensorOf(0), tensorOf(peer), 1) < 30)
            throw std::runtime_error(contenders[peer].name + " makes another picture");
        printRow("To a 640x640 rgbp-f32 letterbox, one thread", fmt::format("{:.2f} ms", ms[0]),
                 fmt::format("{:.2f} ms, {}", ms[peer], contenders[peer].name), ms[peer] / ms[0],
                 peer == 1 ? 1.8 : 0);
    }
    fmt::print("| The floor: a decode at an eighth, which is little but entropy decoding | {:.2f} ms | | |\n",
               ms.back());
}

std::string memoryFile(const std::vector<uint8_t>& bytes, int copies) {
    const int fd = memfd_create("bench-mjpeg", MFD_CLOEXEC);
    for (int copy = 0; copy < copies; ++copy)
        if (write(fd, bytes.data(), bytes.size()) != ssize_t(bytes.size()))
            throw std::runtime_error("cannot write the input");
    return fmt::format("/proc/self/fd/{}", fd);
}

void runGStreamer(const std::string& description) {
    GstElement* pipeline = launch(description);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    GstMessage* end = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), 60 * GST_SECOND,
                                                 GstMessageType(GST_MESSAGE_EOS | GST_MESSAGE_ERROR));
    if (!end || GST_MESSAGE_TYPE(end) != GST_MESSAGE_EOS)
        throw std::runtime_error("GStreamer failed: " + description);
    gst_message_unref(end);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(pipeline);
}

/// Whole runs, with their start, by the wall clock.
void raceToNv12(const std::vector<uint8_t>& jpeg) {
    constexpr int kFrames = 100;
    const std::string file = memoryFile(jpeg, kFrames);
    const auto gstreamer = [&](std::string_view converter) {
        return [description = fmt::format(
                    "filesrc location={} blocksize={} ! "
                    "image/jpeg,parsed=true,width=1920,height=1080,framerate=30/1 ! jpegdec ! {} ! "
                    "video/x-raw,format=NV12 ! fakesink",
                    file, jpeg.size(), converter)](size_t) { runGStreamer(description); };
    };
    const auto ours = [&](size_t) {
        if (Pipeline::parse("read path=" + file + " ! convert format=nv12 ! discard")
                .run({.threads = 2})
                .dropped > 0)
            throw std::runtime_error("Framelane dropped frames");
    };
    const std::vector<Contender> contenders{
        {"Framelane", ours},
        {"`jpegdec ! videoconvert n-threads=2`", gstreamer("videoconvert n-threads=2")},
        {"`jpegdec ! queue ! videoconvert`", gstreamer("queue max-size-buffers=2 ! videoconvert")}};
    const std::vector<double> ms =
        race(contenders, {.clock = Clock::Wall, .rounds = 5, .warm = 0, .timed = 1});
    for (size_t peer = 1; peer < contenders.size(); ++peer)
        printRow("To NV12, two threads", fmt::format("{:.0f} fps", kFrames * 1e3 / ms[0]),
                 fmt::format("{:.0f} fps, {}", kFrames * 1e3 / ms[peer], contenders[peer].name),
                 ms[peer] / ms[0], peer == 1 ? 2 : 0);
}

/// What the decoders' threads cost a live frame.
void raceForLatency(const std::vector<Frame>& frames) {
    struct LiveRun {
        explicit LiveRun(int threads) {
            pipeline.then("convert format=nv12").then(output.stage()).start({.threads = threads});
        }
        Input input{true};
        Output output;
        Pipeline pipeline{input.stage()};
    };
    const auto contender = [&](int threads) {
        return Contender{"", [&, run = std::make_shared<LiveRun>(threads)](size_t frame) {
                             run->input.push(frames[frame % frames.size()]);
                             run->output.pull();
                         }};
    };
    const std::vector<double> ms = race({contender(2), contender(1)}, {.clock = Clock::Wall});
    printRow("To NV12, the latency of a live frame", fmt::format("{:.2f} ms", ms[0]),
             fmt::format("{:.2f} ms, Framelane on one thread", ms[1]), ms[1] / ms[0]);
}

void keepToTwoCores() {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 2; --core)
        CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

void run(const char* clip) {
    keepToTwoCores();
    cv::setNumThreads(0);
    gst_init(nullptr, nullptr);
    const std::vector<uint8_t> jpeg = cameraFrame(clip);
    Ring input(jpeg.size());
    std::memcpy(input.slot(0), jpeg.data(), jpeg.size());
    input.replicate();
    const std::vector<Frame> frames = framesIn(input, kCamera, {1, {{{.length = jpeg.size()}}}});

    fmt::print("{}; a frame of {} KB; OpenCV {}, {}.\n\n", processorName(), jpeg.size() / 1000, CV_VERSION,
               gst_version_string());
    fmt::print("| Work | Framelane | Peer | Times as fast |\n|---|---|---|---|\n");
    raceToTensor(input, frames, jpeg.size());
    raceToNv12(jpeg);
    raceForLatency(frames);
}

}  // namespace
}  // namespace framelane::bench

int main(int count, char** arguments) {
    try {
        framelane::bench::run(count > 1 ? arguments[1] : framelane::bench::kClip);
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench-mjpeg: {}\n", error.what());
        return 1;
    }
}
