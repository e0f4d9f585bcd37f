// SPDX-License-Identifier: MIT
#include "files/codec_library.h"

#include <dlfcn.h>

#include "base/module_files.h"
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
        try {
            const void* library = dlsym(openModule(file).handle, "framelane_codecs");
            if (!library)
                throw Error(ErrorCode::Failed, "it has no codecs");
            return {.library = *static_cast<const codecs::Library* const*>(library)};
        } catch (const Error& error) {
            return {.problem = "cannot be loaded from " + quote(file.string()) + ": " + error.cause()};
        }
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
