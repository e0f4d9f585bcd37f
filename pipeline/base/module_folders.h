// SPDX-License-Identifier: MIT
#pragma once

#include <filesystem>
#include <vector>

namespace framelane {

/// Where modules are looked for: FRAMELANE_PLUGIN_PATH, and then the folder beside this library.
std::vector<std::filesystem::path> moduleFolders();

}  // namespace framelane
