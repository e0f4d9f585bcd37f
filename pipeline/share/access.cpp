// SPDX-License-Identifier: MIT
#include "share/access.h"

#include <framelane/error.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <span>

#include "base/text.h"

namespace framelane::share {

std::optional<gid_t> findGroup(const std::string& name) {
    group entry{};
    group* found = nullptr;
    std::vector<char> space(size_t{1} << 20);
    if (getgrnam_r(name.c_str(), &entry, space.data(), space.size(), &found) == 0 && found)
        return entry.gr_gid;
    const std::optional<int64_t> number = parseInteger(name);
    return number && *number >= 0 && *number < UINT32_MAX ? std::optional<gid_t>(*number) : std::nullopt;
}

gid_t requireGroup(const std::string& name) {
    if (const std::optional<gid_t> id = findGroup(name))
        return *id;
    throw Error(ErrorCode::BadInput, "there is no group " + quote(name), "`getent group` lists them");
}

ucred peerOf(int socket) {
    ucred peer{.pid = 0, .uid = uid_t(-1), .gid = gid_t(-1)};
    socklen_t size = sizeof peer;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

bool peerMayEdit(int socket, std::optional<gid_t> editGroup) {
    const ucred peer = peerOf(socket);
    if (peer.uid == 0 || peer.uid == geteuid() || peer.gid == editGroup)
        return true;
    if (!editGroup)
        return false;
    std::vector<gid_t> groups(NGROUPS_MAX);
    auto size = socklen_t(groups.size() * sizeof(gid_t));
    return getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0 &&
           std::ranges::count(std::span(groups).first(size / sizeof(gid_t)), *editGroup) > 0;
}

int makeDirectory(const std::string& path) {
    const size_t slash = path.rfind('/');
    if (slash != 0 && slash != std::string::npos && access(path.c_str(), F_OK) != 0)
        if (const int number = makeDirectory(path.substr(0, slash)))
            return number;
    if (mkdir(path.c_str(), 0755) != 0)
        return errno == EEXIST ? 0 : errno;
    return chmod(path.c_str(), 0755) == 0 ? 0 : errno;
}

}  // namespace framelane::share
