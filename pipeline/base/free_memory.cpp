// SPDX-License-Identifier: MIT
#include "base/free_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/error.h>
#include <framelane/fd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"

namespace framelane {
namespace {

/// What differs between the two versions of the memory controller.
struct MemoryController {
    const char* name;  ///< As /proc/self/cgroup lists it.
    const char* mount;
    const char* limit;
    const char* usage;
    const char* swapLimit;
    const char* swapUsage;
    bool swapIncludesRam;
    std::array<const char*, 3> reclaimable;  ///< Lines of memory.stat.
};

constexpr std::array<MemoryController, 2> kMemoryControllers = {{
    {.name = "",
     .mount = "/sys/fs/cgroup",
     .limit = "memory.max",
     .usage = "memory.current",
     .swapLimit = "memory.swap.max",
     .swapUsage = "memory.swap.current",
     .swapIncludesRam = false,
     .reclaimable = {"active_file", "inactive_file", "slab_reclaimable"}},
    {.name = "memory",
     .mount = "/sys/fs/cgroup/memory",
     .limit = "memory.limit_in_bytes",
     .usage = "memory.usage_in_bytes",
     .swapLimit = "memory.memsw.limit_in_bytes",
     .swapUsage = "memory.memsw.usage_in_bytes",
     .swapIncludesRam = true,
     .reclaimable = {"total_active_file", "total_inactive_file"}},
}};

/// More than any machine has, and small enough to add to. Version 1 writes a larger number for "no limit".
constexpr uint64_t kNoMemoryLimit = uint64_t{1} << 60;

/// Returns an empty result if the file cannot be read.
std::string readKernelText(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 8192> text;
    const ssize_t size = file ? read(file.get(), text.data(), text.size()) : 0;
    return {text.data(), size_t(std::max<ssize_t>(size, 0))};
}

/// The number on the line "KEY NUMBER", which may end in a unit.
std::optional<uint64_t> numberAfter(const std::string& text, const std::string& key) {
    const size_t at = ("\n" + text).find("\n" + key + " ");
    if (at == std::string::npos)
        return std::nullopt;
    return strtoull(&text[at + key.size()], nullptr, 10);
}

/// Returns the room left under a limit, counting `reclaimable` bytes of the usage as free.
uint64_t roomUnder(uint64_t limit, uint64_t usage, uint64_t reclaimable) {
    return limit + reclaimable - std::min(limit + reclaimable, usage);
}

struct MemoryRoom {
    uint64_t ram = kNoMemoryLimit;
    uint64_t swap = kNoMemoryLimit;
    uint64_t both = kNoMemoryLimit;

    uint64_t total() const { return std::min(ram + swap, both); }
};

void applyGroupLimits(MemoryRoom& room, const MemoryController& controller, const std::string& folder) {
    const auto number = [&](const char* file, uint64_t otherwise) {
        return uint64_t(parseInteger(readKernelText(folder + "/" + file)).value_or(otherwise));
    };
    const uint64_t limit = number(controller.limit, kNoMemoryLimit);
    const uint64_t swapLimit = number(controller.swapLimit, kNoMemoryLimit);
    uint64_t reclaimable = 0;
    if (limit < kNoMemoryLimit) {
        const std::string statistics = readKernelText(folder + "/memory.stat");
        for (const char* key : controller.reclaimable)
            reclaimable += key ? numberAfter(statistics, key).value_or(0) : 0;
        room.ram = std::min(room.ram, roomUnder(limit, number(controller.usage, 0), reclaimable));
    }
    if (swapLimit >= kNoMemoryLimit)
        return;
    if (controller.swapIncludesRam)
        room.both = std::min(room.both, roomUnder(swapLimit, number(controller.swapUsage, 0), reclaimable));
    else
        room.swap = std::min(room.swap, roomUnder(swapLimit, number(controller.swapUsage, 0), 0));
}

/// `line` is "ID:CONTROLLERS:PATH". The limits of every group above the process's own apply too. A container
/// may have its own group mounted as the top one, and the walk upwards ends there.
void applyHierarchyLimits(MemoryRoom& room, const std::string& root, std::string_view line) {
    const std::vector<std::string_view> fields = split(line, ':');
    const size_t slash = line.find('/');
    if (fields.size() < 3 || slash == std::string_view::npos)
        return;
    for (const MemoryController& controller : kMemoryControllers) {
        if (std::ranges::count(split(fields[1], ','), controller.name) == 0)
            continue;
        for (std::string path(line.substr(slash));; path.erase(path.rfind('/'))) {
            if (path != "/")
                applyGroupLimits(room, controller, fmt::format("{}{}{}", root, controller.mount, path));
            if (path.empty())
                break;
        }
    }
}

}  // namespace

FreeMemory freeMemory(const std::string& root) {
    const std::string meminfo = readKernelText(root + "/proc/meminfo");
    const auto bytes = [&](const char* key, uint64_t otherwise) {
        const std::optional<uint64_t> kilobytes = numberAfter(meminfo, key);
        return kilobytes ? *kilobytes << 10 : otherwise;
    };
    const MemoryRoom machine{.ram = bytes("MemAvailable:", kNoMemoryLimit), .swap = bytes("SwapFree:", 0)};

    MemoryRoom room = machine;
    const std::string groups = readKernelText(root + "/proc/self/cgroup");
    for (const std::string_view line : split(groups, '\n'))
        applyHierarchyLimits(room, root, line);
    // Reserved huge pages are not charged to the memory controller.
    return {.ram = std::min(room.ram, room.both),
            .withSwap = room.total() + bytes("Hugetlb:", 0),
            .limitedByCgroup = room.total() < machine.total()};
}

void checkPoolFits(int frames, size_t frameBytes) {
    const FreeMemory memory = freeMemory();
    if (frames > 0 && frameBytes > memory.withSwap / uint64_t(frames))
        throw Error(ErrorCode::Failed,
                    fmt::format("a pool of {} frames needs {} MiB of memory, and {} MiB are free{}", frames,
                                (uint64_t(frames) * frameBytes) >> 20, memory.withSwap >> 20,
                                memory.limitedByCgroup ? " within the limit of the process's cgroup" : ""),
                    memory.limitedByCgroup
                        ? "use smaller frames or shorter queues, or give the container or service more memory"
                        : "use smaller frames or shorter queues");
}

void checkGrowthFits(size_t bytes) {
    const uint64_t available = freeMemory().ram;
    if (bytes > available / 2)
        throw Error(ErrorCode::Failed,
                    fmt::format("{} MiB more of frames would take over half of the {} MiB of free memory",
                                bytes >> 20, available >> 20));
}

}  // namespace framelane
