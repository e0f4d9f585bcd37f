// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/share.h>

#include <mutex>
#include <unordered_map>

#include "base/system.h"
#include "frame/keep_alive.h"
#include "frame/supply.h"
#include "share/mailbox.h"
#include "share/socket.h"

namespace framelane::share {

/// What a subscriber's connections have in common. Any thread may use it.
struct SessionSignals {
    /// Raised when one who polls has something to do besides reading the socket.
    PollFlag wakeUp;
    /// The subscriber has failed: no more frames are passed on, and it does not leave cleanly.
    std::atomic<bool> failed = false;
};

/// A subscriber's side of one connection. Its frames own it too, so their leases last as long as they do.
/// It believes nothing that the publisher says. Any thread may use it.
class Session final : public Supply,
                      public BufferRetirer,
                      public KeepAlive,
                      public std::enable_shared_from_this<Session> {
public:
    /// How the connection came to an end.
    struct Ending {
        enum class Why : uint8_t { Ended, Lost, Evicted, Refused, Fault };

        Why why = Why::Lost;
        std::string cause{};
        std::string remedy{};
    };

    struct Snapshot {
        std::optional<VideoFormat> format;
        bool admitted = false;
        bool live = false;
        uint64_t missedBefore = 0;  ///< By joining late.
        uint64_t missed = 0;
        /// Only once every frame that was offered has been taken.
        std::optional<Ending> ending;
    };

    /// Greets the publisher.
    Session(Socket socket, const SubscriberOptions& options, std::shared_ptr<SessionSignals> signals);

    int fd() const { return socket_.fd(); }
    /// Asks to hold that many frames, unless it has already asked for more.
    void claim(int hold, bool dmaBuf);
    /// The next frame, if there is one and room for it. The socket is read if it has news, or if `listen`.
    Frame take(bool listen, Snapshot& snapshot);
    /// Reads the socket, and takes no frame.
    void look(Snapshot& snapshot);
    /// Waits up to `timeout`, or a short while if that is less, for take() to have something to do. False if
    /// that time passed, and the socket should be read. Only once admitted.
    bool sleep(const std::stop_token& stop, std::chrono::nanoseconds timeout);
    /// Has the socket or SessionSignals::wakeUp become readable when take() has something to do.
    void armForPolling();
    /// Tells the publisher how many frames of this connection were dropped after they had been taken.
    void reportDropped(uint64_t frames);
    /// Wants no more frames. Those that are out stay valid. Unless it is `clean`, and the last frame was not
    /// lost to an exception, an editor's position stays required.
    void leave(bool clean) noexcept;

    /// Lets an editor's frame go on when its lease ends. Any other frame is left alone.
    static void pass(const Frame& frame);

    /// Raises the hold, for a publisher that relays our frames.
    void reserve(int frames, const std::stop_token& stop) override;
    void unreserve(int frames) noexcept override;
    /// It is not released, so the publisher finds it held when we hang up.
    void retire(const Frame& frame) override;
    BufferRetirer& retirer() override { return *this; }
    Support retirementSupport() const override { return Support::BestEffort; }
    void sendKeepAlive() override { socket_.send(Signal{Kind::KeepAlive}); }

private:
    struct Held {
        uint64_t ticket = 0;  ///< 0 if the cell is not ours.
        int64_t takenNs = 0;
        bool passed = false;
        bool retired = false;
        Fence fence;
    };

    // With `mutex_` held.
    void sendClaim();
    void readSocket();
    void receive(Socket::Received& received);
    void learn(const NewBuffer& message, std::span<Fd> fds);
    void fault(const Error& error);
    std::optional<std::pair<size_t, uint64_t>> nextOffer() const;
    Frame takeOffer();
    Frame makeFrame(size_t cell);
    bool live() const { return mailbox_ && mailbox_->shared().live != 0; }
    bool hasMail() const;
    bool hasWork() const;
    void describe(Snapshot& snapshot) const;
    void wakeTaker() const;

    void release(size_t cell) noexcept;

    const Socket socket_;
    const Role role_;
    const bool reconnects_;
    const std::shared_ptr<SessionSignals> signals_;

    std::mutex mutex_;
    std::optional<Mailbox> mailbox_;
    uint32_t mailRead_ = 0;
    int granted_ = 0;
    int holding_ = 0;
    bool closed_ = false;  ///< Nothing more is read.
    bool takesOffers_ = true;
    bool unwound_ = false;  ///< An exception has released a frame since the last one was passed.
    uint64_t taken_ = 0;
    uint64_t missedBefore_ = 0;
    uint64_t missed_ = 0;
    End end_;
    std::optional<VideoFormat> format_;
    std::unordered_map<uint64_t, std::shared_ptr<Buffer>> buffers_;
    std::vector<Held> held_;
    std::optional<Ending> ending_;

    bool dmaBuf_ = false;
    int ownHold_ = 0;
    int relayedHold_ = 0;
    int claimed_ = 0;
    std::string denial_;
};

}  // namespace framelane::share
