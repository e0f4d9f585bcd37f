// SPDX-License-Identifier: MIT
#include "channel.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "system.h"

namespace framelane::view {
namespace {

/// Covers the moment in which a viewer that keeps up sends one picture, or asks for the next.
constexpr int64_t kReadyNs = kSecondNs / 10;
/// Covers the pauses of a program that fetches a snapshot every second or two.
constexpr int64_t kWatchedNs = 3 * kSecondNs;

}  // namespace

bool Channel::askedWithin(int64_t nanoseconds) const {
    return !waiters_.empty() || askedNs_ > nowNs() - nanoseconds;
}

bool Channel::wantsPicture() const {
    const std::lock_guard lock(mutex_);
    return askedWithin(kReadyNs);
}

bool Channel::watched() const {
    const std::lock_guard lock(mutex_);
    return askedWithin(kWatchedNs);
}

bool Channel::awaitViewer(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    asked_.wait(lock, stop, [&] { return askedWithin(kWatchedNs); });
    return !stop.stop_requested();
}

std::shared_ptr<Picture> Channel::acquire() {
    const auto unused = [](const std::shared_ptr<Picture>& picture) { return picture.use_count() == 1; };
    // Slow viewers hold one picture each. Once they have gone, two spare ones are enough.
    if (pictures_.size() > 3 && unused(pictures_.back()) && std::ranges::count_if(pictures_, unused) > 2)
        pictures_.pop_back();
    const auto found = std::ranges::find_if(pictures_, unused);
    return found != pictures_.end() ? *found : pictures_.emplace_back(std::make_shared<Picture>());
}

void Channel::publish(std::shared_ptr<Picture> picture) {
    {
        const std::lock_guard lock(mutex_);
        current_ = std::move(picture);
        problem_.clear();
        waking_.swap(waiters_);
        if (!waking_.empty())
            askedNs_ = nowNs();
    }
    for (const Waiter& waiter : waking_)
        eventfd_write(waiter->get(), 1);
    waking_.clear();
}

void Channel::skip() {
    const std::lock_guard lock(mutex_);
    current_.reset();
}

void Channel::setProblem(std::string problem) {
    const std::lock_guard lock(mutex_);
    current_.reset();
    problem_ = std::move(problem);
}

std::string Channel::problem() const {
    const std::lock_guard lock(mutex_);
    return problem_;
}

std::shared_ptr<const Picture> Channel::takeOrEnlist(int64_t seen, const Waiter& waiter) {
    const std::lock_guard lock(mutex_);
    askedNs_ = nowNs();
    asked_.notify_all();
    if (current_ && current_->id != seen && askedNs_ < current_->expiresNs)
        return current_;
    if (std::ranges::count(waiters_, waiter) == 0)
        waiters_.push_back(waiter);
    return nullptr;
}

void Channel::withdraw(const Waiter& waiter) {
    const std::lock_guard lock(mutex_);
    if (std::erase(waiters_, waiter) > 0)
        askedNs_ = nowNs();
}

Viewer::Viewer(int socket, std::vector<Interest> interests)
    : socket_(socket),
      wakeUp_(std::make_shared<Fd>(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))),
      interests_(std::move(interests)) {
    if (const int number = errno; !*wakeUp_)
        throw errnoError(ErrorCode::Failed, "cannot wait for pictures", number);
}

bool Viewer::take() {
    bool any = false;
    for (Interest& interest : interests_) {
        interest.picture =
            interest.channel ? interest.channel->takeOrEnlist(interest.seen, wakeUp_) : nullptr;
        if (interest.picture) {
            interest.seen = interest.picture->id;
            any = true;
        }
    }
    return any;
}

bool Viewer::next(int timeoutMs) {
    // The server's own shutdown closes the socket too.
    std::array<pollfd, 2> fds = {
        {{.fd = socket_, .events = POLLRDHUP}, {.fd = wakeUp_->get(), .events = POLLIN}}};
    bool any = take();
    while (!any && fds[0].revents == 0 && poll(fds.data(), fds.size(), timeoutMs) != 0) {
        eventfd_t count = 0;
        eventfd_read(wakeUp_->get(), &count);
        any = take();
    }
    for (const Interest& interest : interests_)
        if (interest.channel)
            interest.channel->withdraw(wakeUp_);
    return any;
}

}  // namespace framelane::view
