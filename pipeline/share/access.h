// SPDX-License-Identifier: MIT
// Who may reach a stream's sockets.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <string>

namespace framelane::share {

/// By name, or by number.
std::optional<gid_t> findGroup(const std::string& name);
/// As findGroup(), and throws BadInput if there is none.
gid_t requireGroup(const std::string& name);

/// The process at the other end of a Unix socket. If that is unknown, it is no user and in no group.
ucred peerOf(int socket);

/// Whether the process at the other end of a socket is one that the editors' socket lets in: root, our own
/// user, or a member of `editGroup`.
bool peerMayEdit(int socket, std::optional<gid_t> editGroup);

/// With its parents. The sockets' own permissions decide who gets in, so whatever the umask, a new directory
/// lets everybody pass. Returns 0 or the errno.
int makeDirectory(const std::string& path);

}  // namespace framelane::share
