// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>

#include <string>
#include <vector>

namespace framelane::share {

/// Shows a publisher that has only just started that a subscriber is waiting for its stream.
///
/// The mark is a read lock on one byte of the stream directory, or of its nearest parent that exists. So it
/// needs no permission to write, leaves no file, and goes with its process.
class WaitingMark {
public:
    /// Marks the stream in each directory, in place of any earlier marks. It does what it can, and never
    /// fails.
    void place(const std::vector<std::string>& directories, const std::string& stream);
    void clear() { locks_.clear(); }

    /// True if any process has marked that stream.
    static bool exists(const std::string& directory, const std::string& stream);

private:
    std::vector<Fd> locks_;
};

}  // namespace framelane::share
