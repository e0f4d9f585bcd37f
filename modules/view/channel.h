// SPDX-License-Identifier: MIT
// Where the thread that makes a stream's pictures meets the threads that send them.
#pragma once

#include <framelane/fd.h>

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "picture.h"

namespace framelane::view {

/// Holds one stream's newest picture, and knows whether anybody wants another. One thread at a time may make
/// pictures, and any may call the rest. The maker never waits for a viewer.
class Channel {
public:
    explicit Channel(std::string name) : name_(std::move(name)) {}

    const std::string& name() const { return name_; }

    /// True if a viewer is ready for a picture, or has only just taken one.
    bool wantsPicture() const;
    /// True if a viewer has asked in the last few seconds, so that a subscription or a decoder should go on.
    bool watched() const;
    /// Waits until watched(). False if `stop` was requested.
    bool awaitViewer(const std::stop_token& stop);

    /// Returns a picture that no viewer holds, to be filled and published.
    std::shared_ptr<Picture> acquire();
    void publish(std::shared_ptr<Picture> picture);
    /// Says that the stream has gone on without a picture, so that the last one is out of date.
    void skip();

    /// Why there are no pictures. The next picture clears it.
    void setProblem(std::string problem);
    std::string problem() const;

private:
    friend class Viewer;
    using Waiter = std::shared_ptr<const Fd>;

    bool askedWithin(int64_t nanoseconds) const;
    /// Returns the current picture unless its id is `seen`. Otherwise the next one signals `waiter`.
    std::shared_ptr<const Picture> takeOrEnlist(int64_t seen, const Waiter& waiter);
    void withdraw(const Waiter& waiter);

    const std::string name_;
    std::vector<std::shared_ptr<Picture>> pictures_;  ///< For the maker alone, as is `waking_`.
    std::vector<Waiter> waking_;

    mutable std::mutex mutex_;
    std::condition_variable_any asked_;
    std::shared_ptr<const Picture> current_;
    std::vector<Waiter> waiters_;
    int64_t askedNs_ = INT64_MIN;
    std::string problem_;
};

/// One client's interest in some channels. One thread at a time may use it.
class Viewer {
public:
    struct Interest {
        std::shared_ptr<Channel> channel;  ///< May be null, and then never has a picture.
        int64_t seen = 0;                  ///< The id of the last picture that the client has had.
        std::shared_ptr<const Picture> picture{};
    };

    /// The client's `socket` is only polled, to notice that it has been closed.
    Viewer(int socket, std::vector<Interest> interests);

    /// Lets go of the last pictures, and waits until some channel has a new one. False after `timeoutMs`, or
    /// if the client has gone. A negative timeout never passes.
    bool next(int timeoutMs);
    const std::vector<Interest>& interests() const { return interests_; }

private:
    bool take();

    int socket_;
    Channel::Waiter wakeUp_;
    std::vector<Interest> interests_;
};

}  // namespace framelane::view
