// SPDX-License-Identifier: MIT
#pragma once

#include <string>

namespace framelane {

/// Reads all of a small file or a pipe. Throws BadInput, calling the file "the `what` PATH", if it cannot be
/// read or is larger than `limitMiB`.
std::string readWholeFile(const std::string& path, std::string_view what, size_t limitMiB,
                          const std::string& remedyIfAbsent);

/// As readWholeFile(), for UTF-8 text that is to be joined to other text. The result has no byte order mark.
std::string readTextFile(const std::string& path, std::string_view what, size_t limitMiB,
                         const std::string& remedyIfAbsent);

}  // namespace framelane
