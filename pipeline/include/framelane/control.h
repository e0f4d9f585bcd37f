// SPDX-License-Identifier: MIT
// Watching and changing the pipelines that run on this host, through their control sockets. Any thread may
// use all of it.
#pragma once

#include <framelane/export.h>

#include <chrono>
#include <string>
#include <vector>

namespace framelane {

struct PipelineStatus {
    std::string name;
    std::string directory;
    /// Why the pipeline could not be asked. If this is not empty, nothing below is known.
    std::string problem;

    int pid = 0;         ///< In the asker's PID namespace; 0 if it is outside that.
    std::string report;  ///< The figures so far, as JSON in the form that toJson() gives.
};

struct ControlOptions {
    /// The stream directory. By default streamDirectory(), then /run/framelane.
    std::string directory{};
    /// How long to wait for answers, in all.
    std::chrono::milliseconds timeout{2000};
};

/// Asks every running pipeline, in order of name.
FRAMELANE_API std::vector<PipelineStatus> listPipelines(const ControlOptions& options = {});

/// Throws BadInput if no pipeline has that name, and Failed if it cannot be asked.
FRAMELANE_API PipelineStatus queryPipeline(const std::string& name, const ControlOptions& options = {});

/// Pipeline::set() from another process. Each assignment is "STAGE.PROPERTY=VALUE". If the pipeline refuses
/// one, this throws its error, and nothing has changed.
FRAMELANE_API void setProperties(const std::string& name, const std::vector<std::string>& assignments,
                                 const ControlOptions& options = {});

}  // namespace framelane
