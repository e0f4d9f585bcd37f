// SPDX-License-Identifier: MIT
#include "framelaned/required_positions.h"

#include <algorithm>
#include <utility>

#include "base/position_marks.h"

namespace framelane::apps {

void RequiredPositions::configure(const Config& config) {
    if (directory_ != config.directory.value)
        removeMarks();
    directory_ = config.directory.value;

    all_.clear();
    std::set<std::string> published;
    for (const auto& [name, stream] : config.streams) {
        all_.insert(stream.requiredEditors.begin(), stream.requiredEditors.end());
        published.insert(stream.published.begin(), stream.published.end());
    }
    for (const EditorPosition& editor : marked_)
        if (!all_.contains(editor))
            PositionMarks(directory_, editor.stream).remove(editor.position);
    std::erase_if(marked_, [&](const EditorPosition& editor) {
        return !all_.contains(editor) || !published.contains(editor.stream);
    });
    // If a mark cannot be made, neither can the publisher's sockets, and the publisher says why.
    for (const EditorPosition& editor : all_)
        if (published.contains(editor.stream) && marked_.insert(editor).second)
            PositionMarks(directory_, editor.stream).add(editor.position);
}

bool RequiredPositions::dropsAnyOf(const StreamConfig& stream) const {
    return !std::ranges::all_of(stream.requiredEditors,
                                [&](const EditorPosition& editor) { return all_.contains(editor); });
}

void RequiredPositions::removeMarks() {
    for (const EditorPosition& editor : std::exchange(marked_, {}))
        PositionMarks(directory_, editor.stream).remove(editor.position);
}

}  // namespace framelane::apps
