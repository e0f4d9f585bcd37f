// SPDX-License-Identifier: MIT
// Taking frames from a publisher, and giving them back.
#include "share/session.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <exception>

#include "frame/layout.h"
#include "frame/lease.h"
#include "lending/policy.h"

namespace framelane::share {
namespace {

using Why = Session::Ending::Why;

/// A futex does not hear of a publisher's death, so the socket is read this often.
constexpr std::chrono::milliseconds kLongestSleep{200};
/// More than an honest publisher can have queued.
constexpr int kMessagesAtOnce = 1024;
constexpr int kTriesForMail = 16;
constexpr uint64_t kLargestBuffer = 4 * uint64_t{kMaxFrameBytes};
constexpr int64_t kClaimPatienceNs = 10'000'000'000;

Role roleOf(const SubscriberOptions& options) {
    if (options.edit)
        return Role::Editor;
    if (!options.policy)
        return Role::Automatic;
    return options.policy == Policy::Latest ? Role::Latest : Role::Queue;
}

std::shared_ptr<Buffer> mapShared(const NewBuffer& message, Fd file, Fd dmaBuf, Access access) {
    if (message.size == 0 || message.size > kLargestBuffer)
        throw violation("a buffer of an impossible size");
    if (dmaBuf && dmaBufSize(dmaBuf.get()) < message.size)
        throw violation("a dma-buf that is none, or is too small");
    if (!file)
        return adoptDmaBuf(std::move(dmaBuf), access,
                           message.fds & NewBuffer::kOfHugePages ? "hugepages" : "import");

    // Huge pages can only be mapped whole.
    const size_t page = checkMemfd(file.get(), message.size);
    Mapping mapping = Mapping::tryMap(file.get(), 0, roundUp(message.size, page), access);
    if (const int number = errno; !mapping)
        throw systemError(ErrorCode::Failed, "cannot map its buffers", number);
    return makeBuffer({.dmaBuf = std::move(dmaBuf),
                       .file = std::move(file),
                       .mapping = std::move(mapping),
                       .size = size_t(message.size),
                       .writable = access == Access::ReadWrite,
                       .origin = "import"});
}

}  // namespace

Session::Session(Socket socket, const SubscriberOptions& options, std::shared_ptr<SessionSignals> signals)
    : socket_(std::move(socket)),
      role_(roleOf(options)),
      reconnects_(options.reconnect),
      signals_(std::move(signals)) {
    socket_.send(
        Hello{.role = role_,
              .position = options.edit.value_or(0),
              .optional = options.optional,
              .name = Text<32>::of(options.name.empty() ? program_invocation_short_name : options.name)});
}

void Session::claim(int hold, bool dmaBuf) {
    const std::lock_guard lock(mutex_);
    ownHold_ = std::max(ownHold_, hold);
    dmaBuf_ = dmaBuf;
    sendClaim();
}

void Session::sendClaim() {
    const int hold = std::min(ownHold_ + relayedHold_, kMaxSubscriberHold);
    if (hold > claimed_ && !ending_) {
        claimed_ = hold;
        socket_.send(Claim{.hold = uint32_t(hold), .dmaBuf = dmaBuf_});
    }
}

void Session::readSocket() {
    const uint32_t mail = mailbox_ ? mailbox_->shared().mail.load() : 0;
    std::array<uint8_t, sizeof(Notice)> space{};
    try {
        for (int count = 0; !closed_; ++count) {
            if (count == kMessagesAtOnce)
                return;
            Socket::Received received = socket_.receive(space, true);
            if (received.what == Socket::Received::What::Nothing)
                break;
            if (received.what == Socket::Received::What::Message) {
                receive(received);
                continue;
            }
            closed_ = true;
            // What is still offered must not keep us from looking for the next publisher.
            takesOffers_ &=
                role_ != Role::Editor &&
                (holding_ < granted_ || lending::effectivePolicy(policyOf(role_), live()) == Policy::Queue);
            ending_ = ending_.value_or(Ending{Why::Lost});
        }
    } catch (const Error& error) {
        fault(error);
    }
    mailRead_ = mail;
}

void Session::fault(const Error& error) {
    closed_ = true;
    takesOffers_ = false;
    ending_ = {Why::Fault, error.cause(), error.remedy()};
}

void Session::receive(Socket::Received& received) {
    const auto kind = decodeFront<Kind>(received.bytes);
    const std::span<Fd> fds(received.fds.data(), received.fdCount);
    if (kind != Kind::Buffer && fds.size() != (kind == Kind::Grant && !mailbox_ ? 1 : 0))
        throw violation("the wrong number of fds");

    switch (kind) {
        case Kind::Format:
            format_ = fromWire(decode<FormatChanged>(received.bytes).format);
            return;
        case Kind::Grant: {
            const auto [ignored, hold, missedBefore] = decode<Grant>(received.bytes);
            if (hold <= uint32_t(granted_) || hold > uint32_t(claimed_))
                throw violation("a hold that was not asked for");
            if (!mailbox_) {
                mailbox_.emplace(fds.front().get());
                missedBefore_ = missedBefore;
            }
            granted_ = int(hold);
            held_.resize(hold + 1);
            return;
        }
        case Kind::Deny: {
            const auto notice = decode<Notice>(received.bytes);
            denial_ = notice.cause.str();
            if (notice.hold == uint32_t(claimed_))
                claimed_ = granted_;
            return;
        }
        case Kind::Buffer:
            return learn(decode<NewBuffer>(received.bytes), fds);
        case Kind::Retire: {
            const auto retire = decode<Retire>(received.bytes);
            for (size_t index = 0; index < std::min<size_t>(retire.count, retire.ids.size()); ++index)
                buffers_.erase(retire.ids[index]);
            return;
        }
        case Kind::WakeUp:
            return;
        case Kind::Refuse:
        case Kind::Evict: {
            const auto notice = decode<Notice>(received.bytes);
            ending_ = {kind == Kind::Refuse ? Why::Refused : Why::Evicted, notice.cause.str(),
                       notice.remedy.str()};
            takesOffers_ = false;
            // If the stream has ended since, there is nothing to come back to.
            closed_ = kind == Kind::Refuse || !reconnects_;
            return;
        }
        case Kind::End:
            end_ = decode<End>(received.bytes);
            missedBefore_ = std::max(missedBefore_, end_.missedBefore);
            // The cause of an earlier eviction stays.
            ending_ = ending_.value_or(Ending{});
            ending_->why = Why::Ended;
            closed_ = true;
            return;
        default:
            throw violation("a message of an unknown kind");
    }
}

void Session::learn(const NewBuffer& message, std::span<Fd> fds) {
    const bool file = message.fds & NewBuffer::kFile;
    const bool dmaBuf = message.fds & NewBuffer::kDmaBuf;
    if (fds.empty() || fds.size() != size_t(file) + size_t(dmaBuf))
        throw violation("the wrong number of fds");
    if (buffers_.size() == kMaxKnownBuffers || buffers_.contains(message.id))
        throw violation("too many buffers, or one twice");
    std::shared_ptr<Buffer> buffer =
        mapShared(message, file ? std::move(fds.front()) : Fd(), dmaBuf ? std::move(fds.back()) : Fd(),
                  role_ == Role::Editor ? Access::ReadWrite : Access::Read);
    buffers_.emplace(message.id, std::move(buffer));
}

std::optional<std::pair<size_t, uint64_t>> Session::nextOffer() const {
    if (!mailbox_ || !takesOffers_)
        return std::nullopt;
    const Mailbox::Shared& shared = mailbox_->shared();
    // An offer made during the search could be seen without the one before it.
    const uint64_t newest = shared.newest;
    std::optional<std::pair<size_t, uint64_t>> oldest;
    for (size_t cell = 0; cell < held_.size(); ++cell)
        if (const uint64_t ticket = shared.tickets[cell]; ticket != 0 && ticket <= newest)
            if (!oldest || ticket < oldest->second)
                oldest = {cell, ticket};
    // An offer may rest on a Buffer or a Grant that we have not read.
    return hasMail() ? std::nullopt : oldest;
}

bool Session::hasMail() const {
    return mailbox_ && !closed_ && mailbox_->shared().mail != mailRead_;
}

Frame Session::take(bool listen, Snapshot& snapshot) {
    Frame frame;  // Outlives the lock, which its lease takes.
    const std::lock_guard lock(mutex_);
    if (listen || !mailbox_ || hasMail())
        readSocket();
    frame = takeOffer();
    // Mail that came meanwhile must not hide a frame that was there all along.
    for (int tries = 0; !frame && hasMail() && tries < kTriesForMail; ++tries) {
        readSocket();
        frame = takeOffer();
    }
    describe(snapshot);
    return frame;
}

Frame Session::takeOffer() {
    const auto offer = holding_ < granted_ ? nextOffer() : std::nullopt;
    if (!offer || !mailbox_->withdraw(offer->first, offer->second))
        return {};
    const auto [cell, ticket] = *offer;
    try {
        if (held_[cell].ticket != 0)
            throw violation("an offer in a cell that we hold");
        Frame frame = makeFrame(cell);
        Lease& lease = *Internals::of(frame).lease;
        lease.lender = shared_from_this();
        lease.supply = this;
        lease.slot = int(cell);
        // The publisher has seen to it that the buffers hold nothing else.
        lease.wholePictureBytes = payloadBytes(frame.format(), frame.layout());
        lease.onRelease = [this, index = cell] { release(index); };
        held_[cell] = {.ticket = ticket, .takenNs = monotonicNs()};
        ++holding_;
        ++taken_;
        return frame;
    } catch (const Error& error) {
        fault(error);
        return {};
    }
}

Frame Session::makeFrame(size_t cell) {
    const Offer offer = mailbox_->shared().cells[cell].offer;
    // Or the compiler could read the publisher's memory again after the checks.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (offer.planeCount > kMaxPlanes || offer.bufferCount > kMaxPlanes)
        throw violation("too many planes");
    std::array<std::shared_ptr<Buffer>, kMaxPlanes> buffers;
    for (size_t index = 0; index < offer.bufferCount; ++index) {
        const auto found = buffers_.find(offer.buffers[index]);
        if (found == buffers_.end())
            throw violation("a frame in a buffer that it never sent");
        buffers[index] = found->second;
    }
    Layout layout{.planeCount = offer.planeCount};
    for (size_t index = 0; index < offer.planeCount; ++index) {
        const WirePlane& plane = offer.planes[index];
        layout.planes[index] = {int(std::min<uint64_t>(plane.buffer, kMaxPlanes)), size_t(plane.offset),
                                size_t(plane.stride), size_t(plane.length)};
    }
    Frame frame = Frame::wrap(fromWire(offer.format), layout, std::span(buffers).first(offer.bufferCount));
    mailbox_->readNotes(cell, frame);
    format_ = frame.format();
    missed_ = std::max(missed_, offer.missed);
    return frame;
}

void Session::look(Snapshot& snapshot) {
    const std::lock_guard lock(mutex_);
    readSocket();
    describe(snapshot);
}

void Session::describe(Snapshot& snapshot) const {
    snapshot.format = format_;
    snapshot.admitted = granted_ > 0;
    if (mailbox_)
        snapshot.live = live();
    snapshot.missedBefore = missedBefore_;
    snapshot.missed = missed_;
    if (ending_ && !nextOffer()) {
        snapshot.ending = ending_;
        // A publisher takes back the offers of memory that it only borrowed, if its `timeout` passes.
        const uint64_t revoked = end_.offered - std::min(end_.offered, taken_);
        snapshot.missed = std::max(missed_, end_.missed + revoked);
        if (revoked > 0 && ending_->cause.empty() && lending::isLossless(policyOf(role_), live()))
            snapshot.ending = {Why::Ended, fmt::format("its last {} frames were not taken in time", revoked),
                               "give its publisher a longer `timeout`"};
    }
}

bool Session::hasWork() const {
    if (hasMail())
        return true;
    return nextOffer() ? holding_ < granted_ : ending_.has_value();
}

bool Session::sleep(const std::stop_token& stop, std::chrono::nanoseconds timeout) {
    const std::stop_callback onStop(stop, [this] { wakeTaker(); });
    uint32_t waiting = 0;
    {
        const std::lock_guard lock(mutex_);
        waiting = mailbox_->shared().waiting.fetch_or(Mailbox::kSleeping) | Mailbox::kSleeping;
        if (hasWork() || stop.stop_requested())
            return true;
    }
    return mailbox_->sleep(waiting, std::min<std::chrono::nanoseconds>(timeout, kLongestSleep));
}

void Session::armForPolling() {
    const std::lock_guard lock(mutex_);
    if (mailbox_)
        mailbox_->shared().waiting.fetch_or(Mailbox::kPolling);
    if (hasWork())
        signals_->wakeUp.raise();
}

void Session::wakeTaker() const {
    if (!mailbox_ || mailbox_->wake())
        signals_->wakeUp.raise();
}

void Session::pass(const Frame& frame) {
    auto* session = dynamic_cast<Session*>(supplyOf(frame));
    if (!session || session->role_ != Role::Editor)
        return;
    const auto cell = size_t(slotInSupply(frame));
    const std::lock_guard lock(session->mutex_);
    session->mailbox_->writeNotes(cell, frame);
    session->held_[cell].passed = true;
    session->held_[cell].fence = frame.fence();
}

void Session::retire(const Frame& frame) {
    const std::lock_guard lock(mutex_);
    held_[size_t(slotInSupply(frame))].retired = true;
}

void Session::release(size_t cell) noexcept {
    const std::lock_guard lock(mutex_);
    if (held_[cell].retired)
        return;
    Held held = std::exchange(held_[cell], {});
    try {
        held.passed &= !signals_->failed && held.fence.signalled();
    } catch (const std::exception&) {
        // The device failed, perhaps half-way.
        held.passed = false;
        unwound_ = true;
    }
    unwound_ = !held.passed && (unwound_ || std::uncaught_exceptions() > 0);
    socket_.send(Release{
        .cell = uint16_t(cell), .passed = held.passed, .ticket = held.ticket, .takenNs = held.takenNs});
    if (holding_-- == granted_)
        wakeTaker();
}

void Session::reportDropped(uint64_t frames) {
    const std::lock_guard lock(mutex_);
    if (mailbox_)
        mailbox_->shared().droppedByReader.store(frames, std::memory_order_relaxed);
}

void Session::leave(bool clean) noexcept {
    decltype(buffers_) buffers;
    const std::lock_guard lock(mutex_);
    socket_.send(Signal{clean && !unwound_ && !signals_->failed ? Kind::Leave : Kind::Abort});
    closed_ = true;
    takesOffers_ = false;
    ending_ = ending_.value_or(Ending{Why::Lost});
    buffers.swap(buffers_);
}

void Session::reserve(int frames, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const int wanted = ownHold_ + relayedHold_ + frames;
    if (wanted > kMaxSubscriberHold)
        throw Error(ErrorCode::Failed,
                    fmt::format("it relays a stream, of which it can hold {} frames", kMaxSubscriberHold));
    if (relayedHold_ == 0)
        socket_.send(Signal{Kind::Relay});
    relayedHold_ += frames;
    denial_ = "its publisher does not answer";
    sendClaim();
    // Whoever takes the frames may be busy, or may read the answer before us.
    for (const int64_t endNs = monotonicNs() + kClaimPatienceNs; granted_ < wanted && !ending_;) {
        if (claimed_ < wanted || stop.stop_requested() || monotonicNs() > endNs) {
            relayedHold_ -= frames;
            throw Error(ErrorCode::Failed, "it relays a stream, and " + denial_);
        }
        lock.unlock();
        constexpr int kSliceMs = 10;
        pollfd answer{.fd = fd(), .events = POLLIN};
        poll(&answer, 1, kSliceMs);
        lock.lock();
        readSocket();
        wakeTaker();
    }
}

/// A hold is never lowered, but the next to reserve finds it there.
void Session::unreserve(int frames) noexcept {
    const std::lock_guard lock(mutex_);
    relayedHold_ -= frames;
}

}  // namespace framelane::share
