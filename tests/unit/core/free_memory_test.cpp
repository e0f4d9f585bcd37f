// SPDX-License-Identifier: MIT
// How much memory a process can get, on made-up machines. The service test meets a real cgroup.
#include "base/free_memory.h"

#include "tests/support/support.h"

namespace framelane::test {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

/// A machine with 8000 MiB of available memory and 1000 MiB of free swap.
class MemoryLimits : public testing::Test {
protected:
    MemoryLimits() {
        put("/proc/meminfo", "MemTotal: 16384000 kB\nMemAvailable:    8192000 kB\nSwapFree:  1024000 kB\n");
    }

    void put(const std::string& path, const std::string& text) {
        const std::filesystem::path full = root_.path().string() + path;
        std::filesystem::create_directories(full.parent_path());
        writeFile(full, text);
    }
    void putMiB(const std::string& path, uint64_t count) {
        put(path, std::to_string(count * kMebibyte) + "\n");
    }

    /// RAM, then with swap, in MiB; and whether a cgroup is the cause.
    std::tuple<int, int, bool> room() const {
        const FreeMemory memory = freeMemory(root_.path());
        return {memory.ram / kMebibyte, memory.withSwap / kMebibyte, memory.limitedByCgroup};
    }

private:
    TempDir root_;
};

TEST_F(MemoryLimits, WithoutALimitTheMachineDecides) {
    EXPECT_EQ(room(), std::tuple(8000, 9000, false));
    put("/proc/self/cgroup", "4:memory:/a\n0::/a\n");
    put("/sys/fs/cgroup/a/memory.max", "max\n");
    put("/sys/fs/cgroup/memory/a/memory.limit_in_bytes", "9223372036854771712\n");
    EXPECT_EQ(room(), std::tuple(8000, 9000, false));
}

TEST_F(MemoryLimits, InVersion2TheTightestGroupAboveDecidesAndItsCacheCountsAsFree) {
    put("/proc/self/cgroup", "0::/slice/a:b.service\n");
    putMiB("/sys/fs/cgroup/slice/a:b.service/memory.max", 400);
    putMiB("/sys/fs/cgroup/slice/memory.max", 500);
    putMiB("/sys/fs/cgroup/slice/memory.current", 450);
    put("/sys/fs/cgroup/slice/memory.stat",
        "file 314572800\nshmem 209715200\ninactive_file 94371840\nactive_file 10485760\n");
    EXPECT_EQ(room(), std::tuple(150, 1150, true));
    putMiB("/sys/fs/cgroup/slice/a:b.service/memory.swap.max", 0);
    EXPECT_EQ(room(), std::tuple(150, 150, true));
    putMiB("/sys/fs/cgroup/slice/a:b.service/memory.current", 401);
    EXPECT_EQ(room(), std::tuple(0, 0, true));
}

TEST_F(MemoryLimits, InVersion1AContainerSeesItsOwnGroupAtTheTop) {
    put("/proc/self/cgroup", "5:cpu,cpuacct:/docker/1\n4:blkio,memory:/docker/1\n0::/\n");
    putMiB("/sys/fs/cgroup/memory/memory.limit_in_bytes", 256);
    putMiB("/sys/fs/cgroup/memory/memory.usage_in_bytes", 66);
    put("/sys/fs/cgroup/memory/memory.stat", "inactive_file 0\ntotal_inactive_file 10485760\n");
    EXPECT_EQ(room(), std::tuple(200, 1200, true));
    putMiB("/sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", 512);
    putMiB("/sys/fs/cgroup/memory/memory.memsw.usage_in_bytes", 122);
    EXPECT_EQ(room(), std::tuple(200, 400, true));
}

}  // namespace
}  // namespace framelane::test
