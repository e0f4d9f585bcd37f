// SPDX-License-Identifier: MIT
#include "fabric/library.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "fabric/shared_library.h"

namespace framelane::fabric {
namespace {

constexpr const char* kSettings[] = {
    // With its cache of registrations, verbs lets peers write, and keeps a key alive after fi_close().
    "FI_MR_CACHE_MAX_COUNT=0",
    "FI_MR_CACHE_MONITOR=disabled",
    // Otherwise libinfinipath takes over SIGINT, SIGTERM and the faults.
    "IPATH_NO_BACKTRACE=1",
};

/// Puts the settings in front of the environment. setenv() could free the list under another thread's
/// getenv(); so this makes a new one, and that is never freed.
class Settings {
public:
    Settings() {
        static auto& list = *new std::vector<char*>;
        list.clear();
        for (const char* setting : kSettings)
            list.push_back(const_cast<char*>(setting));
        for (char** entry = environ; entry && *entry; ++entry)
            list.push_back(*entry);
        list.push_back(nullptr);
        environ = ours_ = list.data();
    }
    Settings(const Settings&) = delete;
    Settings& operator=(const Settings&) = delete;
    ~Settings() {
        // If a provider has called setenv(), the old list may be gone.
        if (environ == ours_)
            environ = theirs_;
    }

private:
    char** theirs_ = environ;
    char** ours_ = nullptr;
};

Library load() {
    const Settings settings;
    const SharedLibrary libfabric("libfabric.so.1", "libfabric1");
    Library loaded;
    decltype(&fi_version) version = nullptr;
    libfabric.resolve("fi_getinfo", loaded.getinfo);
    libfabric.resolve("fi_dupinfo", loaded.dupinfo);
    libfabric.resolve("fi_freeinfo", loaded.freeinfo);
    libfabric.resolve("fi_fabric", loaded.fabric);
    libfabric.resolve("fi_strerror", loaded.strerror);
    libfabric.resolve("fi_version", version);
    loaded.version = version();
    if (loaded.version < FI_VERSION(1, 17))
        throw Error(
            ErrorCode::Failed,
            fmt::format("libfabric {}.{} is too old", FI_MAJOR(loaded.version), FI_MINOR(loaded.version)),
            "install 1.17 or later");

    // The first call reads the settings. This one asks for no more than the providers' names.
    fi_info* providers = nullptr;
    if (loaded.getinfo(FI_VERSION(1, 17), nullptr, nullptr, FI_PROV_ATTR_ONLY, nullptr, &providers) == 0)
        loaded.freeinfo(providers);
    return loaded;
}

}  // namespace

const Library& library() {
    static const Library loaded = load();
    return loaded;
}

Error fabricError(std::string_view what, ssize_t number, const std::string& remedy) {
    return {ErrorCode::Failed, fmt::format("{}: {}", what, library().strerror(int(std::abs(number)))),
            remedy};
}

void check(ssize_t result, std::string_view what) {
    if (result < 0)
        throw fabricError(what, result);
}

}  // namespace framelane::fabric
