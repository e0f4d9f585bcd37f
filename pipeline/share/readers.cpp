// SPDX-License-Identifier: MIT
#include "share/readers.h"

#include <fmt/core.h>

namespace framelane::share {

void Readers::forewarn() const {
    if (waiting_.empty() && !state_.clients.empty() && state_.clients.front()->admitted())
        state_.clients.front()->forewarn();
}

void Readers::push(Outgoing outgoing) {
    outgoing.followsDrop |= std::exchange(followsDrop_, false);
    waiting_.push_back(std::move(outgoing));
    advance();
}

void Readers::advance() {
    while (!waiting_.empty()) {
        if (mustWait()) {
            blockedSinceNs_ = blockedSinceNs_.value_or(monotonicNs());
            return;
        }
        deliver(waiting_.front());
        state_.pendingRelease.push_back(std::move(waiting_.front().frame));
        waiting_.erase(waiting_.begin());
        blockedSinceNs_.reset();
    }
}

bool Readers::mustWait() const {
    return !state_.run.live && std::ranges::any_of(state_.clients, [](const std::unique_ptr<Client>& client) {
        return client->isAdmittedReader() && client->isLossless(false) && client->full(false);
    });
}

void Readers::deliver(Outgoing& outgoing) {
    // While nobody reads it, a buffer stays open to editors that are yet to come.
    bool sealed = true;
    if (std::ranges::any_of(state_.clients, &Client::isAdmittedReader)) {
        for (Catalog::Entry* entry : outgoing.entries) {
            if (!entry->seal()) {
                generations_.requestReplacementOf(*entry);
                sealed = false;
            }
        }
    }
    const bool live = state_.run.live;
    for (const std::unique_ptr<Client>& client : state_.clients) {
        if (outgoing.followsDrop || !sealed)
            client->keyFrames.dropped();
        if (sealed && client->isAdmittedReader())
            offerTo(*client, outgoing, live);
        // One that is evicted is told at the end how much it missed.
        if (sealed && client->evicted && !client->isEditor())
            ++client->missed;
    }
    if (!sealed)
        return state_.countDrop();

    const int64_t nowNs = monotonicNs();
    ++state_.delivered;
    memory_ = memoryName(*outgoing.frame.buffers().front());
    deliveries_.add(nowNs);
    latencies_.add(nowNs - outgoing.bornNs);
}

void Readers::offerTo(Client& reader, const Outgoing& outgoing, bool live) {
    // A frame that refers to earlier ones cannot take their place.
    const bool replaces = reader.policy(live) == Policy::Latest && outgoing.frame.metadata().keyFrame;
    if (replaces)
        reader.revokeOffers(state_.pendingRelease);
    if (reader.full(live))
        clients_.drain(reader);
    if (reader.admitted() && replaces && reader.full(live))
        clients_.evict(reader, violation("more frames than its hold"));
    if (!reader.admitted())
        return;

    // A reader that has only just joined may need copies, which start with the next frame.
    const bool readable = reader.canRead(outgoing.entries) &&
                          (reader.trusted || outgoing.masking != Outgoing::Masking::InPlace);
    const bool deliverable = !reader.full(live) && readable && reader.keyFrames.admits(outgoing.frame);
    state_.seenByUntrusted |= deliverable && !reader.trusted && outgoing.masking == Outgoing::Masking::None;
    if (deliverable && reader.offer(outgoing.frame, outgoing.entries, live))
        return;
    if (deliverable && reader.isLossless(live))
        return clients_.evict(reader, Error(ErrorCode::Failed, "it could not be sent a frame's fds",
                                            "give it a smaller `hold`, or raise the limit on open files"));
    reader.keyFrames.dropped();
    ++reader.missed;
}

void Readers::evictLate(NextDeadline& next) {
    if (state_.run.live)
        return;
    const std::chrono::milliseconds timeout = state_.options.timeout;
    for (const std::unique_ptr<Client>& client : state_.clients) {
        const auto blockingSinceNs = [&] {
            return blockedSinceNs_ && client->admitted() && client->full(false)
                       ? std::optional(std::max(*blockedSinceNs_, client->busySinceNs()))
                       : std::nullopt;
        };
        if (client->isAdmittedReader() && client->isLossless(false) &&
            clients_.isLate(*client, timeout, blockingSinceNs, next))
            clients_.evict(
                *client,
                Error(ErrorCode::Failed, fmt::format("it held the stream up for {} ms", timeout.count()),
                      "give `publish` a longer `timeout`, or subscribe with policy=latest"));
    }
}

void Readers::withdrawFramesKnownTo(const Client& editor) {
    for (auto outgoing = waiting_.begin(); outgoing != waiting_.end();) {
        if (!editor.knowsAny(outgoing->entries)) {
            ++outgoing;
            continue;
        }
        state_.pendingRelease.push_back(std::move(outgoing->frame));
        state_.countDrop();
        outgoing = waiting_.erase(outgoing);
        (outgoing == waiting_.end() ? followsDrop_ : outgoing->followsDrop) = true;
    }
    if (waiting_.empty())
        blockedSinceNs_.reset();
    for (const std::unique_ptr<Client>& client : state_.clients)
        if (client->isAdmittedReader())
            client->revokeOffers(state_.pendingRelease);
}

void Readers::describe(StreamStatus& status) const {
    constexpr int64_t kRateWindowNs = 2'000'000'000;
    status.memory = memory_;
    status.frames = state_.delivered;
    status.framesPerSecond = deliveries_.rate(monotonicNs() - kRateWindowNs);
    status.latency = latencies_.latency();
}

}  // namespace framelane::share
