// SPDX-License-Identifier: MIT
#include "fabric/encrypted_sender.h"

#include "fabric/socket.h"

namespace framelane::fabric {

EncryptedSender::EncryptedSender(Fd socket, const TlsConnection& tls)
    : socket_(std::move(socket)), cipher_(PixelCipher::Direction::Encrypt, tls) {
    useForData(socket_.get());
}

void EncryptedSender::start(const Frame& frame, const TlsConnection& tls) {
    cipher_.start(frame, frame.layout(), tls);
    ++started_;
}

void EncryptedSender::progress() {
    constexpr int kChunksPerTurn = 4;
    for (int turn = 0; turn < kChunksPerTurn && !idle(); ++turn) {
        if (unsent_.empty()) {
            unsent_ = cipher_.chunk();
            cipher_.transform();
        }
        unsent_ = unsent_.subspan(sendData(socket_.get(), unsent_));
        if (!unsent_.empty())
            return;
    }
}

}  // namespace framelane::fabric
