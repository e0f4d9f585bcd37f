// SPDX-License-Identifier: MIT
#pragma once

#include "base/cancel.h"
#include "fabric/channel.h"
#include "fabric/endpoint.h"
#include "fabric/registry.h"

namespace framelane::fabric {

/// One connection of a puller. A frame is offered, read into the pool, reported as Done, and delivered only
/// when the server has answered that it Kept the frame until then. One thread at a time may use it.
class Session {
public:
    /// The most frames that are being read, or wait for that answer.
    static constexpr int kInFlight = 4;

    struct Disconnect {
        enum class Why : uint8_t { Ended, Lost, Evicted, Refused };

        Why why = Why::Lost;
        std::optional<Error> reason{};  ///< None for an end that cost no frame.
    };

    /// What it has learnt.
    struct Status {
        std::optional<Provider> provider;
        bool recording = false;
        bool admitted = false;
        bool live = false;
        uint64_t lost = 0;     ///< Before the last frame that was delivered; after a disconnect, in all.
        uint64_t ioBytes = 0;  ///< That the kernel moved.
    };

    /// Returns the pool for such frames.
    using PoolProvider =
        std::function<Pool&(const VideoFormat& format, const Layout& layout, const DomainTraits& by)>;

    struct Config {
        Key key;
        Join join;
        std::chrono::milliseconds timeout{};
        PoolProvider landing;
    };

    /// The stats outlives it.
    Session(Fd socket, const Address& server, Config config, RegistrationStats& stats);

    /// Does what can be done without waiting, and returns a frame if one is ready. It throws only what
    /// concerns this host's memory; what concerns the server is a disconnect.
    Frame step();
    /// After a step() that gave no frame.
    void wait(const Cancel& cancel);
    /// Keeps a server that waits for us from losing patience.
    void sayBusy();

    const Status& status() const { return status_; }
    /// Final after a step() that gave no frame.
    const std::optional<Disconnect>& disconnect() const { return disconnect_; }

private:
    struct Transfer {
        Offer offer;
        VideoFormat format;
        Layout layout;
        Metadata metadata;
        std::vector<uint8_t> attachments;
        PreparedFrame landing;
        int plane = 0;  ///< With `offset`: where the next read starts.
        size_t offset = 0;
        int reads = 0;  ///< That have not completed.
        int64_t arrivalNs = 0;
    };

    Transfer& transfer(uint64_t ticket) { return transfers_[ticket % transfers_.size()]; }
    void listen();
    void receive(std::span<const uint8_t> message);
    void enter(const DataSetup& setup);
    void takeOffer(std::span<const uint8_t> message);
    void land();
    void move();
    /// False if the endpoint is full.
    bool post(Transfer& transfer);
    void loseData(const Error& reason);
    Frame deliver();
    void part(Disconnect::Why why, std::optional<Error> reason);

    const Config config_;
    const Address local_;
    const Address server_;
    RegistrationStats& stats_;
    Channel channel_;
    Status status_;
    std::optional<Disconnect> disconnect_;
    bool joined_ = false;
    bool ended_ = false;
    uint64_t missed_ = 0;  ///< As the server last said.
    std::optional<int64_t> deadlineNs_;
    std::optional<Error> dataFailure_;
    int starvedFd_ = -1;  ///< Of the pool, while it has no frame.
    std::vector<pollfd> watched_;

    // The first ticket that has not reached each step.
    uint64_t offered_ = 0;
    uint64_t landed_ = 0;
    uint64_t posted_ = 0;
    uint64_t done_ = 0;
    uint64_t kept_ = 0;
    uint64_t delivered_ = 0;

    DomainTraits traits_;
    std::optional<Registry> registry_;
    std::vector<Transfer> transfers_;
    std::optional<Endpoint> endpoint_;  ///< Last, so that it is closed before its reads' memory goes back.
};

}  // namespace framelane::fabric
