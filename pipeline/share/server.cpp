// SPDX-License-Identifier: MIT
#include "share/server.h"

#include <fmt/core.h>
#include <framelane/arrival.h>
#include <unistd.h>

#include "base/text.h"
#include "lending/closing.h"
#include "lending/exposure.h"

namespace framelane::share {
namespace {

constexpr std::chrono::hours kLongestWait{24};
/// How long a stream that ends without a frame waits for those who were waiting for it to connect.
constexpr std::chrono::seconds kEmptyStreamGrace{1};

PublisherOptions checked(const std::string& stream, PublisherOptions options) {
    checkStreamName(stream);
    checkOptions(options);
    return options;
}

lending::StartOptions startOptions(const std::string& stream, const PublisherOptions& options) {
    return {.wait = options.wait > 0 ? std::optional(options.wait) : std::nullopt,
            .onlySink = options.waitForReader,
            .timeout = options.timeout,
            .notice = fmt::format("waiting for a reader of {}, which is not live; wait=0 starts without one",
                                  quote(stream))};
}

/// When the frame's latency starts. A pulled frame's timestamp is by another host's clock.
int64_t birthNs(const Frame& frame) {
    const Metadata& metadata = frame.metadata();
    const int64_t stampNs = metadata.clock == Clock::Monotonic ? metadata.timestampNs : monotonicNs();
    return std::max<int64_t>(arrivalNs(frame).value_or(stampNs), 0);
}

}  // namespace

void checkOptions(const PublisherOptions& options) {
    const auto require = [](bool holds, const std::string& rule) {
        if (!holds)
            throw Error(ErrorCode::BadInput, rule);
    };
    require(options.editors.size() <= kMaxRequiredEditors,
            fmt::format("`editors` takes up to {} positions", kMaxRequiredEditors));
    require(options.wait >= 0 && size_t(options.wait) <= kMaxSubscribers,
            fmt::format("`wait` must be from 0 to {}", kMaxSubscribers));
    require(options.hold.value_or(1) >= 1, "`hold` must be 1 or more");
    for (const std::chrono::milliseconds time : {options.timeout, options.deadline.value_or(options.timeout)})
        require(time.count() > 0 && time <= kLongestWait,
                "`deadline` and `timeout` must be from 1 ms to a day");
}

Server::Server(const std::string& stream, const PublisherOptions& options, const ShareOptions& place,
               StageContext& context, RunState& run)
    : state_(stream, checked(stream, options), context, run),
      startGate_(startOptions(stream, options), context, run),
      connections_(state_, clients_, editors_, readers_, place) {}

Route Server::routeFor(const StreamConfig& config, const PublisherOptions& options) {
    const std::string_view reason = CopyPolicy::whyCopy(config, options);
    return reason.empty() ? Route{"reference"} : Route::copy(std::string(reason));
}

void Server::expect(const StreamConfig& config) {
    const bool copied = !CopyPolicy::whyCopy(config, state_.options).empty();
    const bool exposed = copied && !lending::whyExposed(config).empty();
    StreamLock lock(state_);
    if (copied)
        useCopyPool(lock, config.format, config.layout, config.supply.get(), exposed);
    else
        keeper_.useSupply(config.supply);
    copyPolicy_.expect(*config.buffers.front());
    announceFormat(config.format);
}

void Server::announceFormat(const VideoFormat& format) {
    if (state_.format == format)
        return;
    state_.format = format;
    // Those who are admitted see it in each frame.
    for (const std::unique_ptr<Client>& client : state_.clients)
        if (client->state == Client::State::Applying)
            client->post(FormatChanged{.format = toWire(format)});
}

void Server::useCopyPool(StreamLock& lock, const VideoFormat& format, const Layout& layout,
                         const Supply* original, bool exposed) {
    // Readers that were sent these buffers before could go on reading the whole picture in them.
    if (exposed && state_.delivered > 0 && original && original == generations_.supply().get())
        generations_.requestWithdrawal();
    keeper_.useSupply(lock.unlocked([&] { return supplyOf(copies_.poolFor(format, layout)); }));
}

void Server::checkOpen() const {
    if (state_.closing)
        throw Error(ErrorCode::BadInput, "the stream has been closed", "make a new publisher");
}

bool Server::awaitAudience(const std::stop_token& stop) {
    // A pool that cannot cover every subscriber refuses some, and those must not be counted.
    if (StreamLock lock(state_); !keeper_.awaitPool(lock, stop))
        return false;
    return startGate_.await(stop, [&] {
        const bool waiting = connections_.anyWaiting();
        const StreamLock lock(state_);
        state_.throwIfFailed();
        return lending::Audience{
            .admitted = int(std::ranges::count_if(state_.clients, &Client::admitted)),
            .readers = int(std::ranges::count_if(state_.clients, &Client::isAdmittedReader)),
            .arriving = waiting || std::ranges::any_of(state_.clients, &Client::isNewcomer)};
    });
}

bool Server::start(const Frame& first, const std::stop_token& stop) {
    bool expected = false;
    {
        const StreamLock lock(state_);
        checkOpen();
        expected = state_.format == first.format();
    }
    if (!expected)
        expect(StreamConfig::of(first));
    return awaitAudience(stop);
}

bool Server::publish(Frame&& frame, const std::stop_token& stop, Caller caller) {
    if (!frame.fence().wait(stop) || (!startGate_.isOpen() && !start(frame, stop)))
        return false;
    StreamLock lock(state_);
    checkOpen();
    if (!editors_.active())
        readers_.forewarn();
    announceFormat(frame.format());
    // For buffers that are not a pool's, this reads their padding.
    const auto whyExposed = [&] { return copyPolicy_.whyExposed(frame); };
    const std::string_view exposed = wholePictureBytes(frame) > 0 ? whyExposed() : lock.unlocked(whyExposed);
    Catalog::Entries entries =
        exposed.empty() ? state_.catalog.entriesOf(frame.buffers()) : Catalog::Entries();
    const std::string_view reason = exposed.empty() ? copyPolicy_.whyCopy(frame, entries) : exposed;
    if (!reason.empty())
        useCopyPool(lock, frame.format(), frame.layout(), supplyOf(frame), !exposed.empty());
    else if (keeper_.useSupply(sharedSupplyOf(frame)))
        lock.unlocked([&] { copies_.reset(); });

    // A live pipeline's pool has frames to go on with while it grows. The pool for copies has too few.
    const bool hurried = caller == Caller::Stage && state_.run.live && state_.delivered > 0 && reason.empty();
    if (!hurried && !keeper_.awaitPool(lock, stop))
        return false;
    if (!reason.empty()) {
        Frame copy = lock.unlocked([&] { return copies_.copy(frame, reason, state_.run.live, stop); });
        if (!copy && stop.stop_requested())
            return false;
        state_.pendingRelease.push_back(std::exchange(frame, std::move(copy)));
        if (!frame) {
            state_.countMissed();
            followsDrop_ = true;
            return true;
        }
        entries = state_.catalog.entriesOf(frame.buffers());
    }

    const int64_t bornNs = birthNs(frame);
    Outgoing outgoing{std::move(frame), entries, bornNs, std::exchange(followsDrop_, false)};
    if (editedInPlace(outgoing.frame))
        outgoing.masking = Outgoing::Masking::InPlace;
    editors_.active() ? editors_.push(std::move(outgoing)) : readers_.push(std::move(outgoing));
    const bool done =
        lock.await(stop, [&] { return state_.run.live || framesUnderWay() <= editors_.capacity(); });
    state_.throwIfFailed();
    return done;
}

bool Server::awaitDelivery(const std::stop_token& stop) {
    StreamLock lock(state_);
    return lock.await(stop, [&] { return framesUnderWay() == 0; });
}

void Server::close(bool ended, const std::stop_token& stop) {
    StreamLock lock(state_);
    if (std::exchange(state_.closing, true))
        return;
    editors_.advance();
    ended &= lock.await(stop, [&] { return framesUnderWay() == 0; }) && !state_.failure;

    const auto graceEnd = std::chrono::steady_clock::now() + kEmptyStreamGrace;
    while (ended && !startGate_.isOpen() && !stop.stop_requested() &&
           std::chrono::steady_clock::now() < graceEnd &&
           lock.unlocked([&] { return connections_.anyWaiting(); }))
        lock.awaitFor(stop, std::chrono::milliseconds(10), [] { return false; });
    if (ended)
        editors_.positions().onStreamEnd();
    lock.unlocked([&] { connections_.stopListening(); });

    const uint64_t sent = state_.run.live ? 0 : state_.delivered + state_.dropped;
    for (const std::unique_ptr<Client>& client : state_.clients)
        if (ended && client->state != Client::State::Gone)
            client->postEnd(client->isEditor() ? 0 : sent);
    awaitReturns(lock, stop);
    state_.throwIfFailed();
}

/// Memory that is not a pool's may be filled again once we let it go, so its readers get time to finish.
void Server::awaitReturns(StreamLock& lock, const std::stop_token& stop) {
    const auto count = [&] {
        lending::Outstanding outstanding;
        for (const std::unique_ptr<Client>& client : state_.clients) {
            const auto frames = int(std::ranges::count_if(client->loans().all(), [](const Loans::Loan& loan) {
                return loan.frame && !canRetire(loan.frame);
            }));
            outstanding.all += frames;
            if (frames > 0 && !client->evicted && !client->isEditor() &&
                client->isLossless(state_.run.live)) {
                outstanding.lossless += frames;
                outstanding.keepAliveNs = std::max(outstanding.keepAliveNs, client->busySinceNs());
            }
        }
        return outstanding;
    };
    lending::awaitReturns(state_.options.timeout, count, [&](std::chrono::nanoseconds time) {
        const int before = count().all;
        lock.awaitFor(stop, time, [&] { return count().all < before; });
        return !stop.stop_requested() && !state_.failure;
    });
}

void Server::onEditorRelease(Client& editor, const Release& release) {
    editors_.onRelease(editor, release);
}

void Server::onDeparture(Client& client) {
    if (client.isEditor())
        editors_.onDeparture(client);
    if (client.state == Client::State::Gone)
        keeper_.onHangUp(client);
}

StreamStatus Server::status() {
    const StreamLock lock(state_);
    return onQuery();
}

StreamStatus Server::onQuery() {
    StreamStatus status{.name = state_.name,
                        .directory = connections_.directory(),
                        .pid = getpid(),
                        .format = state_.format,
                        .live = state_.run.live,
                        .dropped = state_.run.dropped,
                        .copiedBytes = state_.run.copiedBytes,
                        .buffers = state_.catalog.size(),
                        .reserved = keeper_.reserved(),
                        .generations = generations_.count(),
                        .refusals = clients_.refusals(),
                        .evictions = clients_.evictions(),
                        .absentEditors = editors_.positions().absent()};
    readers_.describe(status);
    for (const std::unique_ptr<Client>& client : state_.clients)
        if (client->isSubscriber())
            status.subscribers.push_back(client->status(status.live));
    return status;
}

}  // namespace framelane::share
