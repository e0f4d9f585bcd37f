// SPDX-License-Identifier: MIT
#pragma once

#include "base/position_marks.h"
#include "share/stream_state.h"

namespace framelane::share {

/// Which editor is at each position, and which positions no frame may skip.
///
/// A position is required if `editors` lists it. It also becomes required when an editor that is not
/// optional starts work there, and stays so until that editor leaves cleanly or an optional one takes its
/// place. So readers get no unedited frame because a masking editor has crashed. Such positions are
/// marked in the stream directory, so that they also outlast the publisher.
class EditorPositions {
public:
    static constexpr int64_t kEnd = INT64_MAX;

    explicit EditorPositions(StreamState& state) : state_(state) {}

    /// Null if no editor is admitted there.
    Client* editorAt(int64_t position) const;
    bool isRequired(int64_t position) const;
    bool anyRequired() const { return !held_.empty() || !state_.options.editors.empty(); }
    /// The lowest position from there on that is required or has an editor; else kEnd.
    int64_t firstFrom(int64_t position) const;
    bool empty() const { return firstFrom(INT64_MIN) == kEnd; }
    /// The required positions that have no editor.
    std::vector<int> absent() const;

    /// Throws if the editor cannot have its position.
    void checkFree(const Client& editor) const;
    void onAdmitted(const Client& editor);
    void onOffer(const Client& editor);
    /// For an editor that is no longer admitted, whenever its state changes. Leaving counts as clean only
    /// once it has finished every frame that it took.
    void onDeparture(Client& editor, bool hasFrames);

    /// Takes over what the stream's last publisher left, once the name is ours. It writes the marks again if
    /// they have been removed.
    void keepMarksIn(const std::string& directory);
    /// Warns once of the positions that were taken over, if their editors are slow to return.
    void warnOfInherited();
    /// At the stream's end. Unless a supervisor may start it again, its next publisher begins afresh.
    void onStreamEnd();

private:
    void hold(int position);
    void release(int position);
    void mark(int position);

    StreamState& state_;
    std::optional<PositionMarks> marks_;
    std::set<int> inherited_;  ///< From the last publisher, and not taken by an editor since.
    int64_t inheritedAtNs_ = 0;
    std::set<int> held_;  ///< Required because of an editor that is or was there.
};

}  // namespace framelane::share
