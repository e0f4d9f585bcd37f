// SPDX-License-Identifier: MIT
#include "share/connections.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "base/text.h"
#include "share/access.h"
#include "share/waiting_mark.h"

namespace framelane::share {
namespace {

/// Connections that are not admitted yet.
constexpr size_t kMaxNewcomers = 128;
/// From one client, before the others have their turn.
constexpr int kMessagesInTurn = 8;
constexpr int64_t kAcceptPauseNs = 100'000'000;
constexpr int64_t kDirectoryCheckNs = 250'000'000;

// The poller's keys, beside the clients' ids.
constexpr uint64_t kReadersKey = UINT64_MAX;
constexpr uint64_t kEditorsKey = UINT64_MAX - 1;
constexpr uint64_t kRetiredKey = UINT64_MAX - 2;
constexpr uint64_t kWakeUpKey = UINT64_MAX - 3;

/// So that the name is taken again in the same place, whatever the working directory is by then.
ShareOptions withAbsoluteDirectory(ShareOptions place) {
    place.directory = std::filesystem::absolute(searchPath(place.directory).front());
    return place;
}

}  // namespace

Connections::Connections(StreamState& state, ClientHandler& clients, Editors& editors, Readers& readers,
                         ShareOptions place)
    : state_(state),
      clients_(clients),
      editors_(editors),
      readers_(readers),
      place_(withAbsoluteDirectory(std::move(place))),
      directory_(place_.directory),
      editGroup_(place_.editGroup.empty() ? std::nullopt : std::optional(requireGroup(place_.editGroup))),
      listener_(std::make_unique<Listener>(state.name, place_)) {
    editors_.positions().keepMarksIn(directory_);
    watchListener(true);
}

void Connections::run(const Cancel& end) noexcept {
    try {
        state_.poller.add(state_.catalog.retiredFd(), kRetiredKey);
        state_.poller.add(state_.wakeUp.fd(), kWakeUpKey);
        state_.poller.add(end.fd(), kWakeUpKey);
        state_.poller.add(state_.run.stop.fd(), kWakeUpKey, EPOLLIN | EPOLLONESHOT);
        std::array<epoll_event, 32> events{};
        for (int64_t checkedNs = monotonicNs(); !end.requested();) {
            if (monotonicNs() - checkedNs >= kDirectoryCheckNs) {
                listenAgainIfRemoved();
                checkedNs = monotonicNs();
            }
            const auto timeout = [&] {
                const StreamLock lock(state_);
                return std::chrono::ceil<std::chrono::milliseconds>(keepDeadlines());
            }();
            for (const epoll_event& event :
                 state_.poller.wait(events, int(std::max<int64_t>(timeout.count(), 0)))) {
                const StreamLock lock(state_);
                handle(event.data.u64);
                editors_.advance();
            }
        }
        // An editor that has just left cleanly must not stay required for the next publisher.
        const StreamLock lock(state_);
        for (const std::unique_ptr<Client>& client : state_.clients)
            if (client->isEditor())
                clients_.drain(*client);
    } catch (const std::exception& error) {
        const StreamLock lock(state_);
        state_.fail(error);
    }
}

/// Returns the time within which to call it again.
std::chrono::nanoseconds Connections::keepDeadlines() {
    NextDeadline next{std::chrono::nanoseconds(kDirectoryCheckNs)};
    editors_.positions().warnOfInherited();
    editors_.evictLate(next);
    readers_.evictLate(next);
    editors_.advance();
    std::erase_if(state_.clients, [](const auto& client) { return client->state == Client::State::Gone; });

    // Otherwise the publisher of a stream that we relay would evict us for our own reader's slowness.
    if (!state_.run.live) {
        if (state_.closing || editors_.size() + readers_.waiting().size() > 0)
            state_.run.sendKeepAlive();
        next.within(kKeepAliveInterval);
    }
    if (acceptPausedUntilNs_ && monotonicNs() >= *acceptPausedUntilNs_)
        watchListener(true);
    if (acceptPausedUntilNs_)
        next.within(std::chrono::nanoseconds(kAcceptPauseNs));
    return next.time();
}

void Connections::handle(uint64_t key) {
    if (key == kWakeUpKey) {
        state_.wakeUp.lower();
    } else if (key == kReadersKey || key == kEditorsKey) {
        accept(key == kEditorsKey);
    } else if (key == kRetiredKey) {
        const std::vector<uint64_t> buffers = state_.catalog.takeRetired();
        editors_.forget(buffers);
        for (const std::unique_ptr<Client>& client : state_.clients)
            client->retire(buffers);
    } else if (Client* client = state_.find(key)) {
        clients_.drain(*client, kMessagesInTurn);
    }
}

void Connections::watchListener(bool watch) {
    if (watch)
        acceptPausedUntilNs_.reset();
    if (!listener_)
        return;
    for (const bool forEditors : {false, true}) {
        state_.poller.remove(listener_->fd(forEditors));
        if (watch)
            state_.poller.add(listener_->fd(forEditors), forEditors ? kEditorsKey : kReadersKey);
    }
}

bool Connections::accept(bool forEditors) {
    if (!listener_)
        return false;
    Fd fd(accept4(listener_->fd(forEditors), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!fd && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
        // We are out of fds or memory. The connection stays in the backlog, where it would keep us spinning.
        watchListener(false);
        acceptPausedUntilNs_ = monotonicNs() + kAcceptPauseNs;
    }
    if (!fd)
        return false;
    const bool mayEdit = forEditors || peerMayEdit(fd.get(), editGroup_);
    Client& client = *state_.clients.emplace_back(std::make_unique<Client>(
        ++lastClientId_, Socket(std::move(fd)), forEditors, dmaBufAccess(state_.options, mayEdit),
        mayEdit || state_.options.dmaBuf == true));
    try {
        state_.poller.add(client.socket.fd(), client.id);
    } catch (const Error&) {
        clients_.remove(client);
    }
    clients_.drain(client, kMessagesInTurn);
    dropExcessNewcomers();
    return true;
}

void Connections::acceptBacklog() {
    for (size_t count = 0; count < kMaxSubscribers && (accept(false) || accept(true));)
        ++count;
}

/// A flood displaces its own connections: the oldest of the process that has the most.
void Connections::dropExcessNewcomers() {
    if (size_t(std::ranges::count_if(state_.clients, &Client::isNewcomer)) <= kMaxNewcomers)
        return;
    struct Process {
        int connections = 0;
        Client* oldest = nullptr;
    };
    std::map<std::pair<uid_t, pid_t>, Process> processes;
    Process largest;
    for (const std::unique_ptr<Client>& client : state_.clients) {
        if (!client->isNewcomer())
            continue;
        Process& process =
            processes.try_emplace({client->peer.uid, client->peer.pid}, Process{0, client.get()})
                .first->second;
        if (++process.connections > largest.connections)
            largest = process;
    }
    clients_.remove(*largest.oldest);
}

bool Connections::anyWaiting() {
    // In this order, because a subscriber clears its mark only after it has connected.
    if (WaitingMark::exists(directory_, state_.name))
        return true;
    const std::lock_guard listenerLock(listenerMutex_);
    if (!listener_)
        return false;
    std::array<pollfd, 2> backlog{{{listener_->fd(false), POLLIN, 0}, {listener_->fd(true), POLLIN, 0}}};
    return poll(backlog.data(), backlog.size(), 0) > 0;
}

void Connections::stopListening() {
    const std::lock_guard listenerLock(listenerMutex_);
    std::unique_ptr<Listener> old;
    const StreamLock lock(state_);
    stopped_ = true;
    acceptBacklog();
    watchListener(false);
    old = std::move(listener_);
}

void Connections::listenAgainIfRemoved() {
    const std::lock_guard listenerLock(listenerMutex_);
    if (stopped_ || (listener_ && listener_->intact()))
        return;
    StreamLock lock(state_);
    acceptBacklog();
    watchListener(false);
    std::unique_ptr<Listener> listener = std::move(listener_);
    try {
        lock.unlocked([&] {
            listener.reset();
            listener = std::make_unique<Listener>(state_.name, place_);
        });
    } catch (const Error& error) {
        if (std::exchange(listenProblem_, error.cause()) != error.cause())
            state_.pendingWarnings.push_back(
                "the stream's sockets were removed, and no new subscriber can reach it: " + oneLine(error));
        return;
    }
    listener_ = std::move(listener);
    listenProblem_.clear();
    if (!state_.closing)
        editors_.positions().keepMarksIn(directory_);
    watchListener(true);
    state_.pendingWarnings.push_back(fmt::format("the sockets of {} were removed from {}; listening again",
                                                 quote(state_.name), quote(directory_)));
}

}  // namespace framelane::share
