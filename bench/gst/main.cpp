// SPDX-License-Identifier: MIT
// framelaneconvert against GStreamer's own converters, as whole pipelines.
#include <fmt/core.h>
#include <gst/app/app.h>
#include <gst/video/video.h>

#include <algorithm>
#include <list>
#include <random>
#include <stdexcept>

#include "gstreamer_peer.h"
#include "harness.h"

namespace framelane::bench {
namespace {

struct Workload {
    const char* title;
    const char* input;  ///< The format, at 3840x2160.
    const char* output;
};

constexpr Workload kWorkloads[] = {
    {"W1: 4K UYVY to NV12", "UYVY", "format=NV12,width=3840,height=2160"},
    {"W2: 4K v210 to P010", "v210", "format=P010_10LE,width=3840,height=2160"},
    {"W3: 4K UYVY to 1080p BGRA", "UYVY", "format=BGRA,width=1920,height=1080"},
    {"W5: 4K UYVY to 720p NV12", "UYVY", "format=NV12,width=1280,height=720"},
};

/// Ours comes first.
constexpr const char* kConverters[] = {
    "framelaneconvert n-threads=1",
    "videoconvert n-threads=1 ! videoscale n-threads=1",
    "videoscale n-threads=1 ! videoconvert n-threads=1",
    "videoconvertscale n-threads=1",
};

/// A playing pipeline, which makes one frame at a time.
class Converter {
public:
    Converter(const std::string& description, const Ring& ring, size_t frameBytes) {
        pipeline_ = launch(description);
        in_ = GST_APP_SRC(gst_bin_get_by_name(GST_BIN(pipeline_), "in"));
        out_ = GST_APP_SINK(gst_bin_get_by_name(GST_BIN(pipeline_), "out"));
        // As in a source's pool, each memory comes again and again.
        for (size_t slot = 0; slot < ring.count(); ++slot)
            frames_.push_back(gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, ring.slot(slot),
                                                          frameBytes, 0, frameBytes, nullptr, nullptr));
        gst_element_set_state(pipeline_, GST_STATE_PLAYING);
    }
    Converter(const Converter&) = delete;
    Converter& operator=(const Converter&) = delete;
    ~Converter() {
        gst_element_set_state(pipeline_, GST_STATE_NULL);
        for (const gpointer object : {gpointer(in_), gpointer(out_), gpointer(pipeline_)})
            gst_object_unref(object);
        std::ranges::for_each(frames_, gst_buffer_unref);
    }

    void run(size_t frame) {
        gst_app_src_push_buffer(in_, gst_buffer_ref(frames_[frame % frames_.size()]));
        GstSample* sample = gst_app_sink_try_pull_sample(out_, 60 * GST_SECOND);
        if (!sample)
            throw std::runtime_error("a pipeline made no frame");
        gst_sample_unref(sample);
    }

private:
    GstElement* pipeline_;
    GstAppSrc* in_;
    GstAppSink* out_;
    std::vector<GstBuffer*> frames_;
};

void measure(const Workload& workload) {
    GstVideoInfo info;
    gst_video_info_set_format(&info, gst_video_format_from_string(workload.input), 3840, 2160);
    Ring ring(info.size);
    std::generate_n(ring.slot(0), info.size, std::minstd_rand());
    ring.replicate();

    std::list<Converter> converters;
    std::vector<Contender> contenders;
    for (const char* elements : kConverters) {
        Converter& converter = converters.emplace_back(
            fmt::format("appsrc name=in caps=video/x-raw,format={},width=3840,height=2160,framerate=60/1,"
                        "colorimetry=bt709 ! {} ! video/x-raw,{} ! appsink name=out sync=false "
                        "enable-last-sample=false",
                        workload.input, elements, workload.output),
            ring, info.size);
        contenders.push_back({elements, [&converter](size_t frame) { converter.run(frame); }});
    }
    const std::vector<double> times = race(contenders, {.clock = Clock::Process, .rounds = 4});
    fmt::print("| {} |", workload.title);
    for (const double time : times)
        fmt::print(" {:.2f} |", time);
    fmt::print(" {:.1f}× |\n", *std::min_element(times.begin() + 1, times.end()) / times.front());
}

}  // namespace
}  // namespace framelane::bench

int main() try {
    using namespace framelane::bench;
    gst_init(nullptr, nullptr);
    if (!gst_plugin_load_file(FRAMELANE_PLUGIN, nullptr))
        throw std::runtime_error("cannot load " FRAMELANE_PLUGIN);
    fmt::print("{}, on {}\n\n", gst_version_string(), processorName());
    fmt::print(
        "| CPU ms a frame | `framelaneconvert` | `videoconvert ! videoscale` | `videoscale ! videoconvert` | "
        "`videoconvertscale` | Ratio |\n|---|---|---|---|---|---|\n");
    for (const Workload& workload : kWorkloads)
        measure(workload);
} catch (const std::exception& error) {
    fmt::print(stderr, "bench-gst: {}\n", error.what());
    return 1;
}
