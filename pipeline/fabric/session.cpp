// SPDX-License-Identifier: MIT
#include "fabric/session.h"

#include <fmt/core.h>
#include <framelane/arrival.h>

#include "frame/layout.h"
#include "frame/lease.h"

namespace framelane::fabric {
namespace {

using Why = Session::Disconnect::Why;

/// The server may have a pool to grow, or a library to load.
constexpr std::chrono::seconds kShortestAdmission{10};

int64_t deadlineIn(std::chrono::nanoseconds time) {
    return monotonicNs() + time.count();
}

void stampArrival(Frame& frame, int64_t timeNs) {
    constexpr size_t kEntryBytes = 4 + kArrivalKey.size() + sizeof timeNs;
    if (frame.attachment(kArrivalKey).value_or(std::span<const uint8_t>()).size() == sizeof timeNs ||
        packedAttachments(frame).size() + kEntryBytes <= kMaxAttachmentBytes)
        frame.attach(kArrivalKey, bytesOf(timeNs));
}

}  // namespace

Session::Session(Fd socket, const Address& server, Config config, RegistrationStats& stats)
    : config_(std::move(config)),
      local_(Address::localOf(socket.get())),
      server_(server),
      stats_(stats),
      channel_(std::move(socket), Channel::Role::Puller, config_.key),
      deadlineNs_(deadlineIn(std::max<std::chrono::nanoseconds>(config_.timeout, kShortestAdmission))),
      transfers_(mostHeld(config_.join) + kInFlight) {}

Frame Session::step() {
    if (!disconnect_ && delivered_ == kept_)
        listen();
    if (endpoint_)
        land();
    if (endpoint_)
        move();
    if (delivered_ < kept_)
        return deliver();

    if (!disconnect_ && ended_ && delivered_ == offered_)
        part(Why::Ended, {});
    if (!disconnect_ && deadlineNs_ && monotonicNs() >= *deadlineNs_)
        part(Why::Lost,
             dataFailure_.value_or(
                 endpoint_ ? Error(ErrorCode::Failed, "the data connection gets no answer",
                                   "a firewall may be in its way; see FI_TCP_PORT_LOW_RANGE in docs/hosts.md")
                           : Error(ErrorCode::Failed, "it does not answer", "check the host and the port")));
    if (disconnect_) {
        status_.lost = missed_ + offered_ - delivered_;
        if (ended_)
            disconnect_ = {Why::Ended, delivered_ < offered_ || disconnect_->why == Why::Evicted
                                           ? disconnect_->reason
                                           : std::nullopt};
    }
    return {};
}

void Session::part(Why why, std::optional<Error> reason) {
    if (!disconnect_)
        disconnect_ = {why, std::move(reason)};
    endpoint_.reset();
}

/// It reads on after a notice, since the end of the stream may follow.
void Session::listen() {
    try {
        channel_.flush();
        for (std::span<const uint8_t> message; !(message = channel_.receive()).empty();)
            receive(message);
        if (channel_.greeted() && !std::exchange(joined_, true))
            channel_.send(config_.join);
    } catch (const Refusal& refusal) {
        part(Why::Refused, refusal);
    } catch (const Error& error) {
        part(Why::Lost, Error(ErrorCode::Failed, error.cause(), error.remedy()));
    }
}

void Session::receive(std::span<const uint8_t> message) {
    switch (const auto kind = decodeFront<Kind>(message)) {
        case Kind::DataSetup:
            return enter(decode<DataSetup>(message));
        case Kind::Offer:
            return takeOffer(message);
        case Kind::Kept:
            if (decode<Receipt>(message).ticket != kept_ || kept_ == done_)
                throw violation("an answer to nothing");
            ++kept_;
            return;
        case Kind::End:
            missed_ = std::max(missed_, decode<End>(message).missed);
            ended_ = true;
            return;
        case Kind::Refuse:
        case Kind::Evict:
            if (dataFailure_ && !status_.admitted)
                return part(Why::Lost, dataFailure_);
            return part(kind == Kind::Refuse ? Why::Refused : Why::Evicted,
                        reasonOf(decode<Notice>(message)));
        default:
            throw violation("an unknown message");
    }
}

void Session::enter(const DataSetup& setup) {
    if (status_.provider || disconnect_ || (setup.provider != kTcp && setup.provider != kVerbs) ||
        (setup.provider & config_.join.providers) == 0 || setup.port == 0 || setup.port > UINT16_MAX)
        throw violation("a wrong data port");
    status_.provider = Provider(setup.provider);
    status_.recording = setup.recording != 0;
    const auto domain =
        std::make_shared<Domain>(*status_.provider, local_, server_.withPort(uint16_t(setup.port)));
    traits_ = domain->traits();
    registry_.emplace(traits_, domain, Purpose::ReadTarget, stats_);
    endpoint_.emplace(domain, setup.token);
}

void Session::takeOffer(std::span<const uint8_t> message) {
    const auto offer = decodeFront<Offer>(message);
    if (!status_.provider || offer.ticket != offered_ || offered_ - done_ >= mostHeld(config_.join) ||
        offer.missed < missed_)
        throw violation("a frame out of turn");
    Transfer& next = transfer(offered_);
    next.offer = offer;
    next.format = fromWire(offer.format);
    next.layout = layoutOf(offer, next.format);
    next.metadata = fromWire(offer.metadata);
    next.attachments.assign(message.begin() + sizeof offer, message.end());
    next.plane = 0;
    next.offset = 0;
    missed_ = offer.missed;
    ++offered_;
}

void Session::land() {
    starvedFd_ = -1;
    while (landed_ < offered_ && landed_ - delivered_ < kInFlight) {
        Transfer& next = transfer(landed_);
        Pool& pool = config_.landing(next.format, next.layout, traits_);
        Frame frame = pool.tryAcquire();
        if (!frame) {
            starvedFd_ = pool.readyFd();
            return;
        }
        try {
            setPackedAttachments(frame, next.attachments);
        } catch (const Error&) {
            return part(Why::Lost, violation("malformed attachments"));
        }
        next.landing = registry_->prepare(std::move(frame));
        ++landed_;
    }
}

bool Session::post(Transfer& next) {
    for (; next.plane < next.layout.planeCount; ++next.plane, next.offset = 0) {
        const WirePlane& from = next.offer.planes[next.plane];
        while (next.offset < from.length) {
            const size_t bytes = std::min<size_t>(from.length - next.offset, endpoint_->longestRead());
            if (!endpoint_->read(next.landing.addressOf(next.plane), next.offset, from, bytes, &next))
                return false;
            next.offset += bytes;
            ++next.reads;
        }
    }
    return true;
}

void Session::move() {
    try {
        for (bool more = true; more;) {
            while (endpoint_->connected() && posted_ < landed_ && post(transfer(posted_)))
                ++posted_;
            const std::span<const fi_cq_entry> completed = endpoint_->progress();
            for (const fi_cq_entry& entry : completed)
                --static_cast<Transfer*>(entry.op_context)->reads;
            // A frame that is done comes before the rest of the next.
            more = !completed.empty();
            for (; done_ < posted_ && transfer(done_).reads == 0; more = false) {
                transfer(done_).arrivalNs = monotonicNs();
                channel_.send(Receipt{.ticket = done_++});
            }
            if (endpoint_->connected() && !std::exchange(status_.admitted, true)) {
                deadlineNs_.reset();
                more = true;
            }
        }
    } catch (const Error& error) {
        loseData(error);
    }
}

/// The control channel is about to say why, and may still bring answers for the frames that have been read.
void Session::loseData(const Error& reason) {
    endpoint_.reset();
    starvedFd_ = -1;
    dataFailure_ = reason;
    deadlineNs_ = deadlineIn(status_.admitted ? config_.timeout : std::chrono::milliseconds());
}

Frame Session::deliver() {
    Transfer& next = transfer(delivered_++);
    Frame frame = next.landing.release();
    Layout layout = frame.layout();
    for (int index = 0; index < layout.planeCount; ++index) {
        if (!hasRows(next.format))
            layout.planes[index].length = next.layout.planes[index].length;
        status_.ioBytes += traits_.rdma ? 0 : next.layout.planes[index].length;
    }
    frame.reinterpret(next.format, layout);
    frame.metadata() = next.metadata;
    stampArrival(frame, next.arrivalNs);
    status_.lost = next.offer.missed;
    status_.live = next.offer.live != 0;
    return frame;
}

void Session::sayBusy() {
    if (status_.admitted && !disconnect_)
        channel_.send(Receipt{.kind = Kind::Busy});
}

void Session::wait(const Cancel& cancel) {
    watched_ = {channel_.wanted(), {.fd = starvedFd_, .events = POLLIN}};
    if (endpoint_ && !endpoint_->watch(watched_))
        return;
    cancel.poll(watched_, deadlineNs_ ? Cancel::Timeout(*deadlineNs_ - monotonicNs()) : std::nullopt);
}

}  // namespace framelane::fabric
