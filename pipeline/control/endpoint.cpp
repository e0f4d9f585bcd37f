// SPDX-License-Identifier: MIT
#include "control/endpoint.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/system.h"
#include "base/text.h"
#include "share/access.h"

namespace framelane::control {
namespace {

const char* const kControlEnding = ".control";

std::string controlLockPath(const std::string& directory, const std::string& name) {
    return fmt::format("{}/{}{}.lock", directory, name, kControlEnding);
}

}  // namespace

std::unique_ptr<Endpoint> Endpoint::listen(const std::string& directory, const std::string& name,
                                           const std::string& group) {
    auto endpoint = std::make_unique<Endpoint>();
    int number = share::makeDirectory(directory);
    if (number == 0)
        number = endpoint->lock_.acquire(controlLockPath(directory, name));
    if (number == EWOULDBLOCK)
        return nullptr;
    if (number != 0)
        throw systemError(
            ErrorCode::Failed,
            fmt::format("cannot make the control socket of {} in {}", quote(name), quote(directory)), number,
            "choose another name, or set FRAMELANE_DIR to a directory of your own");
    endpoint->socket_.emplace(directory, name + kControlEnding,
                              share::NamedSocket::Options{.group = group, .mode = 0600, .type = SOCK_STREAM});
    return endpoint;
}

std::vector<std::string> pipelineNamesIn(const std::string& directory) {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error); entry != end(entry);
         entry.increment(error)) {
        const std::filesystem::path& path = entry->path();
        if (path.extension() == kControlEnding && isPlainName(path.stem().string()) &&
            entry->is_socket(error))
            names.push_back(path.stem());
    }
    std::ranges::sort(names);
    return names;
}

share::Connection connectToPipeline(const std::string& directory, const std::string& name) {
    return share::connectToSocket(directory, name + kControlEnding, SOCK_STREAM);
}

void removeIfDead(const std::string& directory, const std::string& name) {
    if (LockFile lock; lock.acquire(controlLockPath(directory, name)) == 0)
        unlink(fmt::format("{}/{}{}", directory, name, kControlEnding).c_str());
}

}  // namespace framelane::control
