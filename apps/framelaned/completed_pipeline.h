// SPDX-License-Identifier: MIT
// Turns a configured pipeline into the one that runs, and checks it as far as opening nothing allows.
#pragma once

#include <string>
#include <vector>

namespace framelane::apps {

/// What a stream's table gives each stage that shares frames, unless the stage says otherwise.
struct PublishDefaults {
    std::string stream;
    std::string group;
    std::string editGroup;
};

struct EditorPosition {
    std::string stream;
    int position = 0;

    auto operator<=>(const EditorPosition&) const = default;
};

struct CompletedPipeline {
    /// Spelt one way, however the config spaced and quoted it.
    std::string description;
    std::vector<std::string> published;
    std::vector<std::string> subscribed;
    std::vector<EditorPosition> requiredEditors;  ///< Its own editors, unless they are optional.
    std::vector<std::string> groups;
    /// Files that stages load as they start, such as kernels, tables and keys.
    std::vector<std::string> loadedFiles;
    /// What no other pipeline may do as well: "publish the stream 'cam'".
    std::vector<std::string> claims;
    /// Its first source is another pipeline's stream, which may come back after it has ended.
    bool follows = false;
};

/// Throws BadInput.
CompletedPipeline completePipeline(std::string_view description, const PublishDefaults& defaults);

}  // namespace framelane::apps
