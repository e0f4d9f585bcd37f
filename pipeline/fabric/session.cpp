// SPDX-License-Identifier: MIT
#include "fabric/session.h"

#include <fmt/core.h>
#include <framelane/arrival.h>

#include "frame/layout.h"
#include "frame/lease.h"

namespace framelane::fabric {
namespace {

using lending::Disconnect;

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

Session::Session(Fd socket, const SocketAddress& server, Config config, RegistrationStats& stats)
    : config_(std::move(config)),
      local_(SocketAddress::localOf(socket.get())),
      server_(server),
      stats_(stats),
      channel_(std::move(socket), config_.findKey),
      deadlineNs_(deadlineIn(std::max<std::chrono::nanoseconds>(config_.timeout, kShortestAdmission))),
      transfers_(mostHeld(config_.join) + kFramesInFlight) {}

Frame Session::step() {
    if (!outcome_ && delivered_ == kept_)
        receiveMessages();
    if (reader_)
        startTransfers();
    if (reader_)
        readPixels();
    if (delivered_ < kept_)
        return deliver();

    if (streamEnded_ && delivered_ == offered_)
        finish(Disconnect::Lost, {});
    checkTimeouts();
    if (outcome_) {
        status_.lost = missed_ + offered_ - delivered_;
        outcome_->streamEnded = streamEnded_;
        // A server hangs up once its stream has ended.
        if (streamEnded_ && delivered_ == offered_ && outcome_->why == Disconnect::Lost)
            outcome_->reason.reset();
    }
    return {};
}

void Session::checkTimeouts() {
    if (dataSilence_ >= config_.timeout)
        finish(Disconnect::Fault,
               Error(ErrorCode::Failed,
                     fmt::format("the data connection was silent for {} ms", config_.timeout.count()),
                     "check the network between the hosts, or give `pull` a longer `timeout`"));
    if (!deadlineNs_ || monotonicNs() < *deadlineNs_)
        return;
    if (dataFailure_)
        finish(Disconnect::Fault, dataFailure_);
    else if (reader_)
        finish(Disconnect::Fault, Error(ErrorCode::Failed, "the data connection gets no answer",
                                        "a firewall may be in its way; docs/hosts.md lists the ports"));
    else
        finish(Disconnect::Fault,
               Error(ErrorCode::Failed, "it does not answer", "check the host and the port"));
}

void Session::finish(Disconnect why, std::optional<Error> reason) {
    if (!outcome_)
        outcome_ = {.why = why, .reason = std::move(reason)};
    reader_.reset();
}

/// It reads on after a notice, since the end of the stream may follow.
void Session::receiveMessages() {
    try {
        channel_.flush();
        for (std::span<const uint8_t> message; !(message = channel_.receive()).empty();)
            receive(message);
        if (channel_.established() && !std::exchange(joined_, true))
            channel_.send(config_.join);
    } catch (const Refusal& refusal) {
        finish(Disconnect::Refused, refusal);
    } catch (const Tampering& tampering) {
        finish(Disconnect::Fault, tampering);
    } catch (const HangUp& hangUp) {
        finish(Disconnect::Lost, hangUp);
    } catch (const Error& error) {
        finish(status_.admitted ? Disconnect::Lost : Disconnect::Fault,
               Error(ErrorCode::Failed, error.cause(), error.remedy()));
    }
}

void Session::receive(std::span<const uint8_t> message) {
    switch (const auto kind = decodeFront<Kind>(message)) {
        case Kind::DataSetup:
            return connectData(decode<DataSetup>(message));
        case Kind::Admitted: {
            const auto admitted = decode<Admitted>(message);
            if (std::exchange(status_.admitted, true))
                throw violation("a second admission");
            status_.live = admitted.live != 0;
            status_.missedBefore = admitted.missedBefore;
            if (!dataFailure_)
                deadlineNs_.reset();
            return;
        }
        case Kind::Offer:
            return takeOffer(message);
        case Kind::Kept:
            if (decode<Receipt>(message).ticket != kept_ || kept_ == done_)
                throw violation("an answer to nothing");
            ++kept_;
            return;
        case Kind::End:
            missed_ = std::max(missed_, decode<End>(message).missed);
            streamEnded_ = checkRecording(status_.recording);
            return;
        case Kind::Refuse:
        case Kind::Evict:
            if (dataFailure_ && !status_.admitted)
                return finish(Disconnect::Fault, dataFailure_);
            return finish(kind == Kind::Refuse ? Disconnect::Refused : Disconnect::Evicted,
                          reasonOf(decode<Notice>(message)));
        default:
            throw violation("an unknown message");
    }
}

bool Session::checkRecording(uint64_t identity) {
    if (config_.resumedRecording == 0 || identity == config_.resumedRecording)
        return true;
    finish(Disconnect::Fatal,
           Error(ErrorCode::Failed,
                 fmt::format("its recording has changed since the first {} frames were pulled",
                             config_.join.received),
                 "pull it again from the start"));
    return false;
}

void Session::connectData(const DataSetup& setup) {
    // The second test also keeps a server from choosing not to encrypt.
    if (status_.provider || outcome_ || !std::has_single_bit(setup.provider) ||
        (setup.provider & config_.join.providers) == 0 || (setup.provider != kEncrypted && setup.port == 0))
        throw violation("a wrong data connection");
    if (!checkRecording(setup.recording))
        return;
    status_.provider = Provider(setup.provider);
    status_.recording = setup.recording;
    if (setup.provider == kEncrypted) {
        reader_ = makeEncryptedReader(setup, server_, channel_.tls(), config_.timeout);
        return;
    }
    try {
        library();
    } catch (const Error& error) {
        throw Refusal(error.code(), error.cause(), error.remedy());
    }
    reader_ = makeOneSidedReader(setup, local_, server_, stats_);
}

void Session::takeOffer(std::span<const uint8_t> message) {
    const auto offer = decodeFront<Offer>(message);
    if (!status_.provider || !status_.admitted || offer.ticket != offered_ ||
        offered_ - done_ >= mostHeld(config_.join) || offer.missed < missed_)
        throw violation("a frame out of turn");
    FrameTransfer& next = transfer(offered_);
    next.offer = offer;
    next.format = fromWire(offer.format);
    next.layout = layoutOf(offer, next.format);
    next.metadata = fromWire(offer.metadata);
    next.attachments.assign(message.begin() + sizeof offer, message.end());
    missed_ = offer.missed;
    ++offered_;
}

void Session::startTransfers() {
    poolReadyFd_ = -1;
    while (started_ < offered_ && started_ - delivered_ < kFramesInFlight) {
        FrameTransfer& next = transfer(started_);
        Pool& pool = config_.poolFor(next.format, next.layout, reader_->domain());
        Frame frame = pool.tryAcquire();
        if (!frame) {
            poolReadyFd_ = pool.readyFd();
            return;
        }
        try {
            setPackedAttachments(frame, next.attachments);
        } catch (const Error&) {
            return finish(Disconnect::Fault, violation("malformed attachments"));
        }
        next.target = reader_->prepare(std::move(frame));
        reader_->start(next);
        ++started_;
    }
}

void Session::readPixels() {
    std::optional<Error> failure;
    try {
        if (reader_->progress())
            dataSilence_ = {};
    } catch (const Tampering& tampering) {
        return finish(Disconnect::Fault, tampering);
    } catch (const Error& error) {
        failure = error;
    }
    while (done_ < reader_->completed()) {
        transfer(done_).arrivalNs = monotonicNs();
        channel_.send(Receipt{.ticket = done_++});
    }
    if (!failure)
        return;
    // The control connection is about to say why, and may still bring answers for the frames that were read.
    reader_.reset();
    poolReadyFd_ = -1;
    dataFailure_ = failure;
    deadlineNs_ = deadlineIn(status_.admitted ? config_.timeout : std::chrono::milliseconds());
}

Frame Session::deliver() {
    FrameTransfer& next = transfer(delivered_++);
    Frame frame = next.target.release();
    Layout layout = frame.layout();
    for (int index = 0; !hasRows(next.format) && index < layout.planeCount; ++index)
        layout.planes[index].length = next.layout.planes[index].length;
    frame.reinterpret(next.format, layout);
    frame.metadata() = next.metadata;
    stampArrival(frame, next.arrivalNs);
    status_.ioBytes += socketBytes(*status_.provider, next.format, next.layout);
    status_.lost = next.offer.missed;
    status_.live = next.offer.live != 0;
    return frame;
}

void Session::sendKeepAlive() {
    if (status_.admitted && !outcome_)
        channel_.send(Receipt{.kind = Kind::KeepAlive});
}

void Session::wait(const Cancel& cancel) {
    watched_ = {channel_.wanted(), {.fd = poolReadyFd_, .events = POLLIN}};
    if (reader_ && !reader_->watch(watched_))
        return;
    if (!reader_ || done_ == started_) {
        cancel.poll(watched_, deadlineNs_ ? Cancel::Timeout(*deadlineNs_ - monotonicNs()) : std::nullopt);
        return;
    }
    // Silence is added up from short waits, so that time in which this process is stopped counts for little.
    constexpr int kSlices = 8;
    const std::chrono::nanoseconds slice = std::chrono::nanoseconds(config_.timeout) / kSlices;
    const int64_t startNs = monotonicNs();
    cancel.poll(watched_, slice);
    dataSilence_ += std::min(slice, std::chrono::nanoseconds(monotonicNs() - startNs));
}

}  // namespace framelane::fabric
