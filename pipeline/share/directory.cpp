// SPDX-License-Identifier: MIT
// Names, paths, locks and permissions of streams.
#include "share/directory.h"

#include <fmt/core.h>
#include <framelane/streams.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "share/access.h"

namespace framelane {
namespace {

constexpr std::string_view kSystemDirectory = "/run/framelane";

std::string socketName(const std::string& stream, bool forEditors) {
    return forEditors ? stream + ".edit" : stream;
}

}  // namespace

void checkStreamName(std::string_view name) {
    checkPlainName(name, "stream");
}

std::string streamDirectory() {
    if (const char* given = secure_getenv("FRAMELANE_DIR"); given && *given)
        return given;
    if (const char* runtime = secure_getenv("XDG_RUNTIME_DIR"); runtime && *runtime)
        return std::string(runtime) + "/framelane";
    return std::string(kSystemDirectory);
}

namespace share {

std::vector<std::string> searchPath(const std::string& given) {
    std::vector<std::string> path{given.empty() ? streamDirectory() : given};
    if (given.empty() && path.front() != kSystemDirectory)
        path.emplace_back(kSystemDirectory);
    return path;
}

std::string socketPath(const std::string& directory, const std::string& stream, bool forEditors) {
    return directory + "/" + socketName(stream, forEditors);
}

Connection connectTo(const std::string& directory, const std::string& stream, bool forEditors) {
    return connectToSocket(directory, socketName(stream, forEditors));
}

Listener::Listener(const std::string& stream, const ShareOptions& options) {
    const std::string directory = searchPath(options.directory).front();
    const auto failure = [&](const std::string& what, int number, const std::string& remedy) {
        return systemError(
            ErrorCode::Failed,
            fmt::format("cannot publish {} in {}: cannot {}", quote(stream), quote(directory), what), number,
            remedy);
    };
    const std::string useOwnDirectory =
        "set FRAMELANE_DIR to a directory of your own, for its subscribers too";
    if (const int number = makeDirectory(directory))
        throw failure("create the directory", number, useOwnDirectory);

    const std::string lockPath = directory + "/" + stream + ".lock";
    const int number = lock_.acquire(lockPath);
    if (number == EWOULDBLOCK)
        throw Error(ErrorCode::Failed,
                    fmt::format("the stream {} is already published in {}", quote(stream), quote(directory)),
                    "stop its publisher, which `framelane streams` shows, or choose another name");
    if (number != 0)
        throw failure("open " + stream + ".lock", number,
                      access(lockPath.c_str(), F_OK) == 0
                          ? "another user has that name; if its publisher is dead, remove the file"
                          : useOwnDirectory);

    editors_.emplace(directory, socketName(stream, true),
                     NamedSocket::Options{.group = options.editGroup, .mode = 0600});
    readers_.emplace(directory, stream, NamedSocket::Options{.group = options.group});
}

}  // namespace share
}  // namespace framelane
