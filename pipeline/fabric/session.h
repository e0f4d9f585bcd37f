// SPDX-License-Identifier: MIT
#pragma once

#include "base/cancel.h"
#include "fabric/channel.h"
#include "fabric/frame_reader.h"
#include "lending/reconnection.h"

namespace framelane::fabric {

/// One connection of a puller. A frame is offered, read into the pool, reported as Done, and delivered only
/// when the server has answered that it Kept the frame until then. One thread at a time may use it.
class Session {
public:
    /// How the connection has ended.
    struct Outcome {
        bool streamEnded = false;
        lending::Disconnect why = lending::Disconnect::Lost;
        std::optional<Error> reason{};  ///< None if the stream has ended and nothing was cut off.
    };

    struct Status {
        std::optional<Provider> provider;
        uint64_t recording = 0;  ///< Its identity, or 0 for a stream.
        bool admitted = false;
        bool live = false;
        uint64_t missedBefore = 0;  ///< See Admitted.
        /// Frames lost before the last that was delivered; once there is an outcome, in all.
        uint64_t lost = 0;
        uint64_t ioBytes = 0;
    };

    /// Returns the pool for such frames. `domain` is null if they need no registration.
    using PoolProvider =
        std::function<Pool&(const VideoFormat& format, const Layout& layout, const DomainTraits* domain)>;

    struct Config {
        Channel::KeyFinder findKey;
        Join join;
        std::chrono::milliseconds timeout{};
        PoolProvider poolFor;
        /// The identity of the recording that Join::received counts the frames of.
        uint64_t resumedRecording = 0;
    };

    /// `stats` outlives the session.
    Session(Fd socket, const SocketAddress& server, Config config, RegistrationStats& stats);

    /// Does what can be done without waiting, and returns a frame if one is ready. It throws only for a
    /// problem with this host's memory. A problem with the server becomes the outcome.
    Frame step();
    /// Call it after a step() that gave no frame.
    void wait(const Cancel& cancel);
    /// Keeps a server that waits for us from evicting us.
    void sendKeepAlive();

    const Status& status() const { return status_; }
    /// It is final after a step() that gave no frame.
    const std::optional<Outcome>& outcome() const { return outcome_; }

private:
    FrameTransfer& transfer(uint64_t ticket) { return transfers_[ticket % transfers_.size()]; }
    void receiveMessages();
    void receive(std::span<const uint8_t> message);
    /// False, and the session is over, if the server no longer has the recording that is being resumed.
    bool checkRecording(uint64_t identity);
    void connectData(const DataSetup& setup);
    void takeOffer(std::span<const uint8_t> message);
    void startTransfers();
    void readPixels();
    void checkTimeouts();
    Frame deliver();
    void finish(lending::Disconnect why, std::optional<Error> reason);

    const Config config_;
    const SocketAddress local_;
    const SocketAddress server_;
    RegistrationStats& stats_;
    Channel channel_;
    Status status_;
    std::optional<Outcome> outcome_;
    bool joined_ = false;
    bool streamEnded_ = false;
    uint64_t missed_ = 0;  ///< As the server last said.
    /// For the admission, and for an explanation after the data connection has failed.
    std::optional<int64_t> deadlineNs_;
    std::optional<Error> dataFailure_;
    /// The time spent in wait() for pixels since any last arrived.
    std::chrono::nanoseconds dataSilence_{};
    int poolReadyFd_ = -1;  ///< Set while the pool has no free frame.
    std::vector<pollfd> watched_;

    // The first ticket that has not reached each step.
    uint64_t offered_ = 0;
    uint64_t started_ = 0;
    uint64_t done_ = 0;
    uint64_t kept_ = 0;
    uint64_t delivered_ = 0;

    std::vector<FrameTransfer> transfers_;
    std::unique_ptr<FrameReader> reader_;  ///< Last, so that it stops before its targets are released.
};

}  // namespace framelane::fabric
