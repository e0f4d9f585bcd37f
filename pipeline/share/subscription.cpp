// SPDX-License-Identifier: MIT
// Finding a stream, waiting for its frames, and coming back to it.
#include "share/subscription.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <exception>

#include "base/text.h"
#include "lending/policy.h"
#include "share/directory.h"

namespace framelane::share {

void checkOptions(const SubscriberOptions& options) {
    if (options.hold < 1 || options.hold > kMaxSubscriberHold)
        throw Error(ErrorCode::BadInput, fmt::format("`hold` must be from 1 to {}", kMaxSubscriberHold));
    if (options.optional && !options.edit)
        throw Error(ErrorCode::BadInput, "`optional` applies to an editor", "add `edit`, or leave it out");
}

Subscription::Subscription(std::string stream, SubscriberOptions options, const std::string& directory,
                           StageContext& context, Planner planner)
    : stream_(std::move(stream)),
      options_(std::move(options)),
      directories_(searchPath(directory)),
      planner_(std::move(planner)),
      reconnection_(quote(stream_), options_.reconnect, context) {
    checkStreamName(stream_);
    checkOptions(options_);
}

Subscription::~Subscription() {
    if (session_)
        session_->leave(/*clean=*/!willReturn_ && std::uncaught_exceptions() == 0 &&
                        !std::current_exception());
}

void Subscription::connect() {
    reconnection_.checkFailure();
    if (session_ || ended() || monotonicNs() < reconnection_.retryAtNs())
        return;
    const bool editor = options_.edit.has_value();
    for (const std::string& directory : directories_) {
        Connection connection = connectTo(directory, stream_, editor);
        if (connection.socket) {
            session_ = std::make_shared<Session>(std::move(connection.socket), options_, signals_);
            waitingMark_.clear();
            droppedBefore_ = dropped_;
            if (!planner_)
                session_->claim(options_.hold, options_.dmaBuf);
            if (loop_)
                loop_->poller.add(session_->fd(), 0, EPOLLIN | EPOLLET);
            return;
        }
        // Its backlog is full.
        if (connection.error == EAGAIN)
            return reconnection_.retrySoon();
        // A fallback directory that is closed to us need not have the stream at all.
        const std::string path = socketPath(directory, stream_, editor);
        if (connection.absent() || (&directory != &directories_.front() && access(path.c_str(), F_OK) != 0))
            continue;
        const Error error = systemError(
            ErrorCode::Failed, "cannot connect to " + quote(path), connection.error,
            connection.error == EACCES ? fmt::format("have its publisher set `{}` to a group of yours",
                                                     editor ? "edit-group" : "group")
                                       : "");
        return disconnect({Session::Ending::Why::Refused, error.cause(), error.remedy()});
    }

    if (options_.reconnect)
        waitingMark_.place(directories_, stream_);
    reconnection_.disconnected(
        lending::Disconnect::Absent,
        Error(ErrorCode::Failed,
              fmt::format("nobody publishes {} in {}", quote(stream_), fmt::join(directories_, " or ")),
              "start its publisher first, or drop reconnect=false to wait for it"),
        lossless());
}

bool Subscription::lossless() const {
    return !options_.edit && lending::isLossless(options_.policy, live_);
}

void Subscription::follow() {
    live_ = snapshot_.live;
    // A stream that ends as we connect admits nobody, but still says what we missed.
    if ((snapshot_.admitted || snapshot_.missedBefore > 0) && !std::exchange(admitted_, true))
        reconnection_.admitted(snapshot_.missedBefore);
    if (admitted_)
        reconnection_.lenderCounted(snapshot_.missed);
    if (snapshot_.format && snapshot_.format != planned_) {
        if (planner_) {
            const Request request = planner_(*snapshot_.format);
            const bool hasSmaller = request.smallerHold > 0 && request.smallerHold < request.hold;
            canAskForLess_ = hasSmaller && !asksForLess_;
            session_->claim(hasSmaller && asksForLess_ ? request.smallerHold : request.hold, request.dmaBuf);
        }
        planned_ = snapshot_.format;
        const std::lock_guard lock(mutex_);
        format_ = snapshot_.format;
    }
    if (snapshot_.ending) {
        const Session::Ending ending = *snapshot_.ending;
        if (loop_)
            loop_->poller.remove(session_->fd());
        std::exchange(session_, {})->leave(/*clean=*/ending.why == Session::Ending::Why::Ended);
        snapshot_ = {.live = snapshot_.live};
        planned_.reset();
        const bool wasAdmitted = std::exchange(admitted_, false);
        if (ending.why == Session::Ending::Why::Refused && !wasAdmitted &&
            std::exchange(canAskForLess_, false)) {
            asksForLess_ = true;
            return reconnection_.retrySoon();
        }
        disconnect(ending);
    }
}

void Subscription::disconnect(const Session::Ending& ending) {
    using enum Session::Ending::Why;
    using lending::Disconnect;
    waitingMark_.clear();
    const auto reason = [&](std::string_view what) {
        return Error(ErrorCode::Failed, fmt::format("{} {}: {}", what, quote(stream_), ending.cause),
                     ending.remedy);
    };
    switch (ending.why) {
        case Ended:
            return reconnection_.streamEnded(
                ending.cause.empty() ? std::nullopt : std::optional(reason("evicted before the end of")),
                lossless());
        case Evicted:
            return reconnection_.disconnected(Disconnect::Evicted, reason("evicted from"), lossless());
        case Refused:
            return reconnection_.disconnected(Disconnect::Refused, reason("refused by"), lossless());
        case Fault:
            return reconnection_.disconnected(Disconnect::Fault, reason("cannot follow"), lossless());
        case Lost:
            // Its next publisher may start before we look for it.
            if (options_.reconnect)
                waitingMark_.place(directories_, stream_);
            return reconnection_.disconnected(
                Disconnect::Lost,
                Error(ErrorCode::Failed, fmt::format("the publisher of {} has gone", quote(stream_))),
                lossless());
    }
}

void Subscription::wait(const std::stop_token& stop, int64_t deadlineNs) {
    const auto timeUntil = [](int64_t timeNs) {
        return std::chrono::nanoseconds(std::max<int64_t>(timeNs - monotonicNs(), 0));
    };
    if (session_ && snapshot_.admitted) {
        readSocket_ = !session_->sleep(stop, timeUntil(deadlineNs));
        return;
    }
    signals_->wakeUp.lower();
    const std::stop_callback onStop(stop, [this] { signals_->wakeUp.raise(); });
    std::array<pollfd, 2> fds{
        {{signals_->wakeUp.fd(), POLLIN, 0}, {session_ ? session_->fd() : -1, POLLIN, 0}}};
    const timespec timeout =
        toTimespec(timeUntil(session_ ? deadlineNs : std::min(deadlineNs, reconnection_.retryAtNs())));
    ppoll(fds.data(), fds.size(), &timeout, nullptr);
}

bool Subscription::join(const std::stop_token& stop) {
    for (;; wait(stop, INT64_MAX)) {
        connect();
        if (session_) {
            session_->look(snapshot_);
            follow();
        }
        if (snapshot_.admitted || ended() || stop.stop_requested())
            break;
    }
    armLoop();
    return snapshot_.admitted;
}

Frame Subscription::next(const std::stop_token& stop, int64_t deadlineNs) {
    Frame frame;
    for (;; wait(stop, deadlineNs)) {
        connect();
        if (session_) {
            frame = session_->take(std::exchange(readSocket_, false), snapshot_);
            // The ending can wait for the next call, or its error would cost this frame.
            if (frame)
                snapshot_.ending.reset();
            follow();
        }
        if (frame)
            reconnection_.received(frame, lossless());
        if (frame || ended() || stop.stop_requested() || monotonicNs() >= deadlineNs)
            break;
    }
    armLoop();
    return frame;
}

Frame Subscription::tryNext() {
    if (loop_) {
        signals_->wakeUp.lower();
        std::array<epoll_event, 4> events{};
        loop_->poller.wait(events, 0);
    }
    readSocket_ = true;
    return next({}, 0);
}

void Subscription::reportDropped(uint64_t frames) {
    if (frames <= dropped_)
        return;
    dropped_ = frames;
    if (session_)
        session_->reportDropped(dropped_ - droppedBefore_);
}

int Subscription::fd() {
    if (!loop_) {
        Loop loop{.timer = Fd(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC))};
        loop.poller.add(loop.timer.get(), 0, EPOLLIN | EPOLLET);
        loop.poller.add(signals_->wakeUp.fd());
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
    if (ended())
        return signals_->wakeUp.raise();
    const itimerspec retry{
        .it_value = toTimespec(std::chrono::nanoseconds(std::max<int64_t>(reconnection_.retryAtNs(), 1)))};
    timerfd_settime(loop_->timer.get(), TFD_TIMER_ABSTIME, &retry, nullptr);
}

std::optional<VideoFormat> Subscription::format() const {
    const std::lock_guard lock(mutex_);
    return format_;
}

}  // namespace framelane::share
