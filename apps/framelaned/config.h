// SPDX-License-Identifier: MIT
// The daemon's config, read and checked as a whole.
#pragma once

#include <framelane/error.h>
#include <framelane/options.h>

#include <chrono>
#include <map>

#include "framelaned/completed_pipeline.h"

namespace framelane::apps {

/// All that a pipeline's process is told. While this stays equal, a reload leaves the process alone.
struct Launch {
    std::string description;
    std::vector<std::string> command;  ///< A program and its arguments, in place of a description.
    std::string directory;
    std::string controlGroup;
    Copies copies = Copies::Warn;
    int threads = 0;
    size_t loadedFilesHash = 0;  ///< Of the contents of StreamConfig::loadedFiles.

    bool operator==(const Launch&) const = default;
};

/// A value that can still prove wrong when it is used.
struct Setting {
    std::string value;
    std::string place;  ///< "FILE:LINE".

    /// `error`, said of this place.
    Error blame(const Error& error) const;
};

struct StreamConfig {
    Launch launch;
    std::vector<std::string> published;  ///< The names of the streams.
    std::vector<std::string> subscribed;
    std::vector<EditorPosition> requiredEditors;
    std::vector<std::string> loadedFiles;  ///< As CompletedPipeline::loadedFiles.
    bool restartAtEnd = false;
    Setting standIn;  ///< From standInFor(), with the place of the pipeline.
};

struct Config {
    Setting directory;  ///< Never empty.
    Setting metrics;    ///< A numeric HOST:PORT, or empty.
    std::chrono::milliseconds timeout{10'000};
    std::map<std::string, StreamConfig> streams;
    std::vector<Setting> groups;
};

/// A number that changes with the contents of the regular files among these.
size_t hashOfFiles(const std::vector<std::string>& paths);

/// Opens no device and changes nothing. Throws BadInput, starting with "FILE:LINE: ".
Config loadConfig(const std::string& path);

}  // namespace framelane::apps
