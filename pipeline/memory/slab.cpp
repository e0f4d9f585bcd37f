// SPDX-License-Identifier: MIT
// Two-level segregated fit: free blocks are listed by size class, and two bitmaps find the next class that
// has any. The links live in records of our own, and not in the blocks.
#include <fmt/core.h>
#include <framelane/error.h>
#include <framelane/slab.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

namespace framelane {
namespace {

/// Each doubling of size is cut into 32 classes.
constexpr unsigned kSlabStepBits = 5;
constexpr unsigned kSlabSteps = 1U << kSlabStepBits;
constexpr unsigned kSlabLevels = 64 - kSlabStepBits + 1;

/// Record 0 ends every list. It counts as in use, and its links may be overwritten, which saves branches.
constexpr uint32_t kNoRecord = 0;
constexpr uint32_t kRecordInUse = UINT32_MAX;

struct SlabRecord {
    uint64_t offset = 0;
    uint64_t size = 0;
    uint32_t below = kNoRecord;
    uint32_t above = kNoRecord;
    uint32_t previous = kNoRecord;  ///< The previous record in its size class's free list.
    uint32_t next = kRecordInUse;   ///< The next record there, or in the list of spare records.
};

unsigned slabClassOf(uint64_t size) {
    const unsigned shift = unsigned(std::bit_width(size | kSlabSteps)) - kSlabStepBits - 1;
    return shift * kSlabSteps + unsigned(size >> shift);
}

[[noreturn, gnu::cold]] void refuseSlabRequest(uint64_t size, uint64_t alignment) {
    throw Error(ErrorCode::BadInput,
                fmt::format("a slab cannot give {} bytes aligned to {}", size, alignment),
                "ask for 1 byte or more, aligned to a power of two");
}

[[noreturn, gnu::cold]] void refuseSlabBlock(const Slab::Block& block) {
    throw Error(
        ErrorCode::BadInput,
        fmt::format("the block of {} bytes at {} is not in use in this slab", block.size, block.offset),
        "free each block once, to the slab that gave it");
}

}  // namespace

struct Slab::State {
    uint64_t size = 0;
    uint64_t freeBytes = 0;
    std::vector<SlabRecord> records{1};
    uint32_t spare = kNoRecord;
    uint64_t levels = 0;
    std::array<uint32_t, kSlabLevels> steps{};
    std::array<uint32_t, kSlabLevels * kSlabSteps> heads{};

    void list(uint32_t index) {
        SlabRecord& record = records[index];
        const unsigned sizeClass = slabClassOf(record.size);
        record.previous = kNoRecord;
        record.next = heads[sizeClass];
        records[record.next].previous = index;
        heads[sizeClass] = index;
        steps[sizeClass / kSlabSteps] |= 1U << sizeClass % kSlabSteps;
        levels |= uint64_t{1} << sizeClass / kSlabSteps;
    }

    void unlist(uint32_t index) {
        const SlabRecord& record = records[index];
        const unsigned sizeClass = slabClassOf(record.size);
        const unsigned level = sizeClass / kSlabSteps;
        records[record.next].previous = record.previous;
        (record.previous == kNoRecord ? heads[sizeClass] : records[record.previous].next) = record.next;
        steps[level] &= ~(uint32_t{heads[sizeClass] == kNoRecord} << sizeClass % kSlabSteps);
        levels &= ~(uint64_t{steps[level] == 0} << level);
    }

    /// Returns the head of the first size class, from this one up, that has a free block.
    uint32_t firstFrom(unsigned sizeClass) const {
        unsigned level = sizeClass / kSlabSteps;
        uint32_t found = steps[level] & ~0U << sizeClass % kSlabSteps;
        if (found == 0) {
            const uint64_t higher = levels & ~uint64_t{1} << level;
            if (higher == 0)
                return kNoRecord;
            level = unsigned(std::countr_zero(higher));
            found = steps[level];
        }
        return heads[level * kSlabSteps + unsigned(std::countr_zero(found))];
    }

    uint32_t headOfLargestClass() const {
        if (levels == 0)
            return kNoRecord;
        const unsigned level = unsigned(std::bit_width(levels)) - 1;
        return heads[level * kSlabSteps + unsigned(std::bit_width(steps[level])) - 1];
    }

    void addSpare(uint32_t index) {
        records[index].next = spare;
        spare = index;
    }

