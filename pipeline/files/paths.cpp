// SPDX-License-Identifier: MIT
#include "files/paths.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/text.h"

namespace framelane::files {

bool namesAnFd(std::string_view path) {
    return path == "-" || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
           path.starts_with("/proc/");
}

std::optional<int> inheritedOutput(std::string_view path) {
    if (path == "-" || path == "/dev/stdout")
        return STDOUT_FILENO;
    if (path == "/dev/stderr")
        return STDERR_FILENO;
    for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
        const int64_t fd =
            path.starts_with(folder) ? parseInteger(path.substr(folder.size())).value_or(-1) : -1;
        const int flags = fd >= 0 && fd <= INT_MAX ? fcntl(int(fd), F_GETFL) : -1;
        if (flags >= 0 && (fd == STDOUT_FILENO || fd == STDERR_FILENO || (flags & O_APPEND) != 0))
            return int(fd);
    }
    return std::nullopt;
}

bool wasClosed(int standardFd) {
    struct stat status {};
    return fstat(standardFd, &status) != 0 || (status.st_mode & S_IFMT) == 0;
}

std::string tildeRemedy(std::string_view path) {
    return path.starts_with("~/") ? "the shell did not expand the ~; give the whole path, or use $HOME" : "";
}

std::string folderOf(const std::string& path) {
    const size_t slash = path.rfind('/');
    return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string resolvedPath(const std::string& path) {
    namespace fs = std::filesystem;
    constexpr int kMaxLinks = 40;
    std::error_code error;
    // weakly_canonical() does not follow a link whose target is yet to be made.
    fs::path target = path;
    for (int hops = 0; hops < kMaxLinks && fs::is_symlink(target, error); ++hops)
        target = target.parent_path() / fs::read_symlink(target, error);
    return fs::weakly_canonical(fs::absolute(target, error), error);
}

std::string alternativePath(const std::string& path, int number) {
    std::filesystem::path other = path;
    return other.replace_extension(std::to_string(number) + other.extension().string());
}

bool holdsData(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

void widenPipe(int fd) {
    constexpr int kUnprivilegedLimit = 1 << 20;
    if (const int bytes = fcntl(fd, F_GETPIPE_SZ); bytes > 0 && bytes < kUnprivilegedLimit)
        fcntl(fd, F_SETPIPE_SZ, kUnprivilegedLimit);
}

}  // namespace framelane::files
