// SPDX-License-Identifier: MIT
#include "base/ring.h"
#include "fabric/frame_reader.h"
#include "fabric/pixel_cipher.h"
#include "fabric/socket.h"

namespace framelane::fabric {
namespace {

class EncryptedReader final : public FrameReader {
public:
    EncryptedReader(Fd socket, const Token& token, const TlsConnection& tls)
        : socket_(std::move(socket)),
          hello_{.data = 1, .token = token},
          tls_(tls),
          cipher_(PixelCipher::Direction::Decrypt, tls) {}

    const DomainTraits* domain() const override { return nullptr; }
    PreparedFrame prepare(Frame frame) override {
        return PreparedFrame::forCpu(std::move(frame), Access::ReadWrite);
    }
    void start(const FrameTransfer& transfer) override { queue_.push(&transfer); }

    uint64_t completed() const override { return completed_; }

    bool watch(std::vector<pollfd>& fds) const override {
        // With no target, the next frame waits in the socket.
        if (!cipher_.idle())
            fds.push_back(
                {.fd = socket_.get(), .events = short(helloSent_ < sizeof hello_ ? POLLOUT : POLLIN)});
        return !cipher_.idle() || queue_.empty();
    }

    bool progress() override {
        if (helloSent_ < sizeof hello_)
            helloSent_ += sendData(socket_.get(), bytesOf(hello_).subspan(helloSent_));
        if (cipher_.idle()) {
            if (queue_.empty())
                return false;
            const FrameTransfer& next = *queue_.pop();
            cipher_.start(next.target.frame(), next.layout, tls_);
        }
        const bool arrived = receiveChunks();
        if (cipher_.idle() && std::exchange(keyConfirmed_, true))
            ++completed_;
        // A wake-up for each packet would cost more than the decryption.
        if (!cipher_.idle())
            wakeAfterBytes(socket_.get(), cipher_.chunk().size() - received_);
        return arrived;
    }

private:
    /// It stops after a few, so that an earlier frame need not wait long to be delivered.
    bool receiveChunks() {
        constexpr int kChunksPerTurn = 4;
        bool arrived = false;
        for (int turn = 0; turn < kChunksPerTurn && !cipher_.idle(); ++turn) {
            const std::span<uint8_t> missing = cipher_.chunk().subspan(received_);
            const size_t got = receiveData(socket_.get(), missing);
            arrived |= got > 0;
            received_ += got;
            if (got < missing.size())
                break;
            received_ = 0;
            cipher_.transform();
        }
        return arrived;
    }

    Fd socket_;
    Hello hello_;
    size_t helloSent_ = 0;
    const TlsConnection& tls_;
    PixelCipher cipher_;
    size_t received_ = 0;  ///< Of the current chunk.
    Ring<const FrameTransfer*> queue_{kFramesInFlight};
    bool keyConfirmed_ = false;
    uint64_t completed_ = 0;
};

}  // namespace

std::unique_ptr<FrameReader> makeEncryptedReader(const DataSetup& setup, const SocketAddress& server,
                                                 const TlsConnection& tls,
                                                 std::chrono::milliseconds timeout) {
    Fd socket = startConnecting(server, timeout);
    useForData(socket.get());
    return std::make_unique<EncryptedReader>(std::move(socket), setup.token, tls);
}

}  // namespace framelane::fabric
