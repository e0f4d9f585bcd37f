// SPDX-License-Identifier: MIT
#include "fabric/channel.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/system.h"

namespace framelane::fabric {
namespace {

using MessageLength = uint32_t;
constexpr size_t kLongestToPuller = sizeof(MessageLength) + sizeof(Offer) + kMaxAttachmentBytes;
constexpr size_t kLongestToServer = 256;
/// More than any peer that reads its messages can have waiting.
constexpr size_t kOutboxLimit = size_t{2} * kMaxPullerHold * kLongestToPuller;

}  // namespace

Channel::Channel(Fd socket, const Key& key)
    : socket_(std::move(socket)), key_(key), inbox_(kLongestToServer) {}

Channel::Channel(Fd socket, KeyFinder findKey)
    : socket_(std::move(socket)), findKey_(std::move(findKey)), inbox_(kLongestToPuller) {
    sendHello();
}

pollfd Channel::wanted() const {
    return {.fd = socket_.get(), .events = short(outbox_.empty() ? POLLIN : POLLIN | POLLOUT)};
}

void Channel::sendHello() {
    const Hello hello{.token = key_.name};
    outbox_.assign(bytesOf(hello).begin(), bytesOf(hello).end());
    flush();
}

void Channel::sendBytes(std::span<const uint8_t> head, std::span<const uint8_t> tail) {
    const auto length = MessageLength(head.size() + tail.size());
    message_.resize(sizeof length + length);
    std::ranges::copy(tail,
                      std::ranges::copy(head, std::ranges::copy(bytesOf(length), message_.data()).out).out);
    try {
        if (established())
            tls_->write(message_);
    } catch (const Error&) {
        sendError_ = EPROTO;
    }
    flush();
}

void Channel::flush() {
    if (tls_)
        tls_->drain(outbox_);
    while (!outbox_.empty() && sendError_ == 0) {
        const ssize_t sent = ::send(socket_.get(), outbox_.data(), outbox_.size(), MSG_NOSIGNAL);
        if (sent >= 0)
            outbox_.erase(outbox_.begin(), outbox_.begin() + sent);
        else if (errno == EAGAIN && outbox_.size() <= kOutboxLimit)
            return;
        else if (errno != EINTR)
            sendError_ = errno == EAGAIN ? ENOBUFS : errno;
    }
    outbox_.clear();
}

size_t Channel::readSocket(std::span<uint8_t> bytes) {
    const ssize_t got = retryInterrupted([&] { return recv(socket_.get(), bytes.data(), bytes.size(), 0); });
    const int number = got < 0 && errno != EAGAIN ? errno : got > 0 ? 0 : sendError_;
    if (number == ECONNRESET || number == EPIPE || (got == 0 && number == 0))
        throw HangUp();
    if (number != 0)
        throw systemError(ErrorCode::Failed, "the connection broke", number);
    return size_t(std::max<ssize_t>(got, 0));
}

bool Channel::receiveHello() {
    if (helloBytes_ == hello_.size())
        return tls_.has_value();
    helloBytes_ += readSocket(std::span(hello_).subspan(helloBytes_));
    if (helloBytes_ < hello_.size())
        return false;

    const auto theirs = decode<Hello>(hello_);
    if (theirs.magic != kMagic)
        throw Refusal(ErrorCode::Failed, "it does not speak Framelane's protocol",
                      "check the host and the port");
    if (isServer() && theirs.version == kVersion && theirs.data != 0) {
        dataToken_ = theirs.token;
        return false;
    }
    if (isServer())
        sendHello();
    if (theirs.version != kVersion)
        throw Refusal(
            ErrorCode::Failed,
            fmt::format("it speaks version {} of the protocol, and this is {}", theirs.version, kVersion),
            "use the same release of Framelane on both hosts");
    if (isServer())
        tls_.emplace(TlsConnection::Role::Server, key_);
    else
        tls_.emplace(TlsConnection::Role::Client, findKey_(theirs.token));
    return true;
}

bool Channel::have(size_t bytes) {
    while (end_ - first_ < bytes) {
        std::memmove(inbox_.data(), inbox_.data() + first_, end_ - first_);
        end_ -= std::exchange(first_, 0);
        size_t decrypted = 0;
        try {
            decrypted = tls_->read(std::span(inbox_).subspan(end_));
        } catch (const Error&) {
            flush();  // The alert tells the other end why.
            throw;
        }
        end_ += decrypted;
        if (decrypted > 0)
            continue;
        flush();
        std::array<uint8_t, 4096> ciphertext;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        const size_t got = readSocket(ciphertext);
        if (got == 0)
            return false;
        tls_->feed(std::span(ciphertext).first(got));
    }
    return true;
}

std::span<const uint8_t> Channel::receive() {
    if (!receiveHello() || !have(sizeof(MessageLength)))
        return {};
    const auto length = decodeFront<MessageLength>(std::span(inbox_).subspan(first_));
    if (length < sizeof(Kind) || length > inbox_.size() - sizeof length)
        throw violation("a message of the wrong size");
    if (!have(sizeof length + length))
        return {};
    const std::span<const uint8_t> message = std::span(inbox_).subspan(first_ + sizeof length, length);
    first_ += sizeof length + length;
    return message;
}

}  // namespace framelane::fabric
