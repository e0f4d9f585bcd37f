// SPDX-License-Identifier: MIT
// Lending frames to one subscriber.
#include "share/client.h"

#include <fmt/core.h>

#include "base/text.h"

namespace framelane::share {
namespace {

// Unread fds keep their memory alive, so a client gets no more once it has left a few unread. That also
// keeps room in its socket for the last word. The kernel charges up to about this much for a message.
constexpr size_t kMessageCharge = 1024;
constexpr size_t kUnreadForRetiring = 16 * kMessageCharge;
constexpr size_t kMostUnread = 176 * kMessageCharge;

}  // namespace

Client::~Client() {
    if (socket)
        stopSending();
}

std::string Client::describe() const {
    return fmt::format("{} {} (pid {})", isEditor() ? "editor" : "reader", quote(name), peer.pid);
}

int64_t Client::busySinceNs() const {
    int64_t oldestNs = INT64_MAX;
    for (const Loans::Loan& loan : loans_.all())
        if (loan.frame)
            oldestNs = std::min(oldestNs, loan.sinceNs);
    return std::max(oldestNs, releasedNs_);
}

void Client::grant(int frames, bool live, uint64_t missedBefore) {
    Fd memory;
    if (!mailbox_) {
        memory = Mailbox::create();
        mailbox_.emplace(memory.get());
    }
    mailbox_->shared().live = live;
    const int fd = memory.get();
    if (!socket.send(Grant{.hold = uint32_t(frames), .missedBefore = missedBefore},
                     {&fd, memory ? 1U : 0U})) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot answer the subscriber", number);
    }
    announceMail();
    loans_.allow(reservationFor(frames));
    hold = frames;
    state = State::Admitted;
}

void Client::postEnd(uint64_t missedBefore) {
    post(End{.missed = missed, .offered = offered_, .missedBefore = isNewcomer() ? missedBefore : 0});
}

void Client::stopSending() {
    socket.stopSending();
    announceMail();
}

void Client::announceMail() {
    if (!mailbox_)
        return;
    ++mailbox_->shared().mail;
    // One that polls is woken by the message itself, and may already have asked for the next WakeUp.
    mailbox_->wake(Mailbox::kSleeping);
}

void Client::wake() {
    if (mailbox_->wake())
        socket.send(Signal{Kind::WakeUp});
}

bool Client::canEdit(const Catalog::Entries& entries) const {
    return std::ranges::all_of(
        entries, [&](const Catalog::Entry* entry) { return knows(entry->id) || entry->editorFds(false); });
}

bool Client::canRead(const Catalog::Entries& entries) const {
    return std::ranges::all_of(
        entries, [&](const Catalog::Entry* entry) { return bool(entry->readerFds(false, dmaBufs)); });
}

bool Client::knowsAny(const Catalog::Entries& entries) const {
    return std::ranges::any_of(entries, [&](const Catalog::Entry* entry) { return knows(entry->id); });
}

bool Client::introduce(const Catalog::Entry& entry) {
    const size_t mayBeUnread = kUnreadForRetiring + size_t(kMaxPlanes * hold + 8) * kMessageCharge;
    if (known_.size() + retiring_.size() >= kMaxKnownBuffers ||
        socket.unreadBytes() > std::min(mayBeUnread, kMostUnread))
        return false;
    const BufferFds given = isEditor() ? entry.editorFds(wantsDmaBuf) : entry.readerFds(wantsDmaBuf, dmaBufs);
    NewBuffer message{.id = entry.id, .size = entry.buffer.size()};
    std::array<int, Socket::kMaxFds> fds{};
    size_t count = 0;
    if (given.memfd >= 0) {
        message.fds |= NewBuffer::kFile;
        fds[count++] = given.memfd;
    }
    if (given.dmaBuf >= 0) {
        message.fds |= NewBuffer::kDmaBuf;
        fds[count++] = given.dmaBuf;
    }
    if (entry.buffer.origin() == "hugepages")
        message.fds |= NewBuffer::kOfHugePages;
    if (!post(message, {fds.data(), count}))
        return false;
    known_.insert(entry.id);
    hasWritableFd_ |= given.dmaBuf >= 0 && given.dmaBuf != entry.readOnlyDmaBuf;
    return true;
}

