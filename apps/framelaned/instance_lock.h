// SPDX-License-Identifier: MIT
// Keeps a second daemon from running a config that one is running already.
#pragma once

#include <string>

#include "base/lock_file.h"

namespace framelane::apps {

/// A lock on a file in the stream directory that is named after the config. The file goes with this object.
class InstanceLock {
public:
    /// Throws Failed if another daemon runs that config in that directory.
    InstanceLock(const std::string& configPath, const std::string& directory);

    /// True if this is the lock for `directory`, by whatever path, and its file is still there.
    bool covers(const std::string& directory) const;

private:
    std::string directory_;
    LockFile file_;
};

}  // namespace framelane::apps
