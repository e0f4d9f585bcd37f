// SPDX-License-Identifier: MIT
#include "share/copy_policy.h"

#include <cstdlib>

#include "base/text.h"
#include "frame/supply.h"
#include "lending/exposure.h"

namespace framelane::share {
namespace {

constexpr std::string_view kCopyWithoutFd =
    "their memory is neither a dma-buf nor a memfd that can be sealed; make them in a pool, and do not map a "
    "file";
constexpr std::string_view kCopyOutOfSharedFile =
    "they share their memfd with other buffers, which readers must not see, and there is no dma-buf to send "
    "instead; use another allocator, or allow dma-bufs and /dev/udmabuf";
constexpr std::string_view kCopyWithoutMemfd =
    "they lie in dma-bufs, which dma-buf=false keeps from readers; use memory=import, or allow dma-bufs";
constexpr std::string_view kCopyForEditors =
    "editors must write them, and they are shared or read-only; publish them from a pool, on a branch of "
    "their own";

/// Why not even the most trusted reader could be given the buffer.
std::string_view whyUnshareable(const Catalog::Entry& entry, const PublisherOptions& options) {
    if (entry.readerFds(false, dmaBufAccess(options, /*mayEdit=*/true)))
        return {};
    if (entry.sharesFile)
        return kCopyOutOfSharedFile;
    return entry.buffer.dmaBuf() >= 0 ? kCopyWithoutMemfd : kCopyWithoutFd;
}

bool hasOnlyWritableFds(const Catalog::Entry& entry, const PublisherOptions& options) {
    return !options.dmaBuf && !entry.memfd && entry.buffer.dmaBuf() >= 0 && entry.readOnlyDmaBuf < 0;
}

}  // namespace

Error copyRefusal(std::string_view reason) {
    return {ErrorCode::Failed, "its frames would need a copy, which its publisher forbids",
            std::string(reason)};
}

BufferRequirements publishingRequirements() {
    constexpr size_t kPitch = 256;
    return {.pitchAlignment = kPitch, .spareBytes = pageSize(), .published = true};
}

lending::CopyFallback makeCopyFallback(const StreamState& state) {
    // The copies need memfds of their own, which not every allocator that the user can choose gives.
    const char* chosen = secure_getenv("FRAMELANE_ALLOCATOR");
    const bool udmabuf =
        state.options.dmaBuf != false && (!chosen || !*chosen || lowerCase(chosen) == "udmabuf");
    return {publishingRequirements(), udmabuf ? Allocator::Default : Allocator::Memfd, state.context};
}

std::string_view CopyPolicy::whyCopy(const StreamConfig& config, const PublisherOptions& options) {
    Catalog catalog;
    std::string_view reason = whyUnshareable(Catalog::Entry(catalog, *config.buffers.front()), options);
    if (reason.empty())
        reason = lending::whyExposed(config);
    return reason.empty() && !options.editors.empty() && !config.sharedBecause.empty() ? kCopyForEditors
                                                                                       : reason;
}

std::string_view CopyPolicy::whyExposed(const Frame& frame) {
    if (exposedBecause_.empty() || exposedFormat_ != frame.format()) {
        // Memory with no fd is copied anyway, for a reason that has a better remedy.
        const Buffer& first = *frame.buffers().front();
        const bool hasFd = first.dmaBuf() >= 0 || (first.file() >= 0 && first.origin() != "file");
        exposedBecause_ = hasFd ? lending::whyExposed(frame) : std::string_view();
        exposedFormat_ = frame.format();
    }
    return exposedBecause_;
}

std::string_view CopyPolicy::whyCopy(const Frame& frame, const Catalog::Entries& entries) {
    for (const Catalog::Entry* entry : entries)
        if (const std::string_view reason = whyUnshareable(*entry, state_.options); !reason.empty())
            return reason;
    if (copiesForEditors(frame, entries))
        return kCopyForEditors;
    if (copiesForOtherUsers(entries))
        return kCopyForOtherUsers;
    return copiesAfterInPlaceStage(frame) ? kCopyAfterInPlaceStage : std::string_view();
}

bool CopyPolicy::copiesAfterInPlaceStage(const Frame& frame) {
    // Behind a required editor, such readers get copies anyway.
    if (!editedInPlace(frame) || positions_.anyRequired())
        return false;
    for (const std::unique_ptr<Client>& client : state_.clients) {
        if (!client->isUntrustedReader())
            continue;
        if (!state_.copiesForbidden())
            return true;
        clients_.refuse(*client, copyRefusal(kCopyAfterInPlaceStage));
    }
    return false;
}

void CopyPolicy::expect(const Buffer& buffer) {
    Catalog catalog;
    state_.onlyWritableFds = hasOnlyWritableFds(Catalog::Entry(catalog, buffer), state_.options);
}

bool CopyPolicy::copiesForOtherUsers(const Catalog::Entries& entries) {
    state_.onlyWritableFds = std::ranges::any_of(
        entries, [&](const Catalog::Entry* entry) { return hasOnlyWritableFds(*entry, state_.options); });
    if (!state_.onlyWritableFds)
        return false;
    for (const std::unique_ptr<Client>& client : state_.clients) {
        if (!client->isAdmittedReader() || client->canRead(entries))
            continue;
        if (!state_.copiesForbidden())
            return true;
        clients_.refuse(*client, copyRefusal(kCopyForOtherUsers));
    }
    return false;
}

bool CopyPolicy::copiesForEditors(const Frame& frame, const Catalog::Entries& entries) {
    if (positions_.empty())
        return copyingForEditors_ = false;

    Supply* supply = supplyOf(frame);
    const bool closedToSome = std::ranges::any_of(state_.clients, [&](const std::unique_ptr<Client>& client) {
        return client->isAdmittedEditor() && !client->canEdit(entries);
    });
    // The decision lasts, or a race with another branch would make it anew for each frame.
    copyingForEditors_ |= !frame.exclusive() || (closedToSome && !(supply && supply->replacer()));
    if (copyingForEditors_ && state_.options.editors.empty() && state_.copiesForbidden()) {
        for (const std::unique_ptr<Client>& client : state_.clients)
            if (client->isAdmittedEditor())
                clients_.refuse(*client, copyRefusal(kCopyForEditors));
        copyingForEditors_ = false;
    }
    return copyingForEditors_;
}

}  // namespace framelane::share
