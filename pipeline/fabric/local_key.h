// SPDX-License-Identifier: MIT
// The key of a server on loopback that was given none. It lies in the stream directory, where its file's
// permissions decide who may pull.
#pragma once

#include <framelane/fd.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <vector>

#include "fabric/key.h"

namespace framelane::fabric {

struct LocalKeyOptions {
    std::string directory{};
    /// Creates the directory if it is missing, and returns 0 or the errno.
    std::function<int(const std::string& directory)> makeDirectory{};
    std::optional<gid_t> group{};  ///< Who else may read the key.
};

/// Makes a random key and owns its file, serve-NAME.key. One thread at a time may use it.
class LocalKeyFile {
public:
    /// Also removes the keys that killed servers left behind. Throws if the file cannot be written.
    explicit LocalKeyFile(LocalKeyOptions options);
    LocalKeyFile(const LocalKeyFile&) = delete;
    LocalKeyFile& operator=(const LocalKeyFile&) = delete;
    ~LocalKeyFile();

    const Key& key() const { return key_; }
    /// Writes the file again if somebody has removed it. Throws if that fails.
    void restore();

private:
    void write();

    LocalKeyOptions options_;
    std::string secret_;
    Key key_;
    std::string path_;
    Fd file_;  ///< Its lock shows that the server is alive.
};

/// Finds the key that a server on this host has named. Throws Refusal if this user cannot read it.
Key findLocalKey(const Token& name, const std::vector<std::string>& directories);

}  // namespace framelane::fabric
