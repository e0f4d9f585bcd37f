// SPDX-License-Identifier: MIT
#include "fabric/loopback_pair.h"

#include "base/system.h"

namespace framelane::fabric {

LoopbackPair::LoopbackPair(Provider provider, const SocketAddress& local)
    : ownerDomain_(std::make_shared<Domain>(provider, local)), passive_(ownerDomain_) {
    readerDomain_ = std::make_shared<Domain>(provider, local, local.withPort(passive_->port()));
    reader_.emplace(readerDomain_, passive_->token());
    for (const int64_t startNs = monotonicNs(); !owner_ || !owner_->connected() || !reader_->connected();)
        turn(startNs);
    passive_.reset();
}

size_t LoopbackPair::turn(int64_t sinceNs) {
    constexpr int kTurnMs = 100;
    if (constexpr int64_t kPatienceNs = 60'000'000'000; monotonicNs() - sinceNs > kPatienceNs)
        throw Error(ErrorCode::Failed, "the provider does not answer a connection from this host to itself");
    std::vector<pollfd> fds;
    if (reader_->watch(fds) && (owner_ ? owner_->watch(fds) : passive_->watch(fds)))
        poll(fds.data(), fds.size(), kTurnMs);
    if (owner_)
        owner_->progress();
    else
        owner_ = passive_->admit();
    return reader_->progress().size();
}

void LoopbackPair::read(const RegionAddress& into, const RegionAddress& from, size_t bytes) {
    const int64_t startNs = monotonicNs();
    for (size_t offset = 0; offset < bytes;) {
        const size_t piece = std::min(bytes - offset, reader_->longestRead());
        while (!reader_->read(into, offset, {.key = from.key, .address = from.address}, piece, this))
            turn(startNs);
        while (turn(startNs) == 0) {
        }
        offset += piece;
    }
}

}  // namespace framelane::fabric
