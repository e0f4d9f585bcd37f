// SPDX-License-Identifier: MIT
// A frame's way through the editors, and what follows when one of them fails.
#include <fmt/core.h>

#include "frame/layout.h"
#include "frame/lease.h"
#include "share/server.h"

namespace framelane::share {
namespace {

constexpr std::chrono::milliseconds kLiveDeadline{1000};
constexpr std::chrono::milliseconds kBusyInterval{100};
constexpr std::string_view kCopyForNewEditor =
    "they were waiting for a required editor, in buffers that readers have seen; keep that editor running";

}  // namespace

bool Server::hasEditors() const {
    return !options_.editors.empty() || lineCapacity() > 0;
}

size_t Server::lineCapacity() const {
    size_t frames = 0;
    for (const std::unique_ptr<Client>& client : clients_)
        if (client->admitted() && client->isEditor())
            frames += size_t(client->hold);
    return frames;
}

Client* Server::editorAt(int64_t position) {
    for (const std::unique_ptr<Client>& client : clients_)
        if (client->admitted() && client->isEditor() && client->position == position)
            return client.get();
    return nullptr;
}

void Server::route(Passage& passage, int64_t barrier) {
    while (passage.editor == 0 && !passage.lost && passage.nextPosition != Passage::kEdited) {
        int64_t position = Passage::kEdited;
        const auto consider = [&](int candidate) {
            if (candidate >= passage.nextPosition)
                position = std::min<int64_t>(position, candidate);
        };
        std::ranges::for_each(options_.editors, consider);
        for (const std::unique_ptr<Client>& client : clients_)
            if (client->admitted() && client->isEditor())
                consider(client->position);
        if (position == Passage::kEdited) {
            passage.nextPosition = position;
            return;
        }

        Client* editor = editorAt(position);
        if (!editor) {
            passage.lost = run_.live || closing_ || run_.stop.requested();
            return;
        }
        if (position >= barrier || editor->full())
            return;
        if (passage.editable && editor->canEdit(passage.entries)) {
            passage.nextPosition = position + 1;
            const std::optional<size_t> cell = editor->offer(passage.frame, passage.entries, true, run_.live);
            passage.lost = !cell;
            passage.editor = cell ? editor->id : 0;
            passage.cell = cell.value_or(0);
            continue;
        }
        // The frame is from before the editor came.
        for (const Catalog::Entry* entry : passage.entries)
            if (passage.editable && !passage.stranded)
                renewWithout(*entry);
        const bool required = std::ranges::count(options_.editors, position) > 0;
        if (required && !run_.live && run_.options().copies != Copies::Forbid) {
            passage.stranded = true;
            return askSteward(copyWanted_);
        }
        passage.nextPosition = position + 1;
        ++editor->missed;
        passage.lost = required;
    }
}

void Server::copyStranded(Guard& guard) {
    copyWanted_ = false;
    auto passage = std::ranges::find_if(line_, &Passage::stranded);
    if (passage == line_.end())
        return;
    Frame original = passage->frame;
    Frame copy;
    guard.unlocked([&] {
        context_.countCopy(Side::Input, payloadBytes(original.format(), original.layout()),
                           kCopyForNewEditor);
        // The buffer goes with the frame.
        copy = makeCopier().poolFor(original.format(), original.layout()).tryAcquire();
        copyPixels(original, copy);
        inheritDescription(original, copy);
    });
    // Meanwhile it may have been lost.
    passage = std::ranges::find_if(line_, [&](const Passage& other) {
        return other.stranded && other.editor == 0 &&
               Internals::of(other.frame).lease == Internals::of(original).lease;
    });
    if (passage != line_.end()) {
        std::swap(passage->frame, copy);
        passage->entries = catalog_.entriesOf(passage->frame.buffers());
        passage->editable = true;
        passage->stranded = false;
    }
    spent_.push_back(std::move(original));
    spent_.push_back(std::move(copy));
}

void Server::takeBack(Client& editor, const Release& release) {
    if (!editor.loans().isOut(release.cell, release.ticket))
        return;
    for (Passage& passage : line_) {
        if (passage.editor != editor.id || passage.cell != release.cell)
            continue;
        if (release.passed != 0)
            editor.readNotes(passage.cell, passage.frame);
        passage.lost |= release.passed == 0;
        passage.editor = 0;
    }
}

void Server::recallFrom(Client& editor) {
    editor.revokeOffers(spent_);
    for (Passage& passage : line_) {
        if (passage.editor != editor.id)
            continue;
        if (!editor.loans().all()[passage.cell].frame) {
            // It never took this one.
            passage.nextPosition = editor.position;
            passage.editor = 0;
        } else if (editor.evicted || editor.state == Client::State::Gone) {
            passage.lost = true;
            passage.editor = 0;
        }
    }
}

/// An fd cannot be taken back, so none of the buffers that an evicted editor has is delivered any more.
void Server::quarantine(const Client& editor) {
    if (editor.known().empty())
        return;
    for (Passage& passage : line_)
        for (const Catalog::Entry* entry : passage.entries)
            passage.lost |= editor.knows(entry->id);
    for (const std::unique_ptr<Client>& client : clients_)
        if (client->admitted() && !client->isEditor())
            client->revokeOffers(spent_);
    if (supply_ && *supply_ && (*supply_)->replacer())
        askSteward(renewalWanted_);
    else
        warn("the pool cannot be replaced, so frames are dropped until that editor hangs up");
}

bool Server::isTainted(const Catalog::Entry& entry) {
    if (suspects_.contains(entry.id)) {
        // Where it must be used again, only the frame that it held when the editor hung up is in doubt.
        if (!(*supply_ && (*supply_)->replacer()))
            suspects_.erase(entry.id);
        return true;
    }
    return std::ranges::any_of(clients_, [&](const std::unique_ptr<Client>& client) {
        return client->state == Client::State::Dismissed && client->evicted && client->isEditor() &&
               client->knows(entry.id);
    });
}

/// A buffer of an earlier generation is on its last trip, unless a device is slow to restart.
void Server::renewWithout(const Catalog::Entry& entry) {
    const auto renewed = renewedAt_.find(supply_->get());
    if ((renewed == renewedAt_.end() || entry.generation >= renewed->second) && *supply_ &&
        (*supply_)->replacer() && monotonicNs() >= renewAfterNs_)
        askSteward(renewalWanted_);
}

std::chrono::milliseconds Server::deadlineFor(const Client& editor) const {
    // For its first frame it may have a kernel to build.
    const bool hurried = run_.live && editor.hasReleased();
    return options_.deadline.value_or(hurried ? std::min(kLiveDeadline, options_.timeout) : options_.timeout);
}

std::optional<std::chrono::nanoseconds> Server::expire() {
    std::optional<std::chrono::nanoseconds> soonest;
    const auto callWithin = [&](std::chrono::nanoseconds time) {
        soonest = std::min(soonest.value_or(time), time);
    };
    // Its answer is read first, as it may be we who were held up.
    const auto isLate = [&](Client& client, std::chrono::milliseconds allowed, auto waitingSinceNs) {
        const auto timeLeft = [&] {
            const std::optional<int64_t> sinceNs = waitingSinceNs();
            return allowed - std::chrono::nanoseconds(sinceNs ? monotonicNs() - *sinceNs : 0);
        };
        if (timeLeft().count() <= 0)
            drain(client);
        const std::chrono::nanoseconds left = timeLeft();
        callWithin(left);
        return left.count() <= 0;
    };

    for (const std::unique_ptr<Client>& pointer : clients_) {
        Client& client = *pointer;
        const auto editingSinceNs = [&] {
            return std::ranges::count(line_, client.id, &Passage::editor) > 0
                       ? std::optional(client.busySinceNs())
                       : std::nullopt;
        };
        const auto blockingSinceNs = [&] {
            return blockedSinceNs_ && client.admitted() && client.full()
                       ? std::optional(std::max(*blockedSinceNs_, client.busySinceNs()))
                       : std::nullopt;
        };
        if (client.state != Client::State::Admitted && client.state != Client::State::Dismissed)
            continue;
        if (client.isEditor() && !client.evicted) {
            if (const auto deadline = deadlineFor(client); isLate(client, deadline, editingSinceNs))
                evict(client, Error(ErrorCode::Failed,
                                    fmt::format("it missed its deadline of {} ms", deadline.count()),
                                    "give `publish` a longer `deadline`"));
        } else if (client.role == Role::Queue && isLate(client, options_.timeout, blockingSinceNs)) {
            evict(client, Error(ErrorCode::Failed,
                                fmt::format("it held the stream up for {} ms", options_.timeout.count()),
                                "give `publish` a longer `timeout`, or subscribe with policy=latest"));
        }
    }

    // Or the publisher of the stream that we relay would evict us for our own laggard's fault.
    if (!run_.live && !closing_) {
        if (!begun_ || !line_.empty())
            run_.sendKeepAlive();
        callWithin(kBusyInterval);
    }
    return soonest;
}

}  // namespace framelane::share
