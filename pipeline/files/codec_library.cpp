// SPDX-License-Identifier: MIT
#include "files/codec_library.h"

#include <dlfcn.h>

#include "base/module_folders.h"
#include "base/text.h"

namespace framelane::files {
namespace {

struct LoadedCodecs {
    const codecs::Library* library = nullptr;
    std::string problem = "is not installed";
};

LoadedCodecs loadCodecs() {
    for (const std::filesystem::path& folder : moduleFolders()) {
        std::error_code absent;
        const std::filesystem::path file = std::filesystem::absolute(folder / "ffmpeg.so", absent);
        if (!std::filesystem::exists(file, absent))
            continue;
        // It stays loaded, as every module does.
        void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
        if (!handle)
            return {.problem = "cannot be loaded: " + printable(dlerror())};
        const auto* module = static_cast<const graph::Module*>(dlsym(handle, "framelane_module"));
        const auto* library = static_cast<const codecs::Library* const*>(dlsym(handle, "framelane_codecs"));
        if (!module || !library || module->interface != graph::kModuleInterface)
            return {.problem = "was built for another release: " + quote(file.string())};
        return {.library = *library};
    }
    return {};
}

const LoadedCodecs& loadedCodecs() {
    static const LoadedCodecs loaded = loadCodecs();
    return loaded;
}

}  // namespace

bool hasCodecLibrary() {
    return loadedCodecs().library != nullptr;
}

const codecs::Library& codecLibrary() {
    if (!hasCodecLibrary())
        throw Error(ErrorCode::BadInput, "this file needs the FFmpeg module, which " + loadedCodecs().problem,
                    std::string(kCodecLibraryRemedy));
    return *loadedCodecs().library;
}

}  // namespace framelane::files
