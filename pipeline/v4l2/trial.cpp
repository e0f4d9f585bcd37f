// SPDX-License-Identifier: MIT
#include "v4l2/trial.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "frame/layout.h"
#include "v4l2/queue.h"

namespace framelane::v4l2 {
namespace {

namespace fs = std::filesystem;

/// The result is empty if the directory cannot be read, and incomplete if it disappears meanwhile.
std::vector<fs::path> entriesOf(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code failed;
    for (fs::directory_iterator entry(folder, failed); !failed && entry != fs::directory_iterator();
         entry.increment(failed))
        entries.push_back(entry->path());
    return entries;
}

/// The device's current format, with only the members of Mode that a Queue uses.
Mode modeAsFound(const Device& device) {
    Mode mode{.driver = driverFormat(device)};
    mode.stored = {.pixels = pixelFormatOf(mode.driver.fourcc),
                   .width = int(mode.driver.width),
                   .height = int(mode.driver.height)};
    checkSize(mode.stored);
    mode.layout = layoutOf(mode.driver);
    return mode;
}

/// If a process that /proc does not show is capturing, the driver refuses our queue, and that capture goes
/// on.
template <class Use>
auto withTrialQueue(const std::string& path, std::optional<Allocator> import, Use use) {
    checkUnused(path);
    const Device device(path);
    Queue queue(device, modeAsFound(device), {.frames = 2, .needed = 2, .import = import});
    if (const std::string& reason = queue.bounceReason(); !reason.empty()) {
        const size_t end = reason.rfind("; ");
        throw Error(ErrorCode::Failed, reason.substr(0, end), reason.substr(end + 2));
    }
    return use(queue);
}

}  // namespace

void checkUnused(const std::string& path) {
    for (const fs::path& process : entriesOf("/proc")) {
        if (!parseInteger(process.filename().string()))
            continue;
        for (const fs::path& fd : entriesOf(process / "fd")) {
            if (std::error_code gone; fs::read_symlink(fd, gone) != path)
                continue;
            std::string name;
            std::getline(std::ifstream(process / "comm"), name);
            throw Error(ErrorCode::Failed,
                        fmt::format("{} is in use by {} (pid {}), and was left alone", path, quote(name),
                                    process.filename().string()),
                        "stop that program to have it probed");
        }
    }
}

std::shared_ptr<Buffer> borrowBuffer(const std::string& path) {
    return withTrialQueue(path, std::nullopt, [](Queue& queue) { return queue.pool().buffers().front(); });
}

std::string tryImport(const std::string& path, Allocator allocator) {
    return withTrialQueue(path, allocator, [](const Queue& queue) { return std::string(queue.method()); });
}

}  // namespace framelane::v4l2
