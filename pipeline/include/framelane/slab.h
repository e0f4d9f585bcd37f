// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/export.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace framelane {

/// Allocates offsets in memory that it never touches, such as huge pages, a card's own memory or a file. It
/// owns only its records, of up to 64 bytes for each block. One thread at a time may use it.
class FRAMELANE_API Slab {
public:
    static constexpr uint64_t kMaxSize = uint64_t{1} << 62;

    struct Block {
        uint64_t offset = 0;
        uint64_t size = 0;
        uint32_t record = 0;  ///< Identifies the block for free().

        bool operator==(const Block&) const = default;
    };

    /// While no more than `expectedBlocks` are in use, no later call allocates host memory. Beyond that, the
    /// records grow as a vector does.
    explicit Slab(uint64_t size, size_t expectedBlocks = 0);
    Slab(Slab&&) noexcept;
    Slab& operator=(Slab&&) noexcept;
    ~Slab();

    /// Allocates exactly `size` bytes, at a multiple of `alignment`, which is a power of two. This takes
    /// constant time, and so may miss a tight fit. It is sure to succeed if some free block is 1/32 larger
    /// than `size` plus `alignment`.
    std::optional<Block> allocate(uint64_t size, uint64_t alignment = 1);
    /// Frees a block in constant time, and joins it to its free neighbours. Throws if the block is not in
    /// use.
    void free(const Block& block);

    uint64_t size() const noexcept;
    uint64_t freeBytes() const noexcept;
    /// Returns the size of the largest free block, which allocate() then gives if asked for just that size
    /// with no alignment. This examines every free block within 1/32 of that size.
    uint64_t largestBlock() const noexcept;

private:
    struct FRAMELANE_HIDDEN State;
    std::unique_ptr<State> state_;
};

}  // namespace framelane
