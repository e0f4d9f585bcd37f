// SPDX-License-Identifier: MIT
// Taking frames from a publisher, and giving them back.
#include "share/session.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

#include "frame/lease.h"

namespace framelane::share {
namespace {

using Why = Session::Parting::Why;

/// A futex does not hear of a publisher's death, so the socket is read this often.
constexpr std::chrono::milliseconds kLongestSleep{200};
/// More than an honest publisher can have queued.
constexpr int kMessagesAtOnce = 1024;
constexpr int kTriesForMail = 16;
constexpr uint64_t kLargestBuffer = 4 * uint64_t{kMaxFrameBytes};
constexpr int64_t kClaimPatienceNs = 10'000'000'000;

Role roleOf(const SubscriberOptions& options) {
    return options.edit ? Role::Editor : options.policy == Policy::Latest ? Role::Latest : Role::Queue;
}

std::shared_ptr<Buffer> mapShared(const BufferNews& news, Fd file, Fd dmaBuf, Access access) {
    if (news.size == 0 || news.size > kLargestBuffer || news.fileOffset > INT64_MAX - kLargestBuffer)
        throw violation("a buffer of an impossible size");
    if (dmaBuf && dmaBufSize(dmaBuf.get()) < news.size)
        throw violation("a dma-buf that is none, or is too small");
    if (!file)
        return adoptDmaBuf(std::move(dmaBuf), access, "import");

    // Huge pages can only be mapped whole.
    const size_t page = checkMemfd(file.get(), news.fileOffset + news.size);
    const size_t skipped = news.fileOffset % page;
    if (skipped % pageSize() != 0)
        throw violation("a buffer that does not start at a page");
    auto mapping = std::make_shared<Mapping>(
        Mapping::tryMap(file.get(), news.fileOffset - skipped, roundUp(skipped + news.size, page), access));
    if (const int number = errno; !*mapping)
        throw systemError(ErrorCode::Failed, "cannot map its buffers", number);
    return makeBuffer({.owner = mapping,
                       .dmaBuf = std::move(dmaBuf),
                       .file = std::move(file),
                       .fileOffset = size_t(news.fileOffset),
                       .borrowed = mapping->data() + skipped,
                       .size = size_t(news.size),
                       .writable = access == Access::ReadWrite,
                       .origin = "import"});
}

}  // namespace

Session::Session(Socket socket, const SubscriberOptions& options, std::shared_ptr<PollFlag> attention)
    : socket_(std::move(socket)),
      role_(roleOf(options)),
      reconnects_(options.reconnect),
      attention_(std::move(attention)) {
    socket_.send(
        Hello{.role = role_,
              .position = options.edit.value_or(0),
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
    if (hold > claimed_ && !parting_) {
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
            takesOffers_ &= role_ == Role::Queue || (role_ == Role::Latest && holding_ < granted_);
            parting_ = parting_.value_or(Parting{Why::Lost});
        }
    } catch (const Error& error) {
        fault(error);
    }
    mailRead_ = mail;
}

void Session::fault(const Error& error) {
    closed_ = true;
    takesOffers_ = false;
    parting_ = {Why::Fault, error.cause(), error.remedy()};
}

void Session::receive(Socket::Received& received) {
    const auto kind = decodeFront<Kind>(received.bytes);
    const std::span<Fd> fds(received.fds.data(), received.fdCount);
    if (kind != Kind::Buffer && fds.size() != (kind == Kind::Grant && !mailbox_ ? 1 : 0))
        throw violation("the wrong number of fds");

    switch (kind) {
        case Kind::Format:
            format_ = fromWire(decode<FormatNews>(received.bytes).format);
            return;
        case Kind::Grant: {
            const uint32_t hold = decode<Grant>(received.bytes).hold;
            if (hold <= uint32_t(granted_) || hold > uint32_t(claimed_))
                throw violation("a hold that was not asked for");
            if (!mailbox_)
                mailbox_.emplace(fds.front().get());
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
            return learn(decode<BufferNews>(received.bytes), fds);
        case Kind::Retire: {
            const auto retire = decode<Retire>(received.bytes);
            for (size_t index = 0; index < std::min<size_t>(retire.count, retire.ids.size()); ++index)
                buffers_.erase(retire.ids[index]);
            return;
        }
        case Kind::Bell:
            return;
        case Kind::Refuse:
        case Kind::Evict: {
            const auto notice = decode<Notice>(received.bytes);
            parting_ = {kind == Kind::Refuse ? Why::Refused : Why::Evicted, notice.cause.str(),
                        notice.remedy.str()};
            takesOffers_ = false;
            // If the stream has ended since, there is nothing to come back to.
            closed_ = kind == Kind::Refuse || !reconnects_;
            return;
        }
        case Kind::End:
            missedAtEnd_ = decode<End>(received.bytes).missed;
            parting_ = {Why::Ended, parting_ ? parting_->cause : ""};
            closed_ = true;
            return;
        default:
            throw violation("a message of an unknown kind");
    }
}

void Session::learn(const BufferNews& news, std::span<Fd> fds) {
    const bool file = news.faces & BufferNews::kFile;
    const bool dmaBuf = news.faces & BufferNews::kDmaBuf;
    if (fds.empty() || fds.size() != size_t(file) + size_t(dmaBuf))
        throw violation("the wrong number of fds");
    if (buffers_.size() == kMaxKnownBuffers || buffers_.contains(news.id))
        throw violation("too many buffers, or one twice");
    std::shared_ptr<Buffer> buffer =
        mapShared(news, file ? std::move(fds.front()) : Fd(), dmaBuf ? std::move(fds.back()) : Fd(),
                  role_ == Role::Editor ? Access::ReadWrite : Access::Read);
    buffers_.emplace(news.id, std::move(buffer));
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

Frame Session::take(bool listen, View& view) {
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
    describe(view);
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
        lease.onRelease = [this, index = cell] { release(index); };
        held_[cell] = {.ticket = ticket, .takenNs = monotonicNs()};
        ++holding_;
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
    live_ = offer.live != 0;
    missed_ = std::max(missed_, offer.missed);
    return frame;
}

void Session::look(View& view) {
    const std::lock_guard lock(mutex_);
    readSocket();
    describe(view);
}

void Session::describe(View& view) const {
    view.format = format_;
    view.admitted = granted_ > 0;
    view.live = live_;
    view.missed = missed_;
    if (parting_ && !nextOffer()) {
        view.parting = parting_;
        view.missed = std::max(missed_, missedAtEnd_);
    }
}

bool Session::hasWork() const {
    if (hasMail())
        return true;
    return nextOffer() ? holding_ < granted_ : parting_.has_value();
}

bool Session::sleep(const std::stop_token& stop) {
    const std::stop_callback onStop(stop, [this] { nudge(); });
    uint32_t waiting = 0;
    {
        const std::lock_guard lock(mutex_);
        waiting = mailbox_->shared().waiting.fetch_or(Mailbox::kSleeping) | Mailbox::kSleeping;
        if (hasWork() || stop.stop_requested())
            return true;
    }
    return mailbox_->sleep(waiting, kLongestSleep);
}

void Session::armForPolling() {
    const std::lock_guard lock(mutex_);
    if (mailbox_)
        mailbox_->shared().waiting.fetch_or(Mailbox::kPolling);
    if (hasWork())
        attention_->raise();
}

void Session::nudge() const {
    if (!mailbox_ || mailbox_->wake())
        attention_->raise();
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
    held_[size_t(slotInSupply(frame))].forfeited = true;
}

void Session::release(size_t cell) noexcept {
    const std::lock_guard lock(mutex_);
    if (held_[cell].forfeited)
        return;
    Held held = std::exchange(held_[cell], {});
    try {
        held.passed &= held.fence.signalled();
    } catch (const std::exception&) {
        // The device failed, perhaps half-way.
        held.passed = false;
    }
    socket_.send(Release{
        .cell = uint16_t(cell), .passed = held.passed, .ticket = held.ticket, .takenNs = held.takenNs});
    if (holding_-- == granted_)
        nudge();
}

void Session::leave() noexcept {
    decltype(buffers_) buffers;
    const std::lock_guard lock(mutex_);
    socket_.send(Signal{Kind::Leave});
    closed_ = true;
    takesOffers_ = false;
    parting_ = parting_.value_or(Parting{Why::Lost});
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
    for (const int64_t endNs = monotonicNs() + kClaimPatienceNs; granted_ < wanted && !parting_;) {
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
        nudge();
    }
}

/// A hold is never lowered, but the next to reserve finds it there.
void Session::unreserve(int frames) noexcept {
    const std::lock_guard lock(mutex_);
    relayedHold_ -= frames;
}

}  // namespace framelane::share
