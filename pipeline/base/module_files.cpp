// SPDX-License-Identifier: MIT
#include "base/module_files.h"

#include <dlfcn.h>
#include <fmt/core.h>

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

OpenedModule openModule(const std::filesystem::path& file) {
    void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        throw Error(ErrorCode::Failed, printable(dlerror()));
    const auto* module = static_cast<const graph::Module*>(dlsym(handle, "framelane_module"));
    if (!module)
        throw Error(ErrorCode::Failed, "it has no FRAMELANE_MODULE");
    if (module->interface != graph::kModuleInterface)
        throw Error(
            ErrorCode::Failed,
            fmt::format("it was built for version {} of the module interface, and this is {}; build it again",
                        module->interface, graph::kModuleInterface));
    return {handle, module};
}

}  // namespace framelane
