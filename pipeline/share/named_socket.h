// SPDX-License-Identifier: MIT
// Unix sockets that have a name in a directory, whose path may be of any length.
#pragma once

#include <sys/types.h>

#include "share/socket.h"

namespace framelane::share {

struct Connection {
    Socket socket;
    int error = 0;  ///< The errno, if there is no socket.

    /// True if nobody is listening there.
    bool absent() const;
};

/// Never waits.
Connection connectToSocket(const std::string& directory, const std::string& file, int type = SOCK_SEQPACKET);

/// A listening socket. Its file appears with its permissions already set, and is removed with this object.
class NamedSocket {
public:
    struct Options {
        /// A group that may connect, by name or number.
        std::string group{};
        /// The permissions if there is no group. By default the umask decides.
        std::optional<mode_t> mode{};
        int type = SOCK_SEQPACKET;
    };

    /// It replaces any socket of that name, so the caller must hold a LockFile for the name.
    NamedSocket(const std::string& directory, const std::string& file, const Options& options);
    NamedSocket(const NamedSocket&) = delete;
    NamedSocket& operator=(const NamedSocket&) = delete;
    ~NamedSocket();

    int fd() const { return socket_.fd(); }
    /// False if its file has been removed or replaced, so that nobody can connect any more.
    bool intact() const;

private:
    std::string path_;
    Socket socket_;
    dev_t device_ = 0;
    ino_t inode_ = 0;
};

}  // namespace framelane::share
