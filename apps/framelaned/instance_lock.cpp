// SPDX-License-Identifier: MIT
#include "framelaned/instance_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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
    : name_(lockNameFor(configPath)), directory_(directory) {
    const std::string path = directory + "/" + name_;
    // A daemon that is leaving removes the file, perhaps after we opened it.
    while (!covers(directory)) {
        file_.reset(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
        if (file_ && flock(file_.get(), LOCK_EX | LOCK_NB) == 0)
            continue;
        const int number = errno;
        if (number == EWOULDBLOCK)
            throw Error(
                ErrorCode::Failed,
                fmt::format("another framelaned already runs {} in {}", quote(configPath), quote(directory)),
                "send that one SIGHUP to reload the config, or stop it first");
        throw systemError(ErrorCode::Failed, "cannot lock " + quote(path), number,
                          "if another user's daemon left the file, remove it");
    }
    // What a killed daemon of root's leaves must not keep out the directory's owner. For others this fails.
    struct stat own {};
    if (struct stat folder{}; stat(directory.c_str(), &folder) == 0 && fstat(file_.get(), &own) == 0 &&
                              own.st_size == 0 && own.st_nlink == 1)
        std::ignore = fchown(file_.get(), folder.st_uid, gid_t(-1));
}

InstanceLock::~InstanceLock() {
    if (covers(directory_))
        unlink((directory_ + "/" + name_).c_str());
}

bool InstanceLock::covers(const std::string& directory) const {
    struct stat held {};
    struct stat named {};
    return fstat(file_.get(), &held) == 0 && stat((directory + "/" + name_).c_str(), &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

}  // namespace framelane::apps
