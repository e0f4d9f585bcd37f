// SPDX-License-Identifier: MIT
#pragma once

#include <set>

#include "framelaned/config.h"

namespace framelane::apps {

/// The positions of the config's editors that are not optional. Where the config also has the publisher, it
/// marks them as required before that starts, so that no frame gets past an editor that is still starting.
class RequiredPositions {
public:
    void configure(const Config& config);
    /// True if the pipeline edits at a position at which the present config has no such editor.
    bool dropsAnyOf(const StreamConfig& stream) const;
    /// For when every pipeline has stopped. The next daemon makes the marks that its own config needs.
    void removeMarks();

private:
    std::string directory_;
    std::set<EditorPosition> all_;
    std::set<EditorPosition> marked_;
};

}  // namespace framelane::apps
