// SPDX-License-Identifier: MIT
#include "fabric/peer.h"

#include "base/system.h"
#include "frame/lease.h"

namespace framelane::fabric {

Peer::Peer(Fd socket, const SocketAddress& from, const Key& key)
    : local(SocketAddress::localOf(socket.get())),
      remote(from),
      channel(std::move(socket), key),
      stateSinceNs(monotonicNs()) {}

void Peer::apply(const Join& message, bool fromRecording) {
    if (message.kind != Kind::Join || message.hold < 1 || message.hold > kMaxPullerHold)
        throw violation("a wrong first message");
    join = message;
    // A recording has no newest frame.
    join.latest = fromRecording ? 0 : join.latest;
    nextNumber = join.start + std::min(join.received, UINT64_MAX - join.start);
    loans_.resize(size_t(hold()));
    state = State::AwaitingAdmission;
}

void Peer::greet(bool live, uint64_t missedBefore) {
    if (live || missedBefore > 0)
        keyFrameGate_.emplace();
    channel.send(Admitted{.live = live, .missedBefore = missedBefore});
}

void Peer::lend(PreparedFrame frame) {
    const Frame& lent = frame.frame();
    Offer message{.live = live_,
                  .planeCount = uint16_t(lent.layout().planeCount),
                  .ticket = offered_,
                  .missed = missed_,
                  .format = toWire(lent.format()),
                  .metadata = toWire(lent.metadata())};
    for (int index = 0; index < message.planeCount; ++index) {
        const RegionAddress where = provider == kEncrypted ? RegionAddress{} : frame.addressOf(index);
        message.planes[index] = {.key = where.key,
                                 .address = where.address,
                                 .stride = lent.layout().planes[index].stride,
                                 .length = spanOf(lent.format(), lent.layout(), index)};
    }
    channel.send(message, packedAttachments(lent));
    loans_[offered_++ % loans_.size()] = std::move(frame);
}

PreparedFrame Peer::offer(PreparedFrame frame, bool live) {
    live_ = live;
    const bool replaces = standby_.frame() && frame.frame().metadata().keyFrame;
    const bool fits = hasRoom() || (policy() == Policy::Latest && (replaces || !standby_.frame()));
    if (!fits || (keyFrameGate_ && !keyFrameGate_->admits(frame.frame()))) {
        countMissed();
        return frame;
    }
    if (hasRoom()) {
        lend(std::move(frame));
        return {};
    }
    missed_ += replaces ? 1 : 0;
    return std::exchange(standby_, std::move(frame));
}

void Peer::countMissed() {
    ++missed_;
    keyFrameGate_.emplace();
}

const Frame* Peer::nextToSend() const {
    return sender && sender->started() < offered_ ? &loans_[sender->started() % loans_.size()].frame()
                                                  : nullptr;
}

PreparedFrame Peer::settle(uint64_t ticket) {
    if (loanCount() == 0 || ticket != settled_ || (sender && ticket >= sender->finished()))
        throw violation("a frame that it does not hold");
    PreparedFrame settled = std::move(loans_[settled_++ % loans_.size()]);
    channel.send(Receipt{.kind = Kind::Kept, .ticket = ticket});
    if (standby_.frame())
        lend(std::exchange(standby_, {}));
    return settled;
}

void Peer::end() {
    if (admitted() && standby_.frame())
        lend(std::exchange(standby_, {}));
    channel.send(End{.missed = missed_});
}

void Peer::dismiss(Kind kind, const Error& reason) {
    if (state >= State::Dismissed)
        return;
    channel.send(toNotice(kind, reason));
    state = State::Dismissed;
}

std::vector<PreparedFrame> Peer::takeFrames() {
    settled_ = offered_;
    loans_.push_back(std::exchange(standby_, {}));
    return std::exchange(loans_, {});
}

}  // namespace framelane::fabric
