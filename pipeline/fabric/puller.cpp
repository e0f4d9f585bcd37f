// SPDX-License-Identifier: MIT
#include "fabric/puller.h"

#include <fmt/core.h>

#include "fabric/socket.h"

namespace framelane::fabric {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{100};
/// After a refusal or a fault, which will not pass so soon.
constexpr std::chrono::milliseconds kBackOff{1000};

}  // namespace

Puller::Puller(PullerOptions options, StageContext& context, Session::PoolProvider landing)
    : options_(std::move(options)),
      context_(context),
      landing_(std::move(landing)),
      key_(options_.keyFile ? Key::load(*options_.keyFile) : Key()) {
    library();
    if (options_.providers == kVerbs && !findRdma())
        throw noRdma();
}

ExecutionInfo Puller::executionInfo() const {
    return {.path = provider_ ? providerNames(*provider_) : "", .registered = stats_.report()};
}

void Puller::leave() {
    const std::lock_guard lock(mutex_);
    session_.reset();
}

void Puller::sendKeepAlive() {
    // While next() has the lock, nothing holds it up.
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && session_)
        session_->sayBusy();
}

Frame Puller::next() {
    const std::lock_guard lock(mutex_);
    while (!ended_ && !context_.cancel().requested()) {
        if (!session_) {
            connect();
            continue;
        }
        Frame frame = session_->step();
        follow();
        if (frame) {
            countGap(frame.metadata().sequence);
            received_ += seen_.recording ? 1 : 0;
            return frame;
        }
        if (const std::optional<Session::Disconnect> disconnect = session_->disconnect())
            part(*disconnect);
        else
            session_->wait(context_.cancel());
    }
    return {};
}

void Puller::connect() {
    if (!context_.cancel().sleepUntil(retryNs_))
        return;
    std::vector<Address> addresses;
    try {
        addresses = options_.from.resolve();
    } catch (const Error& error) {
        return retry(error, kBackOff);
    }
    for (const Address& address : addresses) {
        Fd socket;
        try {
            socket = connectTo(address, options_.timeout, context_.cancel());
        } catch (const Error& error) {
            if (&address == &addresses.back())
                return retry(error, kRetryInterval);
            continue;
        }
        if (!socket)
            return;
        const bool tcp =
            options_.providers == kAnyProvider && (tcpAlone_ || !findRdma(Address::localOf(socket.get())));
        const Join join{.latest = options_.policy == Policy::Latest,
                        .hold = uint32_t(options_.hold),
                        .providers = tcp ? kTcp : options_.providers,
                        .start = options_.start,
                        .received = received_};
        session_.emplace(std::move(socket), address, Session::Config{key_, join, options_.timeout, landing_},
                         stats_);
        seen_ = {};
        return;
    }
}

void Puller::follow() {
    const Session::Status& status = session_->status();
    if (status.admitted && !seen_.admitted) {
        everAdmitted_ = true;
        provider_ = status.provider;
        if (!std::exchange(complaint_, {}).empty())
            context_.notify(EventKind::Connected, "connected to " + options_.from.str());
    }
    // A recording's frames are asked for again.
    if (status.lost > seen_.lost && !status.recording)
        countLost(status.lost - seen_.lost);
    if (status.ioBytes > seen_.ioBytes)
        context_.countIo(status.ioBytes - seen_.ioBytes);
    live_ = status.live;
    seen_ = status;
}

void Puller::countLost(uint64_t frames) {
    lostSinceLast_ += frames;
    context_.countDropped(frames);
}

/// Nobody counted the frames that passed while there was no connection, but their numbers show.
void Puller::countGap(uint64_t sequence) {
    if (std::exchange(wasCutOff_, false) && !seen_.recording && lastSequence_ && sequence > *lastSequence_) {
        const uint64_t gap = sequence - *lastSequence_ - 1;
        countLost(gap - std::min(gap, lostSinceLast_));
    }
    lastSequence_ = sequence;
    lostSinceLast_ = 0;
}

void Puller::part(const Session::Disconnect& disconnect) {
    using enum Session::Disconnect::Why;
    session_.reset();
    const std::string name = options_.from.str();
    if (disconnect.why == Ended) {
        ended_ = true;
        if (disconnect.reason)
            context_.notify(EventKind::Warning, fmt::format("cut off from {} before its end: {}", name,
                                                            disconnect.reason->cause()));
        return;
    }
    const Error reason(disconnect.reason->code(),
                       fmt::format("{} {}: {}",
                                   disconnect.why == Refused   ? "refused by"
                                   : disconnect.why == Evicted ? "evicted by"
                                                               : "lost",
                                   name, disconnect.reason->cause()),
                       disconnect.reason->remedy());
    if (seen_.provider == kVerbs && !everAdmitted_ && options_.providers == kAnyProvider) {
        tcpAlone_ = true;
        return context_.notify(EventKind::Warning, fmt::format("verbs does not reach {}, so trying tcp: {}",
                                                               name, disconnect.reason->cause()));
    }
    // A refusal at the start is the user's to mend. Later it may be a server that is still starting.
    if (disconnect.why == Refused && !lastSequence_)
        throw Error(reason);
    wasCutOff_ = true;
    retry(reason, seen_.admitted && disconnect.why != Refused ? kRetryInterval : kBackOff);
}

void Puller::retry(const Error& reason, std::chrono::nanoseconds time) {
    if (!options_.reconnect)
        throw Error(reason);
    retryNs_ = monotonicNs() + time.count();
    if (std::exchange(complaint_, reason.cause()) != reason.cause())
        context_.notify(EventKind::Disconnected,
                        reason.cause() + (everAdmitted_ ? "; reconnecting" : "; waiting for it"));
}

}  // namespace framelane::fabric
