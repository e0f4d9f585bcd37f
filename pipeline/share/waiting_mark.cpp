// SPDX-License-Identifier: MIT
#include "share/waiting_mark.h"

#include <fcntl.h>

#include <filesystem>

#include "base/system.h"

namespace framelane::share {
namespace {

/// The byte that stands for a socket's path below a directory: its hash, less the lowest two bits.
struct flock lockOfPath(short type, const std::string& relativePath) {
    return {
        .l_type = type, .l_whence = SEEK_SET, .l_start = off_t(stableHash(relativePath) >> 2), .l_len = 1};
}

/// Calls `visit` with each directory above the socket that can be opened, nearest first, and the socket's
/// path below it, until that returns true.
template <class Visit>
bool anyParent(const std::string& directory, const std::string& stream, Visit visit) {
    std::error_code ignored;
    const std::filesystem::path socket =
        std::filesystem::absolute(directory + "/" + stream, ignored).lexically_normal();
    for (std::filesystem::path parent = socket; parent.has_relative_path();) {
        parent = parent.parent_path();
        Fd folder(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        if (folder && visit(folder, socket.lexically_relative(parent).string()))
            return true;
    }
    return false;
}

}  // namespace

void WaitingMark::place(const std::vector<std::string>& directories, const std::string& stream) {
    std::vector<Fd> locks;
    for (const std::string& directory : directories) {
        anyParent(directory, stream, [&](Fd& folder, const std::string& path) {
            struct flock lock = lockOfPath(F_RDLCK, path);
            if (fcntl(folder.get(), F_OFD_SETLK, &lock) != 0)
                return false;
            locks.push_back(std::move(folder));
            return true;
        });
    }
    locks_.swap(locks);
}

bool WaitingMark::exists(const std::string& directory, const std::string& stream) {
    return anyParent(directory, stream, [](const Fd& folder, const std::string& path) {
        struct flock lock = lockOfPath(F_WRLCK, path);
        return fcntl(folder.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    });
}

}  // namespace framelane::share
