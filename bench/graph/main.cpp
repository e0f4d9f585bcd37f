// SPDX-License-Identifier: MIT
// What the graph costs: `compose` and a chain of small conversions against GStreamer and FFmpeg, and how old
// the frames are that reach a slow consumer.
//
// Each contender is a whole program. It runs twice, with few frames and with many, and the difference in its
// CPU time is divided by the difference in frames. The same is measured with the work left out, and
// subtracted, so that neither starting up nor making the inputs is counted.
#include <fmt/format.h>
#include <framelane/framelane.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "harness.h"

namespace framelane::bench {
namespace {

constexpr int kRounds = 5;

/// A shell command in which {0} is the number of frames.
struct Program {
    std::string name;
    std::string withWork;
    std::string withoutWork;
};

double childrenCpuMs() {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    const auto ms = [](const timeval& time) {
        return double(time.tv_sec) * 1e3 + double(time.tv_usec) / 1e3;
    };
    return ms(usage.ru_utime) + ms(usage.ru_stime);
}

double cpuMsOf(const std::string& command, int frames) {
    const std::string line = fmt::format(fmt::runtime(command), frames) + " >/dev/null 2>&1";
    const double before = childrenCpuMs();
    if (std::system(line.c_str()) != 0)  // NOLINT(bugprone-command-processor)
        throw std::runtime_error("this failed: " + line);
    return childrenCpuMs() - before;
}

double medianOf(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

/// Prints CPU microseconds a frame for each program. Ours comes first.
void compare(const std::string& title, const std::vector<Program>& programs, int frames) {
    const auto perFrameUs = [&](const std::string& command) {
        const int few = frames / 10;
        return (cpuMsOf(command, frames) - cpuMsOf(command, few)) * 1e3 / (frames - few);
    };
    std::vector<std::vector<double>> whole(programs.size());
    std::vector<std::vector<double>> work(programs.size());
    for (int round = 0; round < kRounds; ++round) {
        for (size_t index = 0; index < programs.size(); ++index) {
            whole[index].push_back(perFrameUs(programs[index].withWork));
            work[index].push_back(whole[index].back() - perFrameUs(programs[index].withoutWork));
        }
    }
    fmt::print(
        "| {}, CPU µs a frame | Whole pipeline | Without its sources | Times ours |\n|---|---|---|---|\n",
        title);
    for (size_t index = 0; index < programs.size(); ++index)
        fmt::print("| {} | {:.1f} | {:.1f} | {:.2f} |\n", programs[index].name, medianOf(whole[index]),
                   medianOf(work[index]), medianOf(work[index]) / medianOf(work[0]));
    fmt::print("\n");
}

/// Four files of noise that together outgrow the last-level cache. Every contender reads them in a loop, in
/// the cheapest way that it has.
class Clips {
public:
    static constexpr size_t kFrameBytes = size_t{1920} * 1080 * 2;
    static constexpr int kFrames = 10;

    Clips() : folder_(std::filesystem::temp_directory_path() / fmt::format("bench-graph-{}", getpid())) {
        std::filesystem::create_directory(folder_);
        std::vector<char> frame(kFrameBytes);
        std::minstd_rand random(1);
        for (int clip = 0; clip < 4; ++clip) {
            std::ofstream whole(folder_ / fmt::format("{}.raw", clip));
            for (int number = 0; number < kFrames; ++number) {
                std::ranges::generate(frame, [&] { return char(random() >> 8); });
                whole.write(frame.data(), std::streamsize(frame.size()));
                std::ofstream(folder_ / fmt::format("{}-{}.raw", clip, number))
                    .write(frame.data(), std::streamsize(frame.size()));
            }
        }
    }
    Clips(const Clips&) = delete;
    Clips& operator=(const Clips&) = delete;
    ~Clips() {
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    /// `text` for each clip, with @ replaced by the start of its files' paths and # by its number.
    std::string each(std::string_view text) const {
        std::string all;
        for (int clip = 0; clip < 4; ++clip)
            for (const char c : text)
                all += c == '@'   ? (folder_ / std::to_string(clip)).string()
                       : c == '#' ? std::to_string(clip)
                                  : std::string(1, c);
        return all;
    }

private:
    std::filesystem::path folder_;
};

void compareComposing(const std::string& framelane) {
    const Clips clips;
    const std::string ours = framelane + " run --threads 1";
    const std::string read =
        " read path=@.raw format=uyvy width=1920 height=1080 loop=true map=true frames={0} ! ";
    const std::string files =
        " multifilesrc location=@-%d.raw loop=true num-buffers={0} ! rawvideoparse format=uyvy "
        "width=1920 height=1080 framerate=30/1 ! ";
    std::string pads;
    for (int pad = 0; pad < 4; ++pad)
        pads += fmt::format(" sink_{0}::xpos={1} sink_{0}::ypos={2} sink_{0}::width=960 sink_{0}::height=540",
                            pad, pad % 2 * 960, pad / 2 * 540);
    const std::string ffmpeg =
        "ffmpeg -nostdin -filter_complex_threads 1" +
        clips.each(" -stream_loop -1 -f rawvideo -pix_fmt uyvy422 -s 1920x1080 -i @.raw");
    compare("Four 1080p UYVY inputs into 1080p NV12",
            {{"`compose`",
              ours + clips.each(read + "c.") + " compose name=c format=nv12 width=1920 height=1080 ! discard",
              ours + clips.each(read + "discard")},
             {"GStreamer's `compositor`",
              "gst-launch-1.0" + clips.each(files + "c.sink_#") +
                  " compositor name=c max-threads=1 background=black" + pads +
                  " ! video/x-raw,format=NV12,width=1920,height=1080 ! fakesink",
              "gst-launch-1.0" + clips.each(files + "fakesink")},
             {"FFmpeg's `scale` and `xstack`",
              ffmpeg + " -filter_complex '" + clips.each("[#]scale=960:540:flags=area,format=nv12[t#];") +
                  clips.each("[t#]") + "xstack=inputs=4:layout=0_0|w0_0|0_h0|w0_h0' -frames:v {0} -f null -",
              ffmpeg + clips.each(" -map # -frames:v {0} -f null -")},
             {"The same with `fast_bilinear`",
              ffmpeg + " -filter_complex '" +
                  clips.each("[#]scale=960:540:flags=fast_bilinear,format=nv12[t#];") + clips.each("[t#]") +
                  "xstack=inputs=4:layout=0_0|w0_0|0_h0|w0_h0' -frames:v {0} -f null -",
              ffmpeg + clips.each(" -map # -frames:v {0} -f null -")}},
            100);
}

void compareSmallFrames(const std::string& framelane) {
    const std::string ours =
        framelane + " run pattern kind=counter format=uyvy width=64 height=64 frames={0} ! ";
    const std::string theirs =
        "gst-launch-1.0 videotestsrc pattern=black num-buffers={0} ! "
        "video/x-raw,format=UYVY,width=64,height=64 ! ";
    compare("64×64 UYVY to NV12, BGRA and I420",
            {{"three `convert`s",
              ours + "convert format=nv12 ! convert format=bgra ! convert format=i420 ! discard",
              ours + "discard"},
             {"three `videoconvert`s",
              theirs + "videoconvert ! video/x-raw,format=NV12 ! videoconvert ! video/x-raw,format=BGRA ! "
                       "videoconvert ! "
                       "video/x-raw,format=I420 ! fakesink",
              theirs + "fakesink"}},
            20000);
}

void measureAges() {
    std::vector<double> agesMs;
    Pipeline::parse(
        "pattern live=true fps=30 format=uyvy width=1920 height=1080 frames=150 ! convert format=bgra")
        .then([&](const Frame& frame) {
            const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
            agesMs.push_back(double(now.count() - frame.metadata().timestampNs) / 1e6);
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
        })
        .run();
    // The last frame waits for the consumer with no later one to replace it.
    agesMs.pop_back();
    fmt::print(
        "Behind a 100 ms consumer at 30 fps, frames reach it {:.0f} ms old at the median, and {:.0f} ms at "
        "most.\n",
        medianOf(agesMs), std::ranges::max(agesMs));
}

}  // namespace
}  // namespace framelane::bench

int main(int argc, char** argv) try {
    using namespace framelane::bench;
    if (argc != 2)
        throw std::runtime_error("give the path of the framelane program");
    fmt::print("On {}\n\n", processorName());
    compareComposing(argv[1]);
    compareSmallFrames(argv[1]);
    measureAges();
} catch (const std::exception& error) {
    fmt::print(stderr, "bench-graph: {}\n", error.what());
    return 1;
}
