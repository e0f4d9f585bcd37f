// SPDX-License-Identifier: MIT
// A frame's way through a publisher, to its readers.
#include "share/server.h"

#include <fmt/core.h>
#include <framelane/arrival.h>
#include <unistd.h>

#include "frame/layout.h"
#include "frame/lease.h"

namespace framelane::share {
namespace {

constexpr std::string_view kCopyWithoutFd =
    "their memory is neither a dma-buf nor a memfd that can be sealed; make them in a pool, and do not map a "
    "file";
constexpr std::string_view kCopyWithoutMemfd =
    "they lie in dma-bufs, which dma-buf=false keeps from readers; use memory=import, or allow dma-bufs";
constexpr std::string_view kCopyForEditors =
    "editors must write them, and they are shared or read-only; publish them from a pool, on a branch of "
    "their own";

/// How long the first frame waits for subscribers that learn the format from it.
constexpr std::chrono::milliseconds kOpeningGrace{250};
/// How long an ending stream waits for frames that it otherwise never waits for.
constexpr std::chrono::seconds kPartingGrace{1};
constexpr std::chrono::hours kLongestWait{24};

std::string_view whyUnshareable(const Catalog::Entry& entry, bool dmaBufAllowed) {
    if (entry.readerFaces(false, dmaBufAllowed) != 0)
        return {};
    return entry.buffer.dmaBuf() >= 0 ? kCopyWithoutMemfd : kCopyWithoutFd;
}

std::string_view whyCopyFeed(const StreamConfig& config, const PublisherOptions& options) {
    Catalog catalog;
    const std::string_view reason =
        whyUnshareable(Catalog::Entry(catalog, *config.buffers.front()), options.dmaBuf);
    return reason.empty() && !options.editors.empty() && !config.sharedBecause.empty() ? kCopyForEditors
                                                                                       : reason;
}

bool canForfeit(const Frame& frame) {
    Supply* supply = supplyOf(frame);
    return supply && supply->retirer().retirementSupport() != BufferRetirer::Support::BestEffort;
}

}  // namespace

BufferRequirements publishingNeeds() {
    constexpr size_t kPitch = 256;
    return {.pitchAlignment = kPitch, .spareBytes = pageSize(), .published = true};
}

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

void Server::Guard::flush() noexcept {
    Server& server = server_;
    while (!server.spent_.empty()) {
        Frame frame = std::move(server.spent_.back());
        server.spent_.pop_back();
        unlocked([&] { frame = {}; });
    }
    for (std::string& warning : std::exchange(server.warnings_, {})) {
        try {
            unlocked([&] { server.context_.notify(EventKind::Warning, std::move(warning)); });
        } catch (const std::exception& error) {
            server.fail(error);
        }
    }
}

Server::Server(const std::string& stream, PublisherOptions options, const ShareOptions& place,
               StageContext& context, RunState& run)
    : stream_(stream),
      options_(std::move(options)),
      context_(context),
      run_(run),
      copier_(makeCopier()),
      admission_(options_.hold) {
    checkStreamName(stream);
    checkOptions(options_);
    directory_ = listener_.emplace(stream, place).directory();
}

Server::~Server() {
    listener_.reset();
    for (const Spent* frames : {&abandoned_, &resting_})
        for (const Frame& frame : *frames)
            supplyOf(frame)->retirer().retire(frame);
    for (const std::unique_ptr<Client>& client : clients_) {
        const auto mayBeFilled = [](const Loans::Loan& loan) {
            return loan.frame && !canForfeit(loan.frame);
        };
        if (std::ranges::any_of(client->loans().all(), mayBeFilled))
            client->revokeOffers(spent_);
        // What a subscriber has is never filled again, if its supply can see to that.
        for (const Loans::Loan& loan : client->loans().all())
            if (loan.frame && supplyOf(loan.frame))
                supplyOf(loan.frame)->retirer().retire(loan.frame);
        if (client->socket)
            client->stopSending();
    }
}

Copier Server::makeCopier() const {
    return {publishingNeeds(), options_.dmaBuf ? Allocator::Default : Allocator::Memfd};
}

Route Server::routeFor(const StreamConfig& config, const PublisherOptions& options) {
    const std::string_view reason = whyCopyFeed(config, options);
    return reason.empty() ? Route{"reference"} : Route::copy(std::string(reason));
}

void Server::expect(const StreamConfig& config) {
    std::shared_ptr<Supply> supply = config.supply;
    if (!whyCopyFeed(config, options_).empty())
        supply = supplyOf(copier_.poolFor(config.format, config.layout));
    const Guard guard(*this);
    tell(config.format);
    useSupply(std::move(supply));
}

void Server::tell(const VideoFormat& format) {
    format_ = format;
    // The admitted see it in each frame.
    for (const std::unique_ptr<Client>& client : clients_)
        if (client->state == Client::State::Applying)
            client->post(FormatNews{.format = toWire(format)});
}

void Server::useSupply(std::shared_ptr<Supply> supply) {
    if (supply_ == supply)
        return;
    supply_ = std::move(supply);
    std::ranges::move(std::exchange(resting_, {}), std::back_inserter(spent_));
    uncovered_ = true;
    askSteward(reconcileWanted_);
}

bool Server::awaitAudience(const std::stop_token& stop) {
    Guard guard(*this);
    return awaitAudience(guard, stop);
}

bool Server::awaitAudience(Guard& guard, const std::stop_token& stop) {
    begun_ = begun_ || guard.await(changed_, stop, [&] {
        return failure_ || run_.stop.requested() ||
               (!uncovered_ && std::ranges::count_if(clients_, &Client::admitted) >= options_.wait);
    });
    return begun_;
}

/// A new pool is grown before its first frame goes out. A stream that can wait also loses no frames to a
/// generation that is being replaced.
bool Server::awaitPool(Guard& guard, const std::stop_token& stop) {
    const auto ready = [&] { return failure_ || !(uncovered_ || (renewalWanted_ && !run_.live)); };
    return ready() || guard.await(changed_, stop, ready);
}

bool Server::publish(Frame&& frame, const std::stop_token& stop, Caller caller) {
    if (!frame.fence().wait(stop))
        return false;
    // Only this thread sets it before the first frame.
    if (!begun_ && !format_)
        expect(StreamConfig::of(frame));

    Guard guard(*this);
    if (closing_)
        throw Error(ErrorCode::BadInput, "the stream has been closed", "make a new publisher");
    // An idle CPU takes longer to wake than all that follows, so the two overlap. The offers to any further
    // readers come after the first's wake anyway.
    if (line_.empty() && !clients_.empty() && clients_.front()->admitted() && !hasEditors())
        clients_.front()->forewarn();
    if (format_ != frame.format())
        tell(frame.format());
    if (!begun_) {
        // Those who came before the format was known have had no chance to be admitted.
        const auto applying = [](const auto& client) { return client->state == Client::State::Applying; };
        changed_.wait_for(mutex_, stop, kOpeningGrace,
                          [&] { return std::ranges::none_of(clients_, applying); });
    }
    if (!awaitAudience(guard, stop))
        return false;

    Catalog::Entries entries = catalog_.entriesOf(frame.buffers());
    if (const std::string_view reason = whyCopy(frame, entries); !reason.empty()) {
        Frame copied = copy(guard, frame, reason, stop);
        if (!copied && stop.stop_requested())
            return false;
        spent_.push_back(std::exchange(frame, std::move(copied)));
        if (!frame)
            return true;
        entries = catalog_.entriesOf(frame.buffers());
    } else if (!supply_ || supply_->get() != supplyOf(frame)) {
        useSupply(sharedSupplyOf(frame));
        guard.unlocked([&] { copier_.reset(); });
    }
    // A pipeline's pool has frames to go on with while it grows, and a wait would overflow its queue.
    const bool hurried = caller == Caller::Stage && run_.live && frames_ > 0;
    if (!hurried && !awaitPool(guard, stop))
        return false;

    enter(std::move(frame), entries);
    const auto hasRoom = [&] { return failure_ || run_.live || line_.size() <= lineCapacity(); };
    const bool done = hasRoom() || guard.await(changed_, stop, hasRoom);
    if (failure_)
        throw Error(*failure_);
    return done;
}

std::string_view Server::whyCopy(const Frame& frame, const Catalog::Entries& entries) {
    for (const Catalog::Entry* entry : entries)
        if (const std::string_view reason = whyUnshareable(*entry, options_.dmaBuf); !reason.empty())
            return reason;
    if (!hasEditors()) {
        copyingForEditors_ = false;
        return {};
    }

    Supply* supply = supplyOf(frame);
    const bool closedToSome = std::ranges::any_of(clients_, [&](const std::unique_ptr<Client>& client) {
        return client->admitted() && client->isEditor() && !client->canEdit(entries);
    });
    // It lasts, or a race with another branch would decide it anew for each frame.
    copyingForEditors_ |= !frame.exclusive() || (closedToSome && !(supply && supply->replacer()));
    if (copyingForEditors_ && options_.editors.empty() && run_.options().copies == Copies::Forbid) {
        // An editor that nobody asked for must not be able to end the stream.
        for (const std::unique_ptr<Client>& client : clients_)
            if (client->admitted() && client->isEditor())
                refuse(*client,
                       Error(ErrorCode::Failed, "its frames would need a copy, which its publisher forbids",
                             std::string(kCopyForEditors)));
        copyingForEditors_ = false;
    }
    return copyingForEditors_ ? kCopyForEditors : std::string_view();
}

Frame Server::copy(Guard& guard, const Frame& frame, std::string_view reason, const std::stop_token& stop) {
    Pool* pool = nullptr;
    guard.unlocked([&] { pool = &copier_.poolFor(frame.format(), frame.layout()); });
    useSupply(supplyOf(*pool));
    Frame copy;
    if (!awaitPool(guard, stop))
        return copy;
    guard.unlocked([&] {
        copy = run_.live ? pool->tryAcquire() : pool->acquire(stop);
        if (!copy)
            return context_.countDropped(1);
        context_.countCopy(Side::Input, payloadBytes(frame.format(), frame.layout()), reason);
        copyPixels(frame, copy);
        inheritDescription(frame, copy);
    });
    return copy;
}

void Server::enter(Frame frame, const Catalog::Entries& entries) {
    bool usable = true;
    for (const Catalog::Entry* entry : entries) {
        if (isTainted(*entry)) {
            usable = false;
            renewWithout(*entry);
        }
    }
    const auto congested = [&] { return run_.live && !line_.empty() && line_.size() >= lineCapacity(); };
    if (congested()) {
        // Their answers may be here, with nobody yet woken to read them.
        for (const std::unique_ptr<Client>& client : clients_)
            if (client->isEditor())
                drain(*client);
        advance();
    }
    if (!usable || congested())
        return drop(frame);

    const Metadata& metadata = frame.metadata();
    // A pulled frame's timestamp is by another host's clock.
    const int64_t stampNs = metadata.clock == Clock::Monotonic ? metadata.timestampNs : monotonicNs();
    const int64_t bornNs = std::max<int64_t>(arrivalNs(frame).value_or(stampNs), 0);
    const bool editable = frame.exclusive();
    line_.push_back({.frame = std::move(frame), .entries = entries, .editable = editable, .bornNs = bornNs});
    advance();
}

void Server::advance() {
    int64_t barrier = Passage::kEdited;
    for (Passage& passage : line_) {
        route(passage, barrier);
        if (!passage.lost)
            barrier = std::min(barrier, passage.nextPosition);
    }
    while (!line_.empty() && line_.front().editor == 0) {
        Passage& first = line_.front();
        if (!first.lost && first.nextPosition != Passage::kEdited)
            break;
        if (!first.lost && laggard()) {
            blockedSinceNs_ = blockedSinceNs_.value_or(monotonicNs());
            break;
        }
        blockedSinceNs_.reset();
        if (!first.lost && deliver(first))
            spent_.push_back(std::move(first.frame));
        else
            drop(first.frame);
        line_.erase(line_.begin());
    }
    changed_.notify_all();
}

Client* Server::laggard() {
    if (run_.live)
        return nullptr;
    for (const std::unique_ptr<Client>& client : clients_)
        if (client->admitted() && client->role == Role::Queue && client->full())
            return client.get();
    return nullptr;
}

bool Server::deliver(const Passage& passage) {
    const auto isReader = [](const std::unique_ptr<Client>& client) {
        return client->admitted() && !client->isEditor();
    };
    // With nobody to read it, it stays open to editors that are yet to come.
    if (std::ranges::any_of(clients_, isReader)) {
        for (Catalog::Entry* entry : passage.entries) {
            if (!entry->seal()) {
                renewWithout(*entry);
                return false;
            }
        }
    }
    for (const std::unique_ptr<Client>& client : clients_)
        if (isReader(client))
            offerTo(*client, passage);

    countMiss(true);
    const int64_t nowNs = monotonicNs();
    ++frames_;
    memory_ = memoryName(*passage.frame.buffers().front());
    deliveries_.add(nowNs);
    latencies_.add(nowNs - passage.bornNs);
    return true;
}

void Server::offerTo(Client& reader, const Passage& passage) {
    if (reader.role == Role::Latest)
        reader.revokeOffers(spent_);
    if (reader.full())
        drain(reader);
    if (reader.admitted() && reader.role == Role::Latest && reader.full())
        evict(reader, violation("more frames than its hold"));
    if (reader.admitted() &&
        (reader.full() || !reader.offer(passage.frame, passage.entries, options_.dmaBuf, run_.live)))
        ++reader.missed;
}

void Server::drop(Frame& frame) {
    spent_.push_back(std::move(frame));
    context_.countDropped(1);
    countMiss(false);
}

void Server::countMiss(bool evictedOnly) {
    for (const std::unique_ptr<Client>& client : clients_)
        if (!client->isEditor() && (client->evicted || (client->admitted() && !evictedOnly)))
            ++client->missed;
}

bool Server::awaitDelivery(const std::stop_token& stop) {
    Guard guard(*this);
    return guard.await(changed_, stop, [&] { return line_.empty() || failure_; });
}

void Server::close(bool ended, const std::stop_token& stop) {
    Guard guard(*this);
    if (std::exchange(closing_, true))
        return;
    advance();
    ended &= guard.await(changed_, stop, [&] { return line_.empty() || failure_; }) && !failure_;

    // Those who have knocked are told too, or they would wait for a stream that is over.
    for (size_t count = 0; count < kMaxSubscribers && (accept(false) || accept(true));)
        ++count;
    watchListeners(false);
    listener_.reset();
    for (const std::unique_ptr<Client>& client : clients_)
        if (ended && client->state != Client::State::Gone)
            client->post(End{.missed = client->missed});
    awaitReturns(guard, stop);
    if (failure_)
        throw Error(*failure_);
}

/// Memory that is not a pool's may be filled again once we let it go, so its readers get time to finish.
void Server::awaitReturns(Guard& guard, const std::stop_token& stop) {
    const auto countOut = [&](bool patiently) {
        int out = 0;
        for (const std::unique_ptr<Client>& client : clients_)
            if (!patiently || (!client->evicted && client->role == Role::Queue && !run_.live))
                for (const Loans::Loan& loan : client->loans().all())
                    out += loan.frame && !canForfeit(loan.frame);
        return out;
    };
    for (const bool patiently : {true, false}) {
        const auto patience = patiently
                                  ? options_.timeout
                                  : std::min<std::chrono::milliseconds>(options_.timeout, kPartingGrace);
        for (int out = countOut(patiently); out > 0; out = countOut(patiently)) {
            guard.flush();
            if (!changed_.wait_for(mutex_, stop, patience, [&] { return countOut(patiently) < out; }))
                break;
        }
    }
}

void Server::fail(const std::exception& error) {
    if (!failure_)
        failure_.emplace(ErrorCode::Failed, error.what());
    changed_.notify_all();
}

StreamStatus Server::status() {
    const Guard guard(*this);
    return statusLocked();
}

StreamStatus Server::statusLocked() {
    constexpr int64_t kRateWindowNs = 2'000'000'000;
    StreamStatus status{.name = stream_,
                        .directory = directory_,
                        .pid = getpid(),
                        .format = format_,
                        .memory = std::string(memory_),
                        .live = run_.live,
                        .frames = frames_,
                        .framesPerSecond = deliveries_.rate(monotonicNs() - kRateWindowNs),
                        .dropped = run_.dropped,
                        .copiedBytes = run_.copiedBytes,
                        .latency = latencies_.latency(),
                        .buffers = catalog_.size(),
                        .reserved = totalCost(),
                        .generations = generations_,
                        .refusals = refusals_,
                        .evictions = evictions_};
    for (const int position : options_.editors)
        if (!editorAt(position))
            status.absentEditors.push_back(position);
    for (const std::unique_ptr<Client>& client : clients_)
        if (client->admitted() || client->state == Client::State::Dismissed)
            status.subscribers.push_back(client->status());
    return status;
}

}  // namespace framelane::share
