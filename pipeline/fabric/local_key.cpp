// SPDX-License-Identifier: MIT
#include "fabric/local_key.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/system.h"
#include "base/text.h"
#include "fabric/errors.h"

namespace framelane::fabric {
namespace {

std::string keyFileName(const Token& name) {
    return fmt::format("serve-{:02x}.key", fmt::join(name, ""));
}

void removeStaleKeys(const std::string& directory) {
    std::string pattern = "serve-";
    for (size_t digit = 0; digit < 2 * sizeof(Token); ++digit)
        pattern += "[0-9a-f]";
    pattern += ".key";
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
         entry.increment(error)) {
        if (fnmatch(pattern.c_str(), entry->path().filename().c_str(), 0) != 0)
            continue;
        const Fd file(open(entry->path().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0)
            unlink(entry->path().c_str());
    }
}

}  // namespace

LocalKeyFile::LocalKeyFile(LocalKeyOptions options) : options_(std::move(options)) {
    std::array<uint8_t, 32> random{};
    fillRandom(random);
    secret_ = fmt::format("{:02x}", fmt::join(random, ""));
    key_ = Key::derive(secret_);
    fillRandom(key_.name);
    path_ = options_.directory + "/" + keyFileName(key_.name);
    removeStaleKeys(options_.directory);
    write();
}

LocalKeyFile::~LocalKeyFile() {
    unlink(path_.c_str());
}

void LocalKeyFile::restore() {
    if (access(path_.c_str(), F_OK) != 0)
        write();
}

void LocalKeyFile::write() {
    const std::string what = "cannot put a key for local pullers in " + quote(options_.directory);
    const std::string remedy =
        "set FRAMELANE_DIR to a directory of your own, for its pullers too, or give both ends a key-file";
    if (const int number = options_.makeDirectory(options_.directory))
        throw systemError(ErrorCode::Failed, what, number, remedy);
    file_.reset(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (const int number = errno; !file_)
        throw systemError(ErrorCode::Failed, what, number, remedy);

    const auto require = [&](bool succeeded, const std::string& advice) {
        if (succeeded)
            return;
        const int number = errno;
        unlink(path_.c_str());
        throw systemError(ErrorCode::Failed, what, number, advice);
    };
    const std::string groupRemedy = "the server's user must be in its `group`";
    require(flock(file_.get(), LOCK_EX) == 0, remedy);
    require(::write(file_.get(), secret_.data(), secret_.size()) == ssize_t(secret_.size()), remedy);
    require(!options_.group || fchown(file_.get(), uid_t(-1), *options_.group) == 0, groupRemedy);
    require(fchmod(file_.get(), options_.group ? 0640 : 0600) == 0, remedy);
}

Key findLocalKey(const Token& name, const std::vector<std::string>& directories) {
    if (name == Token{})
        throw Refusal(ErrorCode::Failed, "the keys differ: it has a key-file, and `pull` has none",
                      "give `serve` and `pull` a key-file with the same contents");
    for (const std::string& directory : directories) {
        const std::string path = directory + "/" + keyFileName(name);
        if (access(path.c_str(), F_OK) != 0)
            continue;
        try {
            return Key::load(path);
        } catch (const Error& error) {
            throw Refusal(ErrorCode::Failed, error.cause(),
                          "pull as the server's user, or give `serve` a `group` that you are in");
        }
    }
    throw Refusal(ErrorCode::Failed,
                  fmt::format("its key is not in the stream directory {}", fmt::join(directories, " or ")),
                  "give `serve` and `pull` the same FRAMELANE_DIR, or the same key-file");
}

}  // namespace framelane::fabric
