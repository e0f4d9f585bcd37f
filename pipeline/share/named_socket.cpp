// SPDX-License-Identifier: MIT
#include "share/named_socket.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>

#include "base/system.h"
#include "base/text.h"
#include "share/access.h"

namespace framelane::share {
namespace {

/// SO_PASSRIGHTS, from Linux 6.16. Its number differs only on PA-RISC and SPARC.
constexpr int kPassRights = 83;

/// Calls bind() or connect() with a path of any length, and returns 0 or the errno.
template <class Call>
int withAddress(const std::string& directory, const std::string& name, Call call) {
    sockaddr_un address{.sun_family = AF_UNIX};
    std::string path = directory + "/" + name;
    Fd folder;
    if (path.size() >= sizeof address.sun_path) {
        folder.reset(open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (!folder)
            return errno;
        path = fmt::format("/proc/self/fd/{}/{}", folder.get(), name);
    }
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    return call(reinterpret_cast<const sockaddr*>(&address), socklen_t(sizeof address)) == 0 ? 0 : errno;
}

void checkReplaceable(const std::string& path) {
    if (struct stat status{}; lstat(path.c_str(), &status) == 0 && !S_ISSOCK(status.st_mode))
        throw Error(ErrorCode::BadInput, fmt::format("{} exists, and is not a socket", quote(path)),
                    "move it, or choose another name");
}

}  // namespace

bool Connection::absent() const {
    return error == ENOENT || error == ECONNREFUSED || error == ENOTDIR;
}

Connection connectToSocket(const std::string& directory, const std::string& file, int type) {
    Socket socket = Socket::open(type);
    const int number = withAddress(
        directory, file, [&](const sockaddr* to, socklen_t size) { return connect(socket.fd(), to, size); });
    return {number == 0 ? std::move(socket) : Socket(), number};
}

NamedSocket::NamedSocket(const std::string& directory, const std::string& file, const Options& options)
    : path_(std::filesystem::absolute(directory + "/" + file)), socket_(Socket::open(options.type)) {
    // It is set up under another name, so that nobody sees it without its permissions.
    const std::string draft = path_ + ".new";
    checkReplaceable(path_);
    checkReplaceable(draft);
    const bool grouped = !options.group.empty();
    const gid_t gid = grouped ? requireGroup(options.group) : 0;
    const std::optional<mode_t> mode = grouped ? 0660 : options.mode;
    const auto failure = [&](int number, const std::string& what, const std::string& remedy) {
        unlink(draft.c_str());
        return systemError(ErrorCode::Failed, what, number, remedy);
    };

    // Where the kernel can, it keeps clients' fds from reaching us at all.
    const int no = 0;
    setsockopt(fd(), SOL_SOCKET, kPassRights, &no, sizeof no);

    unlink(draft.c_str());
    int number = withAddress(directory, file + ".new",
                             [&](const sockaddr* at, socklen_t size) { return bind(fd(), at, size); });
    if (number == 0 && grouped && lchown(draft.c_str(), uid_t(-1), gid) != 0) {
        number = errno;
        throw failure(number,
                      fmt::format("cannot give {} to the group {}", quote(path_), quote(options.group)),
                      "this program's user must be in that group");
    }
    struct stat status {};
    if (number == 0 && ((mode && chmod(draft.c_str(), *mode) != 0) || listen(fd(), SOMAXCONN) != 0 ||
                        lstat(draft.c_str(), &status) != 0 || rename(draft.c_str(), path_.c_str()) != 0))
        number = errno;
    if (number != 0)
        throw failure(number, "cannot create the socket " + quote(path_),
                      "set FRAMELANE_DIR to a directory of your own, for its clients too");
    device_ = status.st_dev;
    inode_ = status.st_ino;
}

NamedSocket::~NamedSocket() {
    if (intact())
        unlink(path_.c_str());
}

bool NamedSocket::intact() const {
    struct stat status {};
    return lstat(path_.c_str(), &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

}  // namespace framelane::share
