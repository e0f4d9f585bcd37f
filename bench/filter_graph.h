// SPDX-License-Identifier: MIT
// FFmpeg's filters as a peer. It is a header because the benchmarks link different versions of FFmpeg.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

extern "C" {
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
}

namespace framelane::bench {

inline void checkFfmpeg(int result, const char* call) {
    if (result < 0)
        throw std::runtime_error(fmt::format("{} failed", call));
}

/// A chain of filters on one thread.
class FilterGraph {
public:
    FilterGraph(int width, int height, AVPixelFormat pixels, const std::string& filters)
        : width_(width), height_(height), pixels_(pixels) {
        graph_->nb_threads = 1;
        const std::string description =
            fmt::format("buffer=video_size={}x{}:pix_fmt={}:time_base=1/25,{},buffersink", width, height,
                        int(pixels), filters);
        checkFfmpeg(avfilter_graph_parse_ptr(graph_, description.c_str(), nullptr, nullptr, nullptr),
                    "parsing");
        // Configuring appends converters.
        source_ = graph_->filters[0];
        sink_ = graph_->filters[graph_->nb_filters - 1];
        checkFfmpeg(avfilter_graph_config(graph_, nullptr), "avfilter_graph_config");
    }
    FilterGraph(const FilterGraph&) = delete;
    FilterGraph& operator=(const FilterGraph&) = delete;
    ~FilterGraph() {
        avfilter_graph_free(&graph_);
        av_frame_free(&frame_);
    }

    /// The next input, with its size and format. The caller gives it pixels.
    AVFrame* input() {
        frame_->format = pixels_;
        frame_->width = width_;
        frame_->height = height_;
        return frame_;
    }

    /// Filters the input, and drops the frames that it must give.
    void run(int outputs) {
        frame_->pts = count_++;
        checkFfmpeg(av_buffersrc_add_frame(source_, frame_), "av_buffersrc_add_frame");
        for (int output = 0; output < outputs; ++output) {
            checkFfmpeg(av_buffersink_get_frame(sink_, frame_), "av_buffersink_get_frame");
            av_frame_unref(frame_);
        }
    }

private:
    int width_;
    int height_;
    AVPixelFormat pixels_;
    AVFilterGraph* graph_ = avfilter_graph_alloc();
    AVFilterContext* source_ = nullptr;
    AVFilterContext* sink_ = nullptr;
    AVFrame* frame_ = av_frame_alloc();
    int64_t count_ = 0;
};

}  // namespace framelane::bench
