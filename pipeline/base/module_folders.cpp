// SPDX-License-Identifier: MIT
#include "base/module_folders.h"

#include <dlfcn.h>

#include <cstdlib>

#include "base/text.h"

namespace framelane {

std::vector<std::filesystem::path> moduleFolders() {
    std::vector<std::filesystem::path> folders;
    if (const char* path = secure_getenv("FRAMELANE_PLUGIN_PATH"))
        for (const std::string_view folder : split(path, ':'))
            if (!folder.empty())
                folders.emplace_back(folder);
    if (Dl_info library{}; dladdr(reinterpret_cast<void*>(&moduleFolders), &library) != 0)
        folders.push_back(std::filesystem::path(library.dli_fname).parent_path() / "framelane");
    return folders;
}

}  // namespace framelane
