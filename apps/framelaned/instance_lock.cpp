// SPDX-License-Identifier: MIT
#include "framelaned/instance_lock.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/system.h"
#include "base/text.h"

namespace framelane::apps {
namespace {

/// Editors replace the config itself, so it is known by its folder's inode and its own name.
std::string lockNameFor(const std::string& configPath) {
    std::error_code ignored;
    const std::filesystem::path path =
        std::filesystem::weakly_canonical(std::filesystem::absolute(configPath, ignored), ignored);
    struct stat folder {};
    stat(path.parent_path().c_str(), &folder);
    const std::string identity =
        fmt::format("{}:{}:{}", folder.st_dev, folder.st_ino, path.filename().string());
    return fmt::format("framelaned.{:016x}.lock", std::hash<std::string>()(identity));
}

}  // namespace

InstanceLock::InstanceLock(const std::string& configPath, const std::string& directory)
    : directory_(directory) {
    const std::string path = directory + "/" + lockNameFor(configPath);
    const int number = file_.acquire(path);
    if (number == EWOULDBLOCK)
        throw Error(
            ErrorCode::Failed,
            fmt::format("another framelaned already runs {} in {}", quote(configPath), quote(directory)),
            "send that one SIGHUP to reload the config, or stop it first");
    if (number != 0)
        throw systemError(ErrorCode::Failed, "cannot lock " + quote(path), number,
                          "if another user's daemon left the file, remove it");
}

bool InstanceLock::covers(const std::string& directory) const {
    std::error_code ignored;
    return file_.intact() && std::filesystem::equivalent(directory, directory_, ignored);
}

}  // namespace framelane::apps
