// SPDX-License-Identifier: MIT
// A pipeline's process, from the inside.
#pragma once

#include "framelaned/config.h"

namespace framelane::apps {

inline constexpr std::string_view kWorkerFlag = "--worker";

/// The arguments of the Process that runs a stream's pipeline.
std::vector<std::string> workerArguments(const std::string& name, const Launch& launch);

/// The body of that Process. Returns the exit status.
int runWorker(const std::vector<std::string>& commandLine);

}  // namespace framelane::apps
