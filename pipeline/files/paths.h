// SPDX-License-Identifier: MIT
// What a path stands for, and the standard streams and pipes behind some of them.
#pragma once

#include <optional>
#include <string>

namespace framelane::files {

/// Whether the path is "-", /dev/stdout or the like.
bool namesAnFd(std::string_view path);

/// The fd that such a path names, if it is stdout, stderr or one that appends. Opening it anew would empty
/// a file that the shell was told to add to.
std::optional<int> inheritedOutput(std::string_view path);

/// Whether stdin or stdout was closed at the start, in which case its number has gone to an eventfd of ours.
bool wasClosed(int standardFd);

/// The remedy for a path whose "~" no shell expanded. Empty for any other.
std::string tildeRemedy(std::string_view path);

/// The folder that holds `path`.
std::string folderOf(const std::string& path);

/// The absolute path, without symbolic links, at which the file is or would be created.
std::string resolvedPath(const std::string& path);

/// "a.2.y4m" for "a.y4m" and 2.
std::string alternativePath(const std::string& path, int number);

/// Whether `path` is a regular file that is not empty.
bool holdsData(const std::string& path);

/// Lets a pipe hold more, so that a frame takes fewer turns. Harmless on anything else.
void widenPipe(int fd);

}  // namespace framelane::files
