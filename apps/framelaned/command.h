// SPDX-License-Identifier: MIT
// A user's own program, which a table runs in place of a pipeline.
#pragma once

#include <string>
#include <vector>

namespace framelane::apps {

/// The first argument of a process that turns into the user's program.
inline constexpr std::string_view kCommandFlag = "--command";

/// Throws BadInput if the program cannot be found, or may not be run.
void checkCommand(const std::vector<std::string>& command);
/// The files among its words whose change calls for a restart: the program, and Python or shell scripts.
std::vector<std::string> filesRunBy(const std::vector<std::string>& command);

/// The arguments of a Process that runs the command, with `directory` as its stream directory.
std::vector<std::string> commandArguments(const std::string& directory, std::vector<std::string> command);
/// The body of that Process. It returns only by throwing.
[[noreturn]] void runCommand(const std::vector<std::string>& commandLine);

}  // namespace framelane::apps
