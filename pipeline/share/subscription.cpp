// SPDX-License-Identifier: MIT
// Finding a stream, waiting for its frames, and coming back to it.
#include "share/subscription.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/text.h"
#include "share/directory.h"

namespace framelane::share {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{50};
/// After a refusal or a fault, which will not pass so soon.
constexpr std::chrono::milliseconds kBackOff{1000};

}  // namespace

void checkOptions(const SubscriberOptions& options) {
    if (options.hold < 1 || options.hold > kMaxSubscriberHold)
        throw Error(ErrorCode::BadInput, fmt::format("`hold` must be from 1 to {}", kMaxSubscriberHold));
}

Subscription::Subscription(std::string stream, SubscriberOptions options, const std::string& directory,
                           StageContext& context, Planner planner)
    : stream_(std::move(stream)),
      options_(std::move(options)),
      directories_(searchPath(directory)),
      context_(context),
      planner_(std::move(planner)) {
    checkStreamName(stream_);
    checkOptions(options_);
}

Subscription::~Subscription() {
    if (session_)
        session_->leave();
}

void Subscription::connect() {
    if (failure_)
        throw Error(*failure_);
    if (session_ || ended_ || monotonicNs() < retryNs_)
        return;
    const bool editor = options_.edit.has_value();
    for (const std::string& directory : directories_) {
        Connection connection = connectTo(directory, stream_, editor);
        if (connection.socket) {
            session_ = std::make_shared<Session>(std::move(connection.socket), options_, attention_);
            if (!planner_)
                session_->claim(options_.hold, options_.dmaBuf);
            if (loop_)
                loop_->poller.add(session_->fd(), 0, EPOLLIN | EPOLLET);
            return;
        }
        // Its backlog is full.
        if (connection.error == EAGAIN)
            return retryIn(kRetryInterval);
        // A fallback directory that is closed to us need not have the stream at all.
        const std::string path = socketPath(directory, stream_, editor);
        if (connection.absent() || (&directory != &directories_.front() && access(path.c_str(), F_OK) != 0))
            continue;
        const Error error = systemError(
            ErrorCode::Failed, "cannot connect to " + quote(path), connection.error,
            connection.error == EACCES ? fmt::format("have its publisher set `{}` to a group of yours",
                                                     editor ? "edit-group" : "group")
                                       : "");
        return part({Session::Parting::Why::Refused, error.cause(), error.remedy()});
    }

    const std::string absence =
        fmt::format("nobody publishes {} in {}", quote(stream_), fmt::join(directories_, " or "));
    if (!options_.reconnect)
        throw Error(ErrorCode::Failed, absence,
                    "start its publisher first, or drop reconnect=false to wait for it");
    if (!std::exchange(away_, true))
        context_.notify(EventKind::Disconnected, absence + "; waiting for it");
    retryIn(kRetryInterval);
}

void Subscription::retryIn(std::chrono::nanoseconds time) {
    retryNs_ = monotonicNs() + time.count();
}

void Subscription::follow() {
    if (view_.missed > counted_) {
        const uint64_t more = view_.missed - std::exchange(counted_, view_.missed);
        missed_ += more;
        context_.countDropped(more);
    }
    if (view_.format && view_.format != planned_) {
        if (planner_) {
            const Wish wish = planner_(*view_.format);
            session_->claim(wish.hold, wish.dmaBuf);
        }
        planned_ = view_.format;
        const std::lock_guard lock(mutex_);
        format_ = view_.format;
    }
    if (view_.admitted) {
        everAdmitted_ = true;
        complaint_.clear();
        if (std::exchange(away_, false))
            context_.notify(EventKind::Connected, "connected to " + quote(stream_));
    }
    if (view_.parting) {
        const Session::Parting parting = *view_.parting;
        if (loop_)
            loop_->poller.remove(session_->fd());
        std::exchange(session_, {})->leave();
        view_ = {.live = view_.live};
        planned_.reset();
        counted_ = 0;
        part(parting);
    }
}

void Subscription::countGap(uint64_t sequence) {
    if (std::exchange(wasEvicted_, false) && lastSequence_ && sequence > *lastSequence_) {
        const uint64_t gap = sequence - *lastSequence_ - 1;
        const uint64_t more = gap - std::min<uint64_t>(gap, missed_ - missedAtLast_);
        missed_ += more;
        context_.countDropped(more);
    }
    lastSequence_ = sequence;
    missedAtLast_ = missed_;
}

