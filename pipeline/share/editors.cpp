// SPDX-License-Identifier: MIT
#include "share/editors.h"

#include <fmt/core.h>

#include "share/copy_policy.h"

namespace framelane::share {
namespace {

constexpr std::chrono::milliseconds kLiveDeadline{1000};
constexpr std::string_view kCopyForNewEditor =
    "they were waiting for a required editor, in buffers that readers have seen; keep that editor running";

bool isSameFrame(const Frame& one, const Frame& other) {
    return Internals::of(one).lease == Internals::of(other).lease;
}

bool isEvictedEditor(const std::unique_ptr<Client>& client) {
    return client->state == Client::State::Dismissed && client->evicted && client->isEditor();
}

}  // namespace

bool Editors::active() const {
    return !jobs_.empty() || followsDrop_ || !quarantined_.empty() || !positions_.empty() ||
           std::ranges::any_of(state_.clients, isEvictedEditor);
}

size_t Editors::capacity() const {
    size_t frames = 0;
    for (const std::unique_ptr<Client>& client : state_.clients)
        if (client->isAdmittedEditor())
            frames += size_t(client->hold);
    return frames;
}

void Editors::push(Outgoing outgoing) {
    bool usable = true;
    for (const Catalog::Entry* entry : outgoing.entries) {
        if (isQuarantined(*entry)) {
            usable = false;
            generations_.requestReplacementOf(*entry);
        }
    }
    const auto congested = [&] { return state_.run.live && !jobs_.empty() && jobs_.size() >= capacity(); };
    if (congested()) {
        // Their answers may have come, with the connection thread not yet awake to read them.
        for (const std::unique_ptr<Client>& client : state_.clients)
            if (client->isEditor())
                clients_.drain(*client);
        advance();
    }
    if (!usable || congested()) {
        state_.pendingRelease.push_back(std::move(outgoing.frame));
        state_.countDrop();
        followsDrop_ = true;
        return;
    }
    outgoing.followsDrop |= std::exchange(followsDrop_, false);
    const bool writable = outgoing.frame.exclusive();
    jobs_.push_back({.outgoing = std::move(outgoing), .writable = writable});
    advance();
}

void Editors::advance() {
    int64_t barrier = EditorPositions::kEnd;
    for (Job& job : jobs_) {
        route(job, barrier);
        if (!job.lost)
            barrier = std::min(barrier, job.nextPosition);
    }
    while (!jobs_.empty() && jobs_.front().editor == 0) {
        Job& first = jobs_.front();
        if (first.lost) {
            state_.pendingRelease.push_back(std::move(first.outgoing.frame));
            first.counted ? state_.countMissed() : state_.countDrop();
            readers_.noteDrop();
        } else if (awaitsMaskedCopy(first)) {
            state_.wakeAdmission();
            break;
        } else if (first.nextPosition == EditorPositions::kEnd) {
            readers_.push(std::move(first.outgoing));
        } else {
            break;
        }
        jobs_.erase(jobs_.begin());
    }
    readers_.advance();
    state_.changed.notify_all();
}

void Editors::route(Job& job, int64_t barrier) {
    const bool live = state_.run.live;
    while (job.editor == 0 && !job.lost && job.nextPosition != EditorPositions::kEnd) {
        const int64_t position = positions_.firstFrom(job.nextPosition);
        if (position == EditorPositions::kEnd) {
            job.nextPosition = position;
            return;
        }
        Client* editor = positions_.editorAt(position);
        if (!editor) {
            job.lost = live || state_.closing || state_.run.stop.requested();
            return;
        }
        if (position >= barrier || editor->full(live))
            return;
        if (job.writable && editor->canEdit(job.outgoing.entries)) {
            positions_.onOffer(*editor);
            if (positions_.isRequired(position))
                job.outgoing.masking = Outgoing::Masking::InPlace;
            const std::optional<size_t> cell = editor->offer(job.outgoing.frame, job.outgoing.entries, live);
            job.nextPosition = position + 1;
            job.lost = !cell;
            job.editor = cell ? editor->id : 0;
            job.cell = cell.value_or(0);
            continue;
        }

        // The frame is from before the editor came.
        if (job.needsWritableCopy)
            return;
        if (job.writable)
            for (const Catalog::Entry* entry : job.outgoing.entries)
                generations_.requestReplacementOf(*entry);
        const bool required = positions_.isRequired(position);
        if (required && !live && !state_.copiesForbidden()) {
            job.needsWritableCopy = true;
            return state_.wakeAdmission();
        }
        job.nextPosition = position + 1;
        job.lost = required;
        ++editor->missed;
    }
}

bool Editors::copyForEditor(StreamLock& lock) {
    auto job = std::ranges::find_if(
        jobs_, [](const Job& other) { return other.needsWritableCopy && !other.lost && other.editor == 0; });
    if (job == jobs_.end())
        return false;
    Frame original = job->outgoing.frame;
    // The pool is not kept, so the copy's buffer goes with the frame.
    Frame copy = lock.unlocked(
        [&] { return makeCopyFallback(state_).copy(original, kCopyForNewEditor, /*live=*/false, {}); });
    // Meanwhile it may have been lost.
    job = std::ranges::find_if(jobs_, [&](const Job& other) {
        return other.needsWritableCopy && other.editor == 0 && isSameFrame(other.outgoing.frame, original);
    });
    if (job != jobs_.end()) {
        std::swap(job->outgoing.frame, copy);
        job->outgoing.entries = state_.catalog.entriesOf(job->outgoing.frame.buffers());
        job->writable = true;
        job->needsWritableCopy = false;
    }
    state_.pendingRelease.push_back(std::move(original));
    state_.pendingRelease.push_back(std::move(copy));
    return true;
}

bool Editors::awaitsMaskedCopy(const Job& job) const {
    return !job.lost && job.editor == 0 && job.nextPosition == EditorPositions::kEnd &&
           job.outgoing.masking == Outgoing::Masking::InPlace &&
           std::ranges::any_of(state_.clients, &Client::isUntrustedReader);
}

bool Editors::copyForUntrusted(StreamLock& lock, int reserved, const std::stop_token& stop) {
    // As many as the editors hold may be waiting for the readers.
    const int held = reserved + int(capacity());
    lock.unlocked([&] { maskedCopies_.trim(held); });
    if (jobs_.empty() || !awaitsMaskedCopy(jobs_.front()))
        return false;
    Frame original = jobs_.front().outgoing.frame;
    Frame copy;
    std::optional<Error> refusal;
    if (state_.copiesForbidden()) {
        refusal = copyRefusal(kCopyAfterEditors);
    } else {
        try {
            copy = lock.unlocked([&] { return maskedCopies_.copy(original, held, state_.run.live, stop); });
        } catch (const Error& error) {
            refusal = Error(ErrorCode::Failed, "its frames need a copy, which failed: " + oneLine(error));
        }
    }
    if (refusal) {
        for (const std::unique_ptr<Client>& client : state_.clients)
            if (client->isUntrustedReader())
                clients_.refuse(*client, *refusal);
    } else if (!jobs_.empty() && !jobs_.front().lost && isSameFrame(jobs_.front().outgoing.frame, original)) {
        Job& job = jobs_.front();
        job.lost = job.counted = !copy;
        if (copy) {
            std::swap(job.outgoing.frame, copy);
            job.outgoing.entries = state_.catalog.entriesOf(job.outgoing.frame.buffers());
            job.outgoing.masking = Outgoing::Masking::Copied;
        }
    }
    state_.pendingRelease.push_back(std::move(original));
    state_.pendingRelease.push_back(std::move(copy));
    return true;
}

bool Editors::hasFrames(const Client& editor) const {
    return std::ranges::count(jobs_, editor.id, &Job::editor) > 0;
}

void Editors::onRelease(Client& editor, const Release& release) {
    if (!editor.loans().isOut(release.cell, release.ticket))
        return;
    for (Job& job : jobs_) {
        if (job.editor != editor.id || job.cell != release.cell)
            continue;
        if (release.passed != 0)
            editor.readNotes(job.cell, job.outgoing.frame);
        job.lost |= release.passed == 0;
        job.editor = 0;
    }
    if (!editor.admitted()) {
        editor.leftCleanly &= release.passed != 0;
        positions_.onDeparture(editor, hasFrames(editor));
    }
}

void Editors::onDeparture(Client& editor) {
    const bool gone = editor.state == Client::State::Gone;
    for (Job& job : jobs_) {
        if (job.editor != editor.id)
            continue;
        if (!editor.loans().all()[job.cell].frame) {
            // Its offer was revoked before the editor took it.
            job.nextPosition = editor.position;
            job.editor = 0;
        } else if (editor.evicted || gone) {
            job.lost = true;
            job.editor = 0;
            editor.leftCleanly = false;
        }
    }
    positions_.onDeparture(editor, hasFrames(editor));
    if (editor.evicted && gone)
        quarantined_.insert(editor.known().begin(), editor.known().end());
    else if (editor.evicted)
        quarantine(editor);
}

/// An fd cannot be taken back, so none of the buffers that an evicted editor has is delivered any more.
void Editors::quarantine(const Client& editor) {
    if (editor.known().empty())
        return;
    for (Job& job : jobs_)
        job.lost |= editor.knowsAny(job.outgoing.entries);
    readers_.withdrawFramesKnownTo(editor);
    if (generations_.canReplace())
        generations_.requestReplacement();
    else
        state_.pendingWarnings.emplace_back(
            "the pool cannot be replaced, so frames are dropped until that editor hangs up");
}

bool Editors::isQuarantined(const Catalog::Entry& entry) {
    if (quarantined_.contains(entry.id)) {
        // If the buffer must be used again, only the frame that it held when the editor hung up is in doubt.
        if (!generations_.canReplace())
            quarantined_.erase(entry.id);
        return true;
    }
    return std::ranges::any_of(state_.clients, [&](const std::unique_ptr<Client>& client) {
        return isEvictedEditor(client) && client->knows(entry.id);
    });
}

void Editors::forget(std::span<const uint64_t> buffers) {
    for (const uint64_t buffer : buffers)
        quarantined_.erase(buffer);
}

bool Editors::needsNewGeneration(const Client& editor) const {
    // A frame that is past the editor's position will be sealed before the editor sees that buffer.
    const auto hasMemfd = [](const Outgoing& outgoing) {
        return std::ranges::any_of(outgoing.entries, &Catalog::Entry::memfd);
    };
    const auto isPast = [&](const Job& job) {
        return job.nextPosition > editor.position && hasMemfd(job.outgoing);
    };
    return state_.catalog.anySealed() || (state_.seenByUntrusted && !editor.optional) ||
           std::ranges::any_of(jobs_, isPast) || std::ranges::any_of(readers_.waiting(), hasMemfd);
}

std::chrono::milliseconds Editors::deadlineFor(const Client& editor) const {
    // For its first frame it may have a kernel to build.
    const bool hurried = state_.run.live && editor.hasReleased();
    const PublisherOptions& options = state_.options;
    return options.deadline.value_or(hurried ? std::min(kLiveDeadline, options.timeout) : options.timeout);
}

void Editors::evictLate(NextDeadline& next) {
    for (const std::unique_ptr<Client>& client : state_.clients) {
        if (!client->isEditor() || client->evicted || !client->isSubscriber())
            continue;
        const auto editingSinceNs = [&] {
            return hasFrames(*client) ? std::optional(client->busySinceNs()) : std::nullopt;
        };
        if (const auto deadline = deadlineFor(*client);
            clients_.isLate(*client, deadline, editingSinceNs, next))
            clients_.evict(*client, Error(ErrorCode::Failed,
                                          fmt::format("it missed its deadline of {} ms", deadline.count()),
                                          "give `publish` a longer `deadline`"));
    }
}

}  // namespace framelane::share
