// SPDX-License-Identifier: MIT
// Plays a machine whose devices do not see the CPU's caches, or whose dma-buf mappings are uncached. Neither
// the build machines nor QEMU have such memory.
#pragma once

#include <fstream>
#include <map>
#include <mutex>

#include "memory/cpu_cache.h"

namespace framelane::test {

/// While it lives, the CPU's writes reach "memory" only when they are flushed. One may exist at a time.
class FakeCache {
public:
    struct Machine {
        bool coherentDma = false;
        bool dmaBufMappingsAreUncached = false;
    };

    explicit FakeCache(Machine machine) : real_(cacheModel()) {
        cacheModel().coherentDma = machine.coherentDma;
        cacheModel().flush = [](const Buffer& buffer, size_t offset, size_t size) {
            const std::lock_guard lock(mutex_);
            std::string& bytes = memory_[&buffer];
            bytes.resize(buffer.size());
            std::copy_n(buffer.mapping() + offset, size, bytes.begin() + ptrdiff_t(offset));
        };
        if (machine.dmaBufMappingsAreUncached)
            cacheModel().timeRead = [](std::span<const uint8_t> bytes) -> int64_t {
                return isDmaBufMapping(bytes.data()) ? 15'000 : 1'000;
            };
    }
    FakeCache(const FakeCache&) = delete;
    FakeCache& operator=(const FakeCache&) = delete;
    ~FakeCache() {
        cacheModel() = real_;
        memory_.clear();
    }

    /// What a device that does not snoop would read. Empty if the buffer was never flushed.
    std::string inMemory(const Buffer& buffer) const {
        const std::lock_guard lock(mutex_);
        return memory_[&buffer];
    }

private:
    static bool isDmaBufMapping(const void* start) {
        std::ifstream maps("/proc/self/maps");
        for (std::string line; std::getline(maps, line);)
            if (std::stoull(line, nullptr, 16) == reinterpret_cast<uintptr_t>(start))
                return line.find("/dmabuf") != std::string::npos;
        return false;
    }

    CacheModel real_;
    static inline std::mutex mutex_;
    static inline std::map<const Buffer*, std::string> memory_;
};

}  // namespace framelane::test
