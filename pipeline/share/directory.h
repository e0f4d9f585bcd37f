// SPDX-License-Identifier: MIT
// The stream directory: finding a stream's sockets, and putting them there.
#pragma once

#include <framelane/options.h>

#include "base/lock_file.h"
#include "share/named_socket.h"

namespace framelane {

/// Throws BadInput unless it is 1 to 64 letters, digits, `-` and `_`.
void checkStreamName(std::string_view name);

namespace share {

/// Where subscribers look: in `given` alone, unless that is empty.
std::vector<std::string> searchPath(const std::string& given);

std::string socketPath(const std::string& directory, const std::string& stream, bool forEditors);

/// Never waits.
Connection connectTo(const std::string& directory, const std::string& stream, bool forEditors);

/// Owns a stream's name, and the sockets on which readers and editors connect. It removes its files when
/// it goes.
class Listener {
public:
    /// Throws if the stream has a live publisher. What a dead one left is replaced.
    Listener(const std::string& stream, const ShareOptions& options);

    int fd(bool forEditors) const { return (forEditors ? editors_ : readers_)->fd(); }
    /// False if any of its files has been removed or replaced.
    bool intact() const { return lock_.intact() && editors_->intact() && readers_->intact(); }

private:
    LockFile lock_;  ///< First, so that the sockets' files are removed while it is held.
    std::optional<NamedSocket> editors_;
    std::optional<NamedSocket> readers_;
};

}  // namespace share
}  // namespace framelane