void Subscription::part(const Session::Parting& parting) {
    using enum Session::Parting::Why;
    if (parting.why == Ended) {
        ended_ = true;
        if (!parting.cause.empty())
            context_.notify(EventKind::Warning,
                            fmt::format("evicted from {} before its end: {}", quote(stream_), parting.cause));
        return;
    }
    wasEvicted_ |= parting.why == Evicted;
    const std::string name = quote(stream_);
    const std::string cause =
        parting.why == Lost      ? fmt::format("the publisher of {} has gone", name)
        : parting.why == Evicted ? fmt::format("evicted from {}: {}", name, parting.cause)
        : parting.why == Refused ? fmt::format("refused by {}: {}", name, parting.cause)
                                 : fmt::format("cannot follow {}: {}", name, parting.cause);
    // A refusal at the start is the user's to mend. Later it may be a publisher that is still starting.
    if (!options_.reconnect || (parting.why == Refused && !everAdmitted_))
        throw Error(failure_.emplace(ErrorCode::Failed, cause, parting.remedy));
    away_ = true;
    retryIn(parting.why == Lost || parting.why == Evicted ? kRetryInterval : kBackOff);
    if (std::exchange(complaint_, cause) != cause)
        context_.notify(EventKind::Disconnected, cause + "; reconnecting");
}

void Subscription::wait(const std::stop_token& stop) {
    if (session_ && view_.admitted) {
        listen_ = !session_->sleep(stop);
        return;
    }
    attention_->lower();
    const std::stop_callback onStop(stop, [this] { attention_->raise(); });
    std::array<pollfd, 2> fds{{{attention_->fd(), POLLIN, 0}, {session_ ? session_->fd() : -1, POLLIN, 0}}};
    const timespec untilRetry =
        toTimespec(std::chrono::nanoseconds(std::max<int64_t>(retryNs_ - monotonicNs(), 0)));
    ppoll(fds.data(), fds.size(), session_ ? nullptr : &untilRetry, nullptr);
}

bool Subscription::join(const std::stop_token& stop) {
    for (;; wait(stop)) {
        connect();
        if (session_) {
            session_->look(view_);
            follow();
        }
        if (view_.admitted || ended_ || stop.stop_requested())
            break;
    }
    armLoop();
    return view_.admitted;
}

Frame Subscription::next(const std::stop_token& stop) {
    Frame frame;
    for (;; wait(stop)) {
        connect();
        if (session_) {
            frame = session_->take(std::exchange(listen_, false), view_);
            // A parting can wait for the next call, or its error would cost this frame.
            if (frame)
                view_.parting.reset();
            follow();
        }
        if (frame)
            countGap(frame.metadata().sequence);
        if (frame || ended_ || stop.stop_requested())
            break;
    }
    armLoop();
    return frame;
}

Frame Subscription::tryNext() {
    if (loop_) {
        attention_->lower();
        std::array<epoll_event, 4> events{};
        loop_->poller.wait(events, 0);
    }
    listen_ = true;
    // A token that has been stopped allows one look.
    static const std::stop_token kNoWaiting = [] {
        std::stop_source source;
        source.request_stop();
        return source.get_token();
    }();
    return next(kNoWaiting);
}

int Subscription::fd() {
    if (!loop_) {
        Loop loop{.timer = Fd(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC))};
        loop.poller.add(loop.timer.get(), 0, EPOLLIN | EPOLLET);
        loop.poller.add(attention_->fd());
        // By its edges, since a socket that has closed stays readable while we hold all the frames we may.
        if (session_)
            loop.poller.add(session_->fd(), 0, EPOLLIN | EPOLLET);
        loop_ = std::move(loop);
        armLoop();
    }
    return loop_->poller.fd();
}

void Subscription::raiseHold(int hold) {
    checkOptions(SubscriberOptions{.hold = hold});
    options_.hold = std::max(options_.hold, hold);
    if (session_)
        session_->claim(options_.hold, options_.dmaBuf);
}

void Subscription::armLoop() {
    if (!loop_)
        return;
    if (session_)
        return session_->armForPolling();
    if (ended_)
        return attention_->raise();
    const itimerspec retry{.it_value = toTimespec(std::chrono::nanoseconds(std::max<int64_t>(retryNs_, 1)))};
    timerfd_settime(loop_->timer.get(), TFD_TIMER_ABSTIME, &retry, nullptr);
}

std::optional<VideoFormat> Subscription::format() const {
    const std::lock_guard lock(mutex_);
    return format_;
}

}  // namespace framelane::share
