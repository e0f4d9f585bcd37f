// SPDX-License-Identifier: MIT
// The peers, in their best form: pushed into from the producer's own thread, with no queue and no clock.
#include <fmt/core.h>
#include <framelane/buffer.h>
#include <gst/allocators/allocators.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "gstreamer_peer.h"
#include "harness.h"
#include "transport.h"

namespace framelane::bench {
namespace {

constexpr const char* kUseNewerGStreamer = "; use bench/share/run, which has GStreamer 1.26";

GstPadProbeReturn onBuffer(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer arrive) {
    GstBuffer* buffer = gst_pad_probe_info_get_buffer(info);
    GstMapInfo map{};
    (*static_cast<const Arrival*>(arrive))([&] {
        gst_buffer_map(buffer, &map, GST_MAP_READ);
        return std::span<const uint8_t>(map.data, map.size);
    });
    if (map.data)
        gst_buffer_unmap(buffer, &map);
    return GST_PAD_PROBE_DROP;
}

/// It lives as long as the process, and frees only what would outlast that: shmsink's file in /dev/shm.
class Elements : public Transport {
public:
    Elements(std::string sink, std::string source, std::string socket, size_t frameBytes, bool asFds)
        : sink_(std::move(sink)),
          source_(std::move(source)),
          socket_(std::move(socket)),
          frameBytes_(frameBytes),
          asFds_(asFds) {}
    ~Elements() override {
        if (element_)
            gst_element_set_state(element_, GST_STATE_NULL);
    }

    void read(const Arrival& arrive) override {
        GstElement* pipeline = launch(
            fmt::format("{} name=source socket-path={} ! fakesink sync=false async=false", source_, socket_),
            kUseNewerGStreamer);
        gst_pad_add_probe(gst_element_get_static_pad(gst_bin_get_by_name(GST_BIN(pipeline), "source"), "src"),
                          GST_PAD_PROBE_TYPE_BUFFER, onBuffer, const_cast<Arrival*>(&arrive), nullptr);
        while (access((socket_ + ".ready").c_str(), F_OK) != 0)
            usleep(10'000);
        gst_element_set_state(pipeline, GST_STATE_PLAYING);
        for (;;)
            pause();
    }

    void open() override {
        element_ = launch(
            fmt::format("{} socket-path={} sync=false async=false enable-last-sample=false", sink_, socket_),
            kUseNewerGStreamer);
        gst_element_set_clock(element_, gst_system_clock_obtain());
        pad_ = startSink(element_);
        g_file_set_contents((socket_ + ".ready").c_str(), "", 0, nullptr);

        while (memories_.size() * frameBytes_ < kRingBytes) {
            const auto& buffer = buffers_.emplace_back(Buffer::allocate(frameBytes_, Allocator::Memfd));
            std::memset(buffer->mapping(), 1, frameBytes_);
            memories_.push_back(asFds_ ? gst_fd_allocator_alloc(gst_fd_allocator_new(), buffer->file(),
                                                                frameBytes_, GST_FD_MEMORY_FLAG_DONT_CLOSE)
                                       : gst_memory_new_wrapped({}, buffer->mapping(), frameBytes_, 0,
                                                                frameBytes_, nullptr, nullptr));
        }
    }

    void prepare(size_t frame) override {
        next_ = gst_buffer_new();
        gst_buffer_append_memory(next_, gst_memory_ref(memories_[frame % memories_.size()]));
    }

    void send() override {
        if (gst_pad_push(pad_, next_) != GST_FLOW_OK)
            throw std::runtime_error(sink_ + " refuses a frame");
    }

private:
    std::string sink_;
    std::string source_;
    std::string socket_;
    size_t frameBytes_;
    bool asFds_;
    GstElement* element_ = nullptr;
    GstPad* pad_ = nullptr;
    std::vector<std::shared_ptr<Buffer>> buffers_;
    std::vector<GstMemory*> memories_;
    GstBuffer* next_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> makeShm(const std::string& socket, size_t frameBytes) {
    return std::make_unique<Elements>(
        fmt::format("shmsink wait-for-connection=false shm-size={}", 3 * frameBytes), "shmsrc is-live=true",
        socket, frameBytes, false);
}

std::unique_ptr<Transport> makeUnixFd(const std::string& socket, size_t frameBytes) {
    return std::make_unique<Elements>("unixfdsink", "unixfdsrc", socket, frameBytes, true);
}

std::string gstreamerVersion() {
    return gst_version_string();
}

}  // namespace framelane::bench
