// SPDX-License-Identifier: MIT
// 4K frames over loopback: `serve` to `pull`, plain and encrypted, against bare libfabric reads and
// GStreamer's TCP elements.
#include <fmt/core.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <gst/gst.h>

#include <algorithm>
#include <atomic>

#include "base/cancel.h"
#include "fabric/endpoint.h"
#include "gstreamer_peer.h"
#include "harness.h"

namespace framelane::bench {
namespace {

constexpr VideoFormat kUhd{.pixels = PixelFormat::Uyvy, .width = 3840, .height = 2160};
constexpr size_t kUhdBytes = size_t{3840} * 2160 * 2;
constexpr size_t kTurnFrames = 24;
constexpr int kRounds = 9;

/// Bytes that have reached the receiver.
class Arrivals {
public:
    void add(size_t bytes) {
        if (const size_t before = bytes_.fetch_add(bytes); (before + bytes) / kUhdBytes > before / kUhdBytes)
            bytes_.notify_one();
    }
    void await(size_t frames) const {
        for (size_t seen = bytes_; seen < frames * kUhdBytes; seen = bytes_)
            bytes_.wait(seen);
    }

private:
    std::atomic<size_t> bytes_ = 0;
};

class Link {
public:
    virtual ~Link() = default;
    /// Returns when that many more frames have arrived.
    virtual void move(size_t frames) = 0;
};

/// Reads and nothing else: no offers, leases, metadata or pool. One region at each end, and a thread.
class BareReads : public Link {
public:
    BareReads(const Ring& ring, size_t inFlight) : ring_(ring), inFlight_(inFlight) {
        using namespace fabric;
        const SocketAddress local = HostPort{"127.0.0.1"}.resolve().front();
        const auto owner = std::make_shared<Domain>(kTcp, local);
        auto passive = std::make_shared<PassiveEndpoint>(owner);
        const auto reader = std::make_shared<Domain>(kTcp, local, local.withPort(passive->port()));
        domains_ = {owner, reader};
        from_.emplace(owner->traits(), *source_, Purpose::ReadSource);
        into_.emplace(reader->traits(), *landing_, Purpose::ReadTarget);
        reader_.emplace(reader, passive->token());
        owner_ = std::jthread([this, passive] {
            std::unique_ptr<Endpoint> endpoint;
            while (!(endpoint = passive->admit()))
                wait(*passive);
            for (; !end_.requested(); wait(*endpoint))
                endpoint->progress();
        });
        while (reader_->progress(), !reader_->connected())
            wait(*reader_);
    }
    ~BareReads() override { end_.request(); }

    void move(size_t frames) override {
        for (size_t done = next_, last = next_ + frames; done < last;) {
            for (; next_ < last && next_ - done < inFlight_; ++next_) {
                const fabric::RegionAddress from = from_->addressOf(ring_.offset(next_));
                if (!reader_->read(into_->addressOf(next_ % inFlight_ * kUhdBytes), 0,
                                   {.key = from.key, .address = from.address}, kUhdBytes, this))
                    break;
            }
            const size_t completed = reader_->progress().size();
            done += completed;
            if (completed == 0)
                wait(*reader_);
        }
    }

private:
    template <class Waiter>
    void wait(const Waiter& waiter) const {
        thread_local std::vector<pollfd> fds;
        fds.clear();
        if (waiter.watch(fds))
            end_.poll(fds);
    }

    const Ring& ring_;
    size_t inFlight_;
    size_t next_ = 0;
    std::shared_ptr<Buffer> source_ = Buffer::wrap({ring_.slot(0), ring_.count() * ring_.slotBytes()});
    std::shared_ptr<Buffer> landing_ = Buffer::allocate(inFlight_ * kUhdBytes, Allocator::Memfd);
    std::vector<std::shared_ptr<fabric::Domain>> domains_;
    std::optional<fabric::Region> from_;
    std::optional<fabric::Region> into_;
    std::optional<fabric::Endpoint> reader_;
    Cancel end_;
    std::jthread owner_;
};

class ServeToPull : public Link {
public:
    ServeToPull(const Ring& ring, bool encrypt) {
        for (size_t slot = 0; slot < ring.count(); ++slot)
            buffers_.push_back(Buffer::wrap({ring.slot(slot), kUhdBytes}));
        std::string address;
        server_.then(fmt::format("serve listen=127.0.0.1:0 provider=tcp wait=1 encrypt={}", encrypt))
            .start(
                {.copies = Copies::Forbid, .onEvent = [&address, first = true](const Event& event) mutable {
                     if (std::exchange(first, false))
                         address = event.message.substr(event.message.rfind(' ') + 1);
                 }});
        puller_ = Pipeline::parse("pull from=" + address);
        puller_->then([this](const Frame& /*frame*/) { arrivals_.add(kUhdBytes); })
            .start({.copies = Copies::Forbid});
    }

