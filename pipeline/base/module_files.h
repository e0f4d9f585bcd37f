// SPDX-License-Identifier: MIT
// Finding and opening the shared libraries that are modules.
#pragma once

#include <framelane/plugin.h>

#include <filesystem>
#include <vector>

namespace framelane {

/// Where modules are looked for: FRAMELANE_PLUGIN_PATH, and then the folder beside this library.
std::vector<std::filesystem::path> moduleFolders();

struct OpenedModule {
    void* handle = nullptr;  ///< For dlsym().
    const graph::Module* module = nullptr;
};

/// The module stays loaded, as frames and errors that its code made may outlive every pipeline. Throws if
/// the file is no module, or one for another version of the interface.
OpenedModule openModule(const std::filesystem::path& file);

}  // namespace framelane
