// SPDX-License-Identifier: MIT
#pragma once

#include "lending/copy_fallback.h"
#include "share/client_handler.h"
#include "share/editor_positions.h"

namespace framelane::share {

/// What a pool that is made for publishing gives to importers that come later.
BufferRequirements publishingRequirements();
/// Makes copies that any reader can be given.
lending::CopyFallback makeCopyFallback(const StreamState& state);

/// Why a reader that may not write needs a copy of frames whose only fds can write: the cause, then the
/// remedy.
inline constexpr std::string_view kCopyForOtherUsers =
    "their only fd can write, and a reader is another user who may not edit; give `publish` dma-buf=true or "
    "an `edit-group`, or use memory that is a memfd";

/// The same, for frames that a stage of the publisher's own pipeline has changed in place.
inline constexpr std::string_view kCopyAfterInPlaceStage =
    "a stage changes them in place, and a reader who may not edit could watch them before that; let the "
    "stage make new frames, or give `publish` dma-buf=true or an `edit-group`";

/// The refusal of a subscriber that would need a copy, where copies are forbidden.
Error copyRefusal(std::string_view reason);

/// Decides which frames cannot be published where they lie. The reasons give the cause and then the remedy,
/// and are empty if there is no copy.
class CopyPolicy {
public:
    CopyPolicy(StreamState& state, ClientHandler& clients, const EditorPositions& positions)
        : state_(state), clients_(clients), positions_(positions) {}

    /// For the frames that are coming, whoever subscribes.
    static std::string_view whyCopy(const StreamConfig& config, const PublisherOptions& options);
    /// As lending::whyExposed(), but a reason lasts until the format changes. For the thread that publishes;
    /// it needs no lock.
    std::string_view whyExposed(const Frame& frame);
    /// For a frame that is not exposed, and the present subscribers. If copies are forbidden, it refuses the
    /// subscribers that would need one, as nobody who merely connects must be able to end the stream.
    std::string_view whyCopy(const Frame& frame, const Catalog::Entries& entries);
    /// Notes whether readers of such buffers can be given an fd that does not write, before any frame shows
    /// it.
    void expect(const Buffer& buffer);

private:
    bool copiesForEditors(const Frame& frame, const Catalog::Entries& entries);
    bool copiesForOtherUsers(const Catalog::Entries& entries);
    bool copiesAfterInPlaceStage(const Frame& frame);

    StreamState& state_;
    ClientHandler& clients_;
    const EditorPositions& positions_;
    bool copyingForEditors_ = false;
    std::string_view exposedBecause_;
    VideoFormat exposedFormat_;
};

}  // namespace framelane::share