    void move(size_t frames) override {
        for (const size_t last = sent_ + frames; sent_ < last; ++sent_)
            input_.push(Frame::wrap(kUhd, Layout::packed(kUhd), buffers_[sent_ % buffers_.size()]));
        arrivals_.await(sent_);
    }

private:
    std::vector<std::shared_ptr<Buffer>> buffers_;
    size_t sent_ = 0;
    Arrivals arrivals_;
    Input input_;
    Pipeline server_{input_.stage()};
    std::optional<Pipeline> puller_;
};

/// In their best form: pushed into with no clock, and the bytes only counted, never put together as frames.
class TcpElements : public Link {
public:
    explicit TcpElements(const Ring& ring) : ring_(ring) {
        sink_ = launch("tcpserversink host=127.0.0.1 port=0 sync=false async=false enable-last-sample=false");
        pad_ = startSink(sink_);

        client_ = launch(
            fmt::format("tcpclientsrc name=source host=127.0.0.1 port={} blocksize={} ! fakesink async=false",
                        numberOf("current-port"), kUhdBytes));
        const auto count = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer arrivals) {
            static_cast<Arrivals*>(arrivals)->add(gst_buffer_get_size(gst_pad_probe_info_get_buffer(info)));
            return GST_PAD_PROBE_DROP;
        };
        gst_pad_add_probe(gst_element_get_static_pad(gst_bin_get_by_name(GST_BIN(client_), "source"), "src"),
                          GST_PAD_PROBE_TYPE_BUFFER, count, &arrivals_, nullptr);
        gst_element_set_state(client_, GST_STATE_PLAYING);
        while (numberOf("num-handles") == 0)
            std::this_thread::yield();
    }
    ~TcpElements() override {
        gst_element_set_state(client_, GST_STATE_NULL);
        gst_element_set_state(sink_, GST_STATE_NULL);
    }

    void move(size_t frames) override {
        for (const size_t last = sent_ + frames; sent_ < last; ++sent_)
            gst_pad_push(pad_, gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, ring_.slot(sent_),
                                                           kUhdBytes, 0, kUhdBytes, nullptr, nullptr));
        arrivals_.await(sent_);
    }

private:
    int numberOf(const char* property) const {
        int value = 0;
        g_object_get(sink_, property, &value, nullptr);
        return value;
    }

    const Ring& ring_;
    size_t sent_ = 0;
    Arrivals arrivals_;
    GstElement* sink_ = nullptr;
    GstElement* client_ = nullptr;
    GstPad* pad_ = nullptr;
};

struct Row {
    std::string name;
    Link& link;
    std::vector<double> wallMs{};
    std::vector<double> cpuMs{};
};

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

void compareLinks() {
    const Ring ring(kUhdBytes);
    BareReads single(ring, 1);
    BareReads several(ring, 4);
    ServeToPull plain(ring, false);
    ServeToPull encrypted(ring, true);
    TcpElements gstreamer(ring);
    std::array rows{
        Row{"bare libfabric reads, 1 in flight", single}, Row{"bare libfabric reads, 4 in flight", several},
        Row{"`serve` to `pull`, `encrypt=false`", plain}, Row{"`serve` to `pull`, encrypted", encrypted},
        Row{"`tcpserversink` to `tcpclientsrc`", gstreamer}};
    for (Row& row : rows)
        row.link.move(ring.count());
    for (int round = 0; round < kRounds; ++round) {
        for (Row& row : rows) {
            const double wall = milliseconds(Clock::Wall);
            const double cpu = milliseconds(Clock::Process);
            row.link.move(kTurnFrames);
            row.wallMs.push_back((milliseconds(Clock::Wall) - wall) / kTurnFrames);
            row.cpuMs.push_back((milliseconds(Clock::Process) - cpu) / kTurnFrames);
        }
    }

    const double bareMs = std::min(median(rows[0].wallMs), median(rows[1].wallMs));
    fmt::print(
        "{}\n\n| 4K UYVY on loopback | Frames/s | Gb/s | Of the better bare | CPU ms a frame "
        "|\n|---|---|---|---|---|\n",
        processorName());
    for (const Row& row : rows) {
        const double ms = median(row.wallMs);
        fmt::print("| {} | {:.0f} | {:.1f} | {:.2f}× | {:.1f} |\n", row.name, 1000 / ms,
                   kUhdBytes * 8e-6 / ms, bareMs / ms, median(row.cpuMs));
    }
    fmt::print("\nEncrypted frames cross at {:.2f} of the plain rate.\n",
               median(rows[2].wallMs) / median(rows[3].wallMs));
}

}  // namespace
}  // namespace framelane::bench

int main() try { framelane::bench::compareLinks(); } catch (const std::exception& error) {
    fputs(fmt::format("bench-fabric: {}\n", error.what()).c_str(), stderr);
    return 1;
}
