// SPDX-License-Identifier: MIT
#include "fabric/endpoint.h"
#include "fabric/frame_reader.h"

namespace framelane::fabric {
namespace {

class OneSidedReader final : public FrameReader {
public:
    OneSidedReader(const std::shared_ptr<Domain>& domain, const Token& token, RegistrationStats& stats)
        : traits_(domain->traits()),
          registry_(traits_, domain, Purpose::ReadTarget, stats),
          endpoint_(domain, token) {}

    const DomainTraits* domain() const override { return &traits_; }
    PreparedFrame prepare(Frame frame) override { return registry_.prepare(std::move(frame)); }
    void start(const FrameTransfer& transfer) override { slot(started_++) = {.transfer = &transfer}; }
    bool watch(std::vector<pollfd>& fds) const override { return endpoint_.watch(fds); }

    uint64_t completed() const override { return completed_; }

    bool progress() override {
        bool arrived = false;
        // It stops at a complete frame, so that this is delivered before the rest of the next is read.
        for (const uint64_t before = completed_; completed_ == before;) {
            const bool wasConnected = endpoint_.connected();
            while (wasConnected && posted_ < started_ && post(slot(posted_)))
                ++posted_;
            const std::span<const fi_cq_entry> completions = endpoint_.progress();
            for (const fi_cq_entry& completion : completions)
                --static_cast<Slot*>(completion.op_context)->pending;
            while (completed_ < posted_ && slot(completed_).pending == 0)
                ++completed_;
            if (completions.empty() && endpoint_.connected() == wasConnected)
                break;
            arrived = true;
        }
        return arrived;
    }

private:
    /// Only a completion shows that data is arriving, so a read must be short enough to end within `timeout`
    /// on a slow link.
    static constexpr size_t kLongestRead = size_t{2} << 20;

    struct Slot {
        const FrameTransfer* transfer = nullptr;
        // Where the next read starts.
        int plane = 0;
        size_t offset = 0;
        int pending = 0;  ///< Reads that have not completed.
    };

    Slot& slot(uint64_t number) { return slots_[number % slots_.size()]; }

    /// Starts the frame's remaining reads. False if the endpoint's queue is full.
    bool post(Slot& next) {
        const FrameTransfer& transfer = *next.transfer;
        for (; next.plane < transfer.layout.planeCount; ++next.plane, next.offset = 0) {
            const WirePlane& from = transfer.offer.planes[next.plane];
            while (next.offset < from.length) {
                const size_t bytes =
                    std::min({size_t(from.length - next.offset), endpoint_.longestRead(), kLongestRead});
                if (!endpoint_.read(transfer.target.addressOf(next.plane), next.offset, from, bytes, &next))
                    return false;
                next.offset += bytes;
                ++next.pending;
            }
        }
        return true;
    }

    DomainTraits traits_;
    Registry registry_;
    std::array<Slot, kFramesInFlight> slots_{};
    uint64_t started_ = 0;
    uint64_t posted_ = 0;
    uint64_t completed_ = 0;
    Endpoint endpoint_;  ///< Last, so that it is closed before any region is.
};

}  // namespace

std::unique_ptr<FrameReader> makeOneSidedReader(const DataSetup& setup, const SocketAddress& local,
                                                const SocketAddress& server, RegistrationStats& stats) {
    const auto domain =
        std::make_shared<Domain>(Provider(setup.provider), local, server.withPort(uint16_t(setup.port)));
    return std::make_unique<OneSidedReader>(domain, setup.token, stats);
}

}  // namespace framelane::fabric