    /// Called before anything changes, so that running out of memory leaves the slab whole.
    void ensureTwoSpares() {
        while (spare == kNoRecord || records[spare].next == kNoRecord) {
            if (records.size() == kRecordInUse)
                throw Error(ErrorCode::Failed, "a slab has too many blocks");
            records.emplace_back();
            addSpare(uint32_t(records.size() - 1));
        }
    }

    /// Shortens the record to `bytes`, and returns a new record, in no list, for the rest.
    uint32_t split(uint32_t index, uint64_t bytes) {
        const uint32_t rest = spare;
        spare = records[rest].next;
        SlabRecord& record = records[index];
        records[rest] = {.offset = record.offset + bytes,
                         .size = record.size - bytes,
                         .below = index,
                         .above = record.above};
        records[record.above].below = rest;
        record.above = rest;
        record.size = bytes;
        return rest;
    }

    /// Neither record may be in a free list.
    void join(uint32_t lower, uint32_t upper) {
        records[lower].size += records[upper].size;
        records[lower].above = records[upper].above;
        records[records[upper].above].below = lower;
        addSpare(upper);
    }

    bool isFree(uint32_t index) const { return records[index].next != kRecordInUse; }
};

Slab::Slab(uint64_t size, size_t expectedBlocks) : state_(std::make_unique<State>()) {
    if (size == 0 || size > kMaxSize)
        throw Error(ErrorCode::BadInput, fmt::format("cannot make a slab of {} bytes", size),
                    "its size is from 1 byte to 2^62");
    state_->size = state_->freeBytes = size;
    // Each block and the gap before it need a record, as do the last gap, record 0 and the two spares.
    state_->records.reserve(2 * std::min<size_t>(expectedBlocks, INT32_MAX) + 4);
    state_->records.push_back({.size = size});
    state_->list(1);
}

Slab::Slab(Slab&&) noexcept = default;
Slab& Slab::operator=(Slab&&) noexcept = default;
Slab::~Slab() = default;

[[gnu::flatten]] std::optional<Slab::Block> Slab::allocate(uint64_t size, uint64_t alignment) {
    if (size == 0 || alignment == 0 || (alignment & (alignment - 1)) != 0)
        refuseSlabRequest(size, alignment);
    State& state = *state_;
    if (size > state.freeBytes)
        return std::nullopt;
    const auto gapIn = [&](uint32_t index) { return -state.records[index].offset & (alignment - 1); };
    const auto fits = [&](uint32_t index) { return gapIn(index) + size <= state.records[index].size; };

    // Try the likeliest tight fit, then a class in which every block fits, then the best that is left.
    uint32_t index = state.firstFrom(slabClassOf(size));
    if (!fits(index))
        index = state.firstFrom(slabClassOf(size + alignment - 1) + 1);
    if (index == kNoRecord)
        index = state.headOfLargestClass();
    if (!fits(index))
        return std::nullopt;

    state.ensureTwoSpares();
    state.unlist(index);
    if (const uint64_t gap = gapIn(index); gap > 0) {
        const uint32_t aligned = state.split(index, gap);
        state.list(index);
        index = aligned;
    }
    if (state.records[index].size > size)
        state.list(state.split(index, size));
    state.records[index].next = kRecordInUse;
    state.freeBytes -= size;
    return Block{state.records[index].offset, size, index};
}

[[gnu::flatten]] void Slab::free(const Block& block) {
    State& state = *state_;
    uint32_t index = block.record;
    if (index == kNoRecord || index >= state.records.size() || state.isFree(index) ||
        state.records[index].offset != block.offset || state.records[index].size != block.size)
        refuseSlabBlock(block);
    state.freeBytes += block.size;
    if (const uint32_t above = state.records[index].above; state.isFree(above)) {
        state.unlist(above);
        state.join(index, above);
    }
    if (const uint32_t below = state.records[index].below; state.isFree(below)) {
        state.unlist(below);
        state.join(below, index);
        index = below;
    }
    state.list(index);
}

uint64_t Slab::size() const noexcept {
    return state_->size;
}

uint64_t Slab::freeBytes() const noexcept {
    return state_->freeBytes;
}

uint64_t Slab::largestBlock() const noexcept {
    State& state = *state_;
    uint32_t largest = state.headOfLargestClass();
    if (largest == kNoRecord)
        return 0;
    for (uint32_t index = largest; index != kNoRecord; index = state.records[index].next)
        if (state.records[index].size > state.records[largest].size)
            largest = index;
    // Move it to the head of its list, which is where allocate() looks.
    state.unlist(largest);
    state.list(largest);
    return state.records[largest].size;
}

}  // namespace framelane
