// SPDX-License-Identifier: MIT
// After a power cut, a file's size can cover bytes that never reached the disk, and that read as zeros.
#pragma once

#include <cstdint>

namespace framelane::files {

/// The part of a file that holds what was written to it.
class WrittenData {
public:
    /// Some file systems leave a hole where data is missing, but so does a sparse copy of black frames.
    enum class Holes : uint8_t { AreMissing, AreZeros };

    /// `fd` has `size` bytes, of which the first `synced` are known to be on the disk.
    WrittenData(int fd, uint64_t synced, uint64_t size, Holes holes = Holes::AreMissing);

    uint64_t end() const { return end_; }
    bool holds(uint64_t offset, uint64_t bytes) const {
        return offset + bytes <= end_ && (bytes == 0 || offset < zerosFrom_);
    }

private:
    uint64_t end_;        ///< The first block that is missing, or is allocated and unwritten.
    uint64_t zerosFrom_;  ///< Where the zeros at the end of the last block begin.
};

}  // namespace framelane::files
