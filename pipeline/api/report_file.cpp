// SPDX-License-Identifier: MIT
// Converts the report to JSON, and writes it to a file.
#include "api/report_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>

#include "api/json.h"
#include "base/system.h"
#include "base/text.h"
#include "files/paths.h"

namespace framelane {
namespace {

Json linkJson(const LinkReport& link) {
    const auto& format = link.format;
    return {{"from", link.from},
            {"to", link.to},
            {"memory", textOrNull(link.memory)},
            {"route", textOrNull(link.route)},
            {"copied_bytes", link.copiedBytes},
            {"dma_bytes", link.dmaBytes},
            {"note", textOrNull(link.note)},
            {"kind", format ? Json(toString(kindOf(format->pixels))) : Json()},
            {"reason", textOrNull(link.reason)},
            {"dropped", link.dropped},
            {"format", format ? Json(toString(format->pixels)) : Json()},
            {"width", format ? Json(format->width) : Json()},
            {"height", format ? Json(format->height) : Json()}};
}

Json poolJson(const PoolReport& pool) {
    return {{"allocator", pool.allocator},
            {"frames", pool.frames},
            {"bytes", pool.bytes},
            {"stride", pool.stride},
            {"note", textOrNull(pool.note)}};
}

Json registrationJson(const RegistrationReport& registered) {
    return {{"regions", registered.regions},
            {"bytes", registered.bytes},
            {"page_bytes", registered.pageBytes},
            {"translation_entries", registered.translationEntries},
            {"registrations", registered.registrations}};
}

Json stageJson(const StageReport& stage) {
    return {{"name", stage.name},
            {"type", stage.type},
            {"on", stage.on},
            {"path", textOrNull(stage.path)},
            {"frames", stage.frames},
            {"p50_us", stage.p50Us},
            {"p99_us", stage.p99Us},
            {"busy", std::round(stage.busy * 1000) / 1000},
            {"age_p50_us", stage.ageP50Us},
            {"age_p99_us", stage.ageP99Us},
            {"current_frame_us", stage.currentFrameUs},
            {"last_frame_us", stage.lastFrameUs ? Json(*stage.lastFrameUs) : Json()},
            {"signal", stage.signal ? Json(*stage.signal) : Json()},
            {"recording", stage.recorder ? Json(stage.recorder->recording) : Json()},
            {"free_bytes", stage.recorder ? Json(stage.recorder->freeBytes) : Json()},
            {"repeated", stage.repeated},
            {"lost_us", stage.lostUs},
            {"error", textOrNull(stage.error)},
            {"io_bytes", stage.ioBytes},
            {"pool", stage.pool ? poolJson(*stage.pool) : Json()},
            {"registered", stage.registered ? registrationJson(*stage.registered) : Json()}};
}

Error cannotWriteOutput(ErrorCode code, std::string_view what, const std::string& path, int number) {
    return systemError(code, fmt::format("cannot write the {} to {}", what, quote(path)), number,
                       "choose another place for it");
}

}  // namespace

const char* toString(EventKind kind) {
    switch (kind) {
        case EventKind::Copy:
            return "copy";
        case EventKind::FormatChanged:
            return "format-changed";
        case EventKind::SignalLost:
            return "signal-lost";
        case EventKind::SignalRestored:
            return "signal-restored";
        case EventKind::Disconnected:
            return "disconnected";
        case EventKind::Connected:
            return "connected";
        case EventKind::BranchFailed:
            return "branch-failed";
        case EventKind::BranchRestarted:
            return "branch-restarted";
        default:
            return "warning";
    }
}

std::string toJson(const Report& report) {
    Json json = {{"frames", report.frames},
                 {"dropped", report.dropped},
                 {"copied_bytes", report.copiedBytes},
                 {"io_bytes", report.ioBytes},
                 {"links", Json::array()},
                 {"stages", Json::array()},
                 {"error", textOrNull(report.error)},
                 {"dma_bytes", report.dmaBytes},
                 {"repeated", report.repeated},
                 {"bottleneck", textOrNull(report.bottleneck)}};
    for (const LinkReport& link : report.links)
        json["links"].push_back(linkJson(link));
    for (const StageReport& stage : report.stages)
        json["stages"].push_back(stageJson(stage));
    // File and device names need not be UTF-8.
    return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

void checkOutputPath(std::string_view what, const std::string& path) {
    struct stat status {};
    if (files::inheritedOutput(path))
        return;
    const bool exists = stat(path.c_str(), &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        throw cannotWriteOutput(ErrorCode::BadInput, what, path, EISDIR);
    if (access(exists ? path.c_str() : files::folderOf(path).c_str(), W_OK) != 0)
        throw cannotWriteOutput(ErrorCode::BadInput, what, path, errno);
}

std::optional<files::PathLock> lockOutputPath(const std::string& path) {
    struct stat status {};
    if (path.empty() || files::namesAnFd(path) ||
        (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)))
        return std::nullopt;
    return files::PathLock::acquire(path);
}

Fd openOutputPath(std::string_view what, const std::string& path) {
    if (const std::optional<int> inherited = files::inheritedOutput(path))
        return Fd::duplicate(*inherited);
    Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file)
        throw cannotWriteOutput(ErrorCode::Failed, what, path, errno);
    return file;
}

void writeReport(const Report& report, const std::string& path) {
    if (const int error = writeAll(openOutputPath("report", path).get(), toJson(report) + "\n"))
        throw cannotWriteOutput(ErrorCode::Failed, "report", path, error);
}

}  // namespace framelane
