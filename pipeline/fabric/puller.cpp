// SPDX-License-Identifier: MIT
#include "fabric/puller.h"

#include <fmt/core.h>

#include "fabric/domain.h"
#include "fabric/local_key.h"
#include "fabric/socket.h"
#include "lending/policy.h"

namespace framelane::fabric {

using lending::Disconnect;

Puller::Puller(PullerOptions options, StageContext& context, Session::PoolProvider poolFor)
    : options_(std::move(options)),
      context_(context),
      poolFor_(std::move(poolFor)),
      reconnection_(options_.from.str(), options_.reconnect, context) {
    prepareTls();
    if (options_.link.keyFile)
        key_ = Key::load(*options_.link.keyFile, &context);
    if (options_.link.encrypt != false)
        return;
    library();
    if (options_.link.providers == kVerbs && !findRdma())
        throw noRdma();
}

ExecutionInfo Puller::executionInfo() const {
    // A source has no link of its own in the report, whose route would say this.
    const std::string path = provider_ == kEncrypted ? "tcp, encrypted"
                             : provider_             ? providerNames(*provider_)
                                                     : "";
    return {.path = path, .registered = stats_.report()};
}

void Puller::leave() {
    const std::lock_guard lock(mutex_);
    session_.reset();
}

void Puller::sendKeepAlive() {
    // While next() has the lock, it is waiting for the server, so the server is not waiting for us.
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && session_)
        session_->sendKeepAlive();
}

bool Puller::lossless() const {
    return recording_ == 0 && lending::isLossless(options_.policy, live_);
}

Frame Puller::next() {
    const std::lock_guard lock(mutex_);
    reconnection_.checkFailure();
    while (!reconnection_.ended() && !context_.cancel().requested()) {
        if (!session_)
            connect();
        else if (Frame frame = step())
            return frame;
    }
    return {};
}

Frame Puller::step() {
    Frame frame;
    try {
        frame = session_->step();
    } catch (const RegistrationFailure& failure) {
        if (!fallBackToTcp(failure.cause()))
            throw;
        session_.reset();
        return {};
    }
    update();
    if (frame && recording_ != 0)
        ++received_;
    else if (frame)
        reconnection_.received(frame, lossless());
    else if (const std::optional<Session::Outcome> outcome = session_->outcome())
        disconnect(*outcome);
    else
        session_->wait(context_.cancel());
    return frame;
}

uint32_t Puller::acceptedProviders(const SocketAddress& local, const SocketAddress& server) const {
    const LinkOptions& link = options_.link;
    if (link.encrypt.value_or(!server.isLoopback()))
        return kEncrypted;
    const bool tcp = link.providers == kOneSided && (verbsFailed_ || !findRdma(local));
    return (tcp ? uint32_t{kTcp} : link.providers) | (link.encrypt ? 0U : uint32_t{kEncrypted});
}

void Puller::connect() {
    if (!context_.cancel().sleepUntil(reconnection_.retryAtNs()))
        return;
    std::vector<SocketAddress> addresses;
    try {
        addresses = options_.from.resolve();
    } catch (const Error& error) {
        return reconnection_.disconnected(Disconnect::Fault, error, lossless());
    }
    for (const SocketAddress& address : addresses) {
        Fd socket;
        try {
            socket = connectTo(address, options_.link.timeout, context_.cancel());
        } catch (const Error& error) {
            if (&address == &addresses.back())
                return reconnection_.disconnected(Disconnect::Absent, error, lossless());
            continue;
        }
        if (!socket)
            return;
        const Join join{.latest = options_.policy == Policy::Latest,
                        .hold = uint32_t(options_.hold),
                        .providers = acceptedProviders(SocketAddress::localOf(socket.get()), address),
                        .start = options_.start,
                        .received = received_};
        const auto findKey = [this](const Token& name) {
            return key_ ? *key_ : findLocalKey(name, options_.keyDirectories);
        };
        session_.emplace(std::move(socket), address,
                         Session::Config{.findKey = findKey,
                                         .join = join,
                                         .timeout = options_.link.timeout,
                                         .poolFor = poolFor_,
                                         .resumedRecording = received_ > 0 ? recording_ : 0},
                         stats_);
        reported_ = {};
        return;
    }
}

void Puller::update() {
    const Session::Status& status = session_->status();
    if (status.admitted && !reported_.admitted) {
        if (status.provider == kEncrypted && options_.link.providers == kVerbs && provider_ != kEncrypted)
            context_.notify(EventKind::Warning, kVerbsUnusedWarning);
        provider_ = status.provider;
        recording_ = received_ > 0 ? recording_ : status.recording;
        reconnection_.admitted(status.missedBefore);
    }
    if (status.admitted)
        live_ = status.live;
    // A recording's frames are asked for again.
    if (recording_ == 0)
        reconnection_.lenderCounted(status.lost);
    if (status.ioBytes > reported_.ioBytes)
        context_.countIo(status.ioBytes - reported_.ioBytes);
    reported_ = status;
}

bool Puller::fallBackToTcp(const std::string& why) {
    if (options_.link.providers != kOneSided || std::exchange(verbsFailed_, true))
        return false;
    context_.notify(EventKind::Warning,
                    fmt::format("cannot use verbs with {}, so trying tcp: {}", options_.from.str(), why));
    return true;
}

void Puller::disconnect(const Session::Outcome& outcome) {
    session_.reset();
    std::optional<Error> reason;
    if (outcome.reason) {
        const std::string_view verb = outcome.why == Disconnect::Refused   ? "refused by"
                                      : outcome.why == Disconnect::Evicted ? "evicted by"
                                      : outcome.why == Disconnect::Fatal   ? "cannot resume from"
                                                                           : "lost";
        reason.emplace(outcome.reason->code(),
                       fmt::format("{} {}: {}", verb, options_.from.str(), outcome.reason->cause()),
                       outcome.reason->remedy());
    }
    if (outcome.streamEnded)
        return reconnection_.streamEnded(reason, lossless());
    if (reported_.provider == kVerbs && !reconnection_.everAdmitted() &&
        fallBackToTcp(outcome.reason->cause()))
        return;
    // The server is still there, and goes on without us.
    const bool leavesHole = outcome.why == Disconnect::Fault && reported_.admitted && lossless();
    reconnection_.disconnected(leavesHole ? Disconnect::Fatal : outcome.why, *reason, lossless());
}

}  // namespace framelane::fabric