std::optional<size_t> Client::offer(const Frame& frame, const Catalog::Entries& entries, bool live) {
    sendRetirements();
    const Layout& layout = frame.layout();
    Offer offer{
        .format = toWire(frame.format()), .planeCount = uint16_t(layout.planeCount), .missed = missed};
    for (const Catalog::Entry* entry : entries) {
        if (!knows(entry->id) && !introduce(*entry))
            return std::nullopt;
        offer.buffers[offer.bufferCount++] = entry->id;
    }
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        offer.planes[index] = {uint64_t(plane.buffer), plane.offset, plane.stride, plane.length};
    }

    const size_t cell = loans_.lend(frame, monotonicNs());
    const uint64_t ticket = loans_.all()[cell].ticket;
    Mailbox::Shared& shared = mailbox_->shared();
    shared.live.store(live, std::memory_order_relaxed);
    shared.cells[cell].offer = offer;
    mailbox_->writeNotes(cell, frame);
    shared.tickets[cell].store(ticket, std::memory_order_release);
    shared.newest = ticket;
    wake();
    ++offered_;
    return cell;
}

void Client::revokeOffers(FrameList& released) {
    for (size_t cell = 0; loans_.count() > 0 && cell < loans_.all().size(); ++cell) {
        const Loans::Loan& loan = loans_.all()[cell];
        if (loan.frame && mailbox_->withdraw(cell, loan.ticket)) {
            released.push_back(loans_.settle(cell));
            ++missed;
            --offered_;
            keyFrames.dropped();
        }
    }
}

void Client::release(const Release& release, FrameList& released) {
    if (!loans_.isOut(release.cell, release.ticket))
        throw violation("the release of a frame that it does not hold");
    const int64_t sinceNs = loans_.all()[release.cell].sinceNs;
    releasedNs_ = monotonicNs();
    handOff_.add(std::clamp(release.takenNs, sinceNs, releasedNs_) - sinceNs);
    ++frames_;
    released.push_back(loans_.settle(release.cell));
    sendRetirements();
}

void Client::releaseAll(FrameList& released) {
    for (size_t cell = 0; cell < loans_.all().size(); ++cell)
        if (loans_.all()[cell].frame)
            released.push_back(loans_.settle(cell));
}

void Client::retire(std::span<const uint64_t> buffers) {
    for (const uint64_t buffer : buffers)
        if (known_.erase(buffer) > 0 && admitted())
            retiring_.push_back(buffer);
    sendRetirements();
}

void Client::sendRetirements() {
    while (!retiring_.empty() && socket.unreadBytes() < kUnreadForRetiring) {
        Retire retire;
        retire.count = uint32_t(std::min(retiring_.size(), retire.ids.size()));
        std::copy(retiring_.end() - retire.count, retiring_.end(), retire.ids.begin());
        if (!post(retire))
            return;
        retiring_.resize(retiring_.size() - retire.count);
    }
}

SubscriberStatus Client::status(bool live) const {
    const uint64_t droppedByReader = std::min<uint64_t>(mailbox_->shared().droppedByReader, offered_);
    int held = loans_.count();
    // The newest frame stands by for a `latest` reader, whatever it holds.
    for (size_t cell = 0; policy(live) == Policy::Latest && cell < loans_.all().size(); ++cell)
        held -= loans_.isOut(cell, mailbox_->shared().tickets[cell]);
    return {.id = id,
            .name = name,
            .pid = peer.pid,
            .uid = peer.uid,
            .edit = isEditor() ? std::optional(position) : std::nullopt,
            .policy = policy(live),
            .hold = hold,
            .held = held,
            .canWrite = isEditor() || hasWritableFd_,
            .evicted = evicted,
            .frames = frames_,
            .dropped = missed + droppedByReader,
            .handOff = handOff_.latency(),
            .droppedByReader = droppedByReader,
            .optional = optional};
}

}  // namespace framelane::share
