// SPDX-License-Identifier: MIT
// A control socket's files in the stream directory: NAME.control, and the lock that says who owns the name.
#pragma once

#include <memory>

#include "base/lock_file.h"
#include "share/named_socket.h"

namespace framelane::control {

class Endpoint {
public:
    /// Only the process's user and `group` may connect. Null if another pipeline has the name. Throws if the
    /// socket cannot be made.
    static std::unique_ptr<Endpoint> listen(const std::string& directory, const std::string& name,
                                            const std::string& group);

    int fd() const { return socket_->fd(); }
    /// False if one of its files has been removed.
    bool intact() const { return lock_.intact() && socket_->intact(); }

private:
    LockFile lock_;
    std::optional<share::NamedSocket> socket_;
};

/// The names of the control sockets in a directory, in order. Some may be left over from dead processes.
std::vector<std::string> pipelineNamesIn(const std::string& directory);

/// Never waits.
share::Connection connectToPipeline(const std::string& directory, const std::string& name);

/// Removes the files that a dead pipeline left. It does nothing if the pipeline is alive, or not ours.
void removeIfDead(const std::string& directory, const std::string& name);

}  // namespace framelane::control
