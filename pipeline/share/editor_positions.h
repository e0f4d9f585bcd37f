// SPDX-License-Identifier: MIT
#pragma once

#include <set>

#include "share/stream_state.h"

namespace framelane::share {

/// Which editor is at each position, and which positions no frame may skip.
///
/// A position is required if `editors` lists it. It also becomes required when an editor that is not
/// optional starts work there, and stays so until that editor leaves cleanly or an optional one takes its
/// place. So readers get no unedited frame because a masking editor has crashed.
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

private:
    StreamState& state_;
    std::set<int> held_;  ///< Required because of an editor that is or was there.
};

}  // namespace framelane::share
