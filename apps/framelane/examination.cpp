// SPDX-License-Identifier: MIT
#include "examination.h"

#include <fmt/core.h>
#include <framelane/error.h>
#include <unistd.h>

#include "api/probes.h"
#include "isolation.h"
#include "json.h"

namespace framelane::apps {
namespace {

std::string faultRemedy(const std::string& kind, Isolated::End end) {
    const std::string avoid = kind == "opencl"   ? "; OCL_ICD_VENDORS chooses which OpenCL drivers load"
                              : kind == "vulkan" ? "; VK_DRIVER_FILES chooses which Vulkan drivers load"
                                                 : "; `dmesg` may say more";
    return fmt::format("{}update the driver, and report this to its authors{}",
                       end == Isolated::End::Hung ? "if it is only slow, raise --timeout; else " : "", avoid);
}

/// Runs `work` in another process, and returns its result. If there is none, `finding` says why.
std::optional<Json> askChild(const std::function<Json()>& work, const std::string& kind,
                             const DoctorOptions& options, Finding& finding) {
    const bool watched = isatty(STDERR_FILENO) != 0;
    if (watched)
        printMessage(fmt::format("probing {} {}", finding.memory, finding.user));
    const Isolated outcome = isolate(
        [&] {
            Json answer;
            try {
                answer["value"] = work();
            } catch (const Error& error) {
                answer = {{"cause", error.cause()}, {"remedy", error.remedy()}};
            } catch (const std::exception& error) {
                answer = {{"cause", error.what()}, {"remedy", ""}};
            }
            return answer.dump(-1, ' ', false, Json::error_handler_t::replace);
        },
        std::chrono::seconds(options.timeoutSeconds));
    if (watched)
        printMessage("\r\033[K");

    if (outcome.end != Isolated::End::Returned) {
        finding.result = outcome.end == Isolated::End::Hung ? "hung" : "crashed";
        finding.cause = outcome.text;
        finding.remedy = faultRemedy(kind, outcome.end);
        return std::nullopt;
    }
    const Json answer = Json::parse(outcome.text);
    if (answer.contains("value"))
        return answer.at("value");
    finding.result = "no";
    finding.cause = answer.at("cause");
    finding.remedy = answer.at("remedy");
    return std::nullopt;
}

bool isGpu(const DeviceInfo& device) {
    return device.kind == "opencl" || device.kind == "vulkan";
}

Finding findingAbout(const DeviceInfo& device) {
    const bool memory = device.kind == "allocator" || device.kind == "read-only" || device.kind == "v4l2";
    return memory ? Finding{.memory = labelOf(device)} : Finding{.user = labelOf(device)};
}

/// Adds the usable devices to `devices`, and a finding for each unusable one.
void findDevices(const std::string& kind, const DoctorOptions& options, Examination& examination) {
    Finding failure = findingAbout({.kind = kind});
    const std::optional<Json> list = askChild(
        [&] {
            Json entries = Json::array();
            for (const DeviceInfo& device : probes::list(kind, options.directory))
                entries.push_back({{"id", device.id}, {"name", device.name}, {"problem", device.problem}});
            return entries;
        },
        kind, options, failure);
    if (!list)
        return examination.findings.push_back(failure);
    for (const Json& entry : *list) {
        // JSON encoding would alter a folder's name that is not UTF-8.
        const DeviceInfo device{.kind = kind,
                                .id = kind == "disk" ? options.directory : entry.at("id").get<std::string>(),
                                .name = entry.at("name")};
        const std::string problem = entry.at("problem");
        if (problem.empty()) {
            examination.devices.push_back(device);
            continue;
        }
        Finding& finding = examination.findings.emplace_back(findingAbout(device));
        const size_t end = problem.find("; ");
        finding.result = "no";
        finding.cause = problem.substr(0, end);
        finding.remedy = end == std::string::npos ? "" : problem.substr(end + 2);
    }
}

/// Completes `finding` with the outcome of `probe`, which runs in a process of its own.
Finding runProbe(Finding finding, const std::string& userKind, const DoctorOptions& options,
                 const std::function<probes::Success()>& probe) {
    const std::optional<Json> answer = askChild(
        [&] {
            const probes::Success success = probe();
            return Json{{"result", success.uncached  ? "slow"
                                   : success.aliases ? "yes"
                                                     : "accepted"},
                        {"route", success.route},
                        {"speed", success.bytesPerSecond}};
        },
        userKind, options, finding);
    if (!answer)
        return finding;
    finding.result = answer->at("result");
    finding.route = answer->at("route");
    finding.bytesPerSecond = answer->at("speed").is_number() ? answer->at("speed").get<double>() : 0;
    if (finding.result == "slow") {
        finding.cause = "the memory is uncached";
        finding.remedy =
            "before a CPU stage, `v4l2` captures into cma or udmabuf memory instead, if it can use either";
    }
    return finding;
}

bool canBePaired(const DeviceInfo& memory, const DeviceInfo& user) {
    if (memory.kind == "allocator")
        return user.kind != "allocator" && user.kind != "read-only";
    if (memory.kind == "v4l2")
        return isGpu(user) || user.kind == "cpu" || user.kind == "disk" || user.kind == "rdma";
    return memory.kind == "read-only" && isGpu(user);
}

}  // namespace

std::string labelOf(const DeviceInfo& device) {
    if (device.kind == "disk")
        return "O_DIRECT";
    if (device.kind == "rdma")
        return "RDMA";
    if (device.id.empty())
        return device.kind;
    return device.kind == "allocator" || device.kind == "v4l2" ? device.id : device.kind + " " + device.id;
}

Examination examine(const DoctorOptions& options) {
    Examination examination;
    for (const char* kind :
         {"allocator", "read-only", "v4l2", "cpu", "opencl", "vulkan", "cuda", "display", "disk", "rdma"})
        findDevices(kind, options, examination);

    std::vector<Finding> pairs;
    for (const DeviceInfo& memory : examination.devices)
        for (const DeviceInfo& user : examination.devices)
            if (canBePaired(memory, user))
                pairs.push_back(runProbe({.memory = labelOf(memory), .user = labelOf(user)}, user.kind,
                                         options, [&] { return probes::run(memory, user); }));
    for (const DeviceInfo& gpu : examination.devices)
        if (isGpu(gpu))
            for (const std::string access : {"alias", "dma"})
                pairs.push_back(runProbe({.memory = "default", .user = labelOf(gpu) + " access=" + access},
                                         gpu.kind, options, [&] { return probes::timeAccess(gpu, access); }));
    examination.findings.insert(examination.findings.begin(), pairs.begin(), pairs.end());

    for (Finding& finding : examination.findings)
        if (!finding.cause.empty() && finding.remedy.empty())
            finding.remedy = "`dmesg` may say more; please report this table";
    return examination;
}

}  // namespace framelane::apps
