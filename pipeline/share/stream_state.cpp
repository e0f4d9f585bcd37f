// SPDX-License-Identifier: MIT
#include "share/stream_state.h"

namespace framelane::share {

Client* StreamState::find(uint64_t id) const {
    const auto found =
        std::ranges::lower_bound(clients, id, {}, [](const auto& client) { return client->id; });
    return found != clients.end() && (*found)->id == id && (*found)->state != Client::State::Gone
               ? found->get()
               : nullptr;
}

void StreamState::countDrop() {
    context.countDropped(1);
    countMissed();
}

void StreamState::countMissed() {
    ++dropped;
    for (const std::unique_ptr<Client>& client : clients)
        if (!client->isEditor() && (client->admitted() || client->evicted))
            ++client->missed;
}

void StreamState::fail(const std::exception& error) {
    if (!failure)
        failure.emplace(ErrorCode::Failed, error.what());
    changed.notify_all();
}

void StreamState::throwIfFailed() const {
    if (failure)
        throw Error(*failure);
}

void StreamLock::unlock() noexcept {
    std::vector<std::string> warnings = std::exchange(state_.pendingWarnings, {});
    // Frames are taken off the list one at a time. If this thread is descheduled, the next to unlock releases
    // the rest, so the pool is never short of more than one.
    for (FrameList& pending = state_.pendingRelease;; lock()) {
        Frame frame;
        if (!pending.empty()) {
            frame = std::move(pending.back());
            pending.pop_back();
        }
        const bool more = !pending.empty();
        state_.mutex.unlock();
        frame = {};
        if (!more)
            break;
    }
    try {
        for (std::string& warning : warnings)
            state_.context.notify(EventKind::Warning, std::move(warning));
    } catch (const std::exception& error) {
        const std::lock_guard guard(state_.mutex);
        state_.fail(error);
    }
}

void StreamLock::runPending() {
    if (!state_.pendingRelease.empty() || !state_.pendingWarnings.empty())
        unlocked([] {});
}

}  // namespace framelane::share
