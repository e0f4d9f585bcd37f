// SPDX-License-Identifier: MIT
#include "fabric/peer.h"

#include "base/system.h"
#include "frame/lease.h"

namespace framelane::fabric {

Peer::Peer(Fd socket, const Address& from, const Key& key)
    : local(Address::localOf(socket.get())),
      remote(from),
      channel(std::move(socket), Channel::Role::Server, key),
      sinceNs(monotonicNs()) {}

void Peer::apply(const Join& message, bool fromRecording) {
    if (message.kind != Kind::Join || message.hold < 1 || message.hold > kMaxPullerHold)
        throw violation("a wrong first message");
    join = message;
    // A recording has no newest frame.
    join.latest = fromRecording ? 0 : join.latest;
    nextNumber = join.start + std::min(join.received, UINT64_MAX - join.start);
    loans = Ring<PreparedFrame>(size_t(demand()));
    state = State::AwaitingAdmission;
}

void Peer::lend(PreparedFrame prepared) {
    const Frame& frame = prepared.frame();
    Offer message{.live = live_,
                  .planeCount = uint16_t(frame.layout().planeCount),
                  .ticket = offered_++,
                  .missed = missed,
                  .format = toWire(frame.format()),
                  .metadata = toWire(frame.metadata())};
    for (int index = 0; index < message.planeCount; ++index) {
        const RegionAddress place = prepared.addressOf(index);
        message.planes[index] = {.key = place.key,
                                 .address = place.address,
                                 .stride = frame.layout().planes[index].stride,
                                 .length = spanOf(frame.format(), frame.layout(), index)};
    }
    channel.send(message, packedAttachments(frame));
    loans.push(std::move(prepared));
}

PreparedFrame Peer::offer(PreparedFrame prepared, bool isLive) {
    live_ = isLive;
    if (hasRoom()) {
        lend(std::move(prepared));
        return {};
    }
    if (latest())
        std::swap(waiting, prepared);
    missed += prepared.frame() ? 1 : 0;
    return prepared;
}

PreparedFrame Peer::settle(uint64_t ticket) {
    if (loans.empty() || ticket != offered_ - loans.size())
        throw violation("a frame that it does not hold");
    PreparedFrame settled = loans.pop();
    channel.send(Receipt{.kind = Kind::Kept, .ticket = ticket});
    if (waiting.frame())
        lend(std::exchange(waiting, {}));
    return settled;
}

void Peer::end() {
    if (admitted() && waiting.frame())
        lend(std::exchange(waiting, {}));
    channel.send(End{.missed = missed});
}

void Peer::dismiss(Kind kind, const Error& reason) {
    if (state >= State::Dismissed)
        return;
    channel.send(toNotice(kind, reason));
    state = State::Dismissed;
}

}  // namespace framelane::fabric
