// SPDX-License-Identifier: MIT
// The token and the certificate lie in small files, which outlast the process.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace framelane::view {

/// Returns $STATE_DIRECTORY under systemd, and else framelane/ in $XDG_STATE_HOME or ~/.local/state. It
/// creates the folder, for this user alone. `remedy` is for the error if that fails.
std::filesystem::path stateFolder(const std::string& remedy);

/// Returns the text of a file of at most 1 MiB, without a byte order mark and surrounding white space.
std::string readSmallFile(const std::filesystem::path& path, const std::string& remedy);

/// Returns the file's text. If the file is missing, or `stale` says so of its text, it is first replaced by
/// what `make` returns, for this user alone. Processes that start together all get the same text.
std::string keptFile(const std::filesystem::path& path, const std::string& remedy,
                     const std::function<std::string()>& make,
                     const std::function<bool(const std::string&)>& stale = {});

}  // namespace framelane::view
