// SPDX-License-Identifier: MIT
#pragma once

#include <set>
#include <string>

namespace framelane {

/// The editors' positions that the next publisher of a stream must treat as required. Each is an empty file,
/// `STREAM.required.POSITION`, in the stream directory, so it outlives a crash.
class PositionMarks {
public:
    PositionMarks(std::string directory, const std::string& stream)
        : directory_(std::move(directory)), prefix_(stream + ".required.") {}

    std::set<int> read() const;
    /// Returns 0, or the errno.
    int add(int position) const;
    void remove(int position) const;

private:
    std::string pathOf(int position) const;

    std::string directory_;
    std::string prefix_;
};

}  // namespace framelane
