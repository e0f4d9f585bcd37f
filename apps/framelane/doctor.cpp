// SPDX-License-Identifier: MIT
// `framelane doctor`: prints the examination, with the facts that a bug report needs.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "examination.h"
#include "json.h"

namespace framelane::apps {
namespace {

struct MachineFacts {
    std::string kernel;
    std::string architecture;
    bool root = geteuid() == 0;
    bool iommu = false;
    std::optional<uint64_t> memlockBytes;  ///< None if unlimited.

    MachineFacts() {
        if (utsname names{}; uname(&names) == 0) {
            kernel = names.release;
            architecture = names.machine;
        }
        std::error_code absent;
        iommu = !std::filesystem::is_empty("/sys/class/iommu", absent) && !absent;
        if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            memlockBytes = limit.rlim_cur;
    }
};

Json examinationJson(const MachineFacts& machine, const Examination& examination) {
    Json devices = Json::array();
    for (const DeviceInfo& device : examination.devices)
        devices.push_back(
            {{"label", labelOf(device)}, {"kind", device.kind}, {"id", device.id}, {"name", device.name}});
    Json probes = Json::array();
    for (const Finding& finding : examination.findings)
        probes.push_back({{"memory", textOrNull(finding.memory)},
                          {"user", textOrNull(finding.user)},
                          {"result", finding.result},
                          {"route", textOrNull(finding.route)},
                          {"bytes_per_second",
                           finding.bytesPerSecond > 0 ? Json(uint64_t(finding.bytesPerSecond)) : Json()},
                          {"cause", textOrNull(finding.cause)},
                          {"remedy", textOrNull(finding.remedy)}});
    return {{"version", version()},
            {"kernel", machine.kernel},
            {"architecture", machine.architecture},
            {"root", machine.root},
            {"iommu", machine.iommu},
            {"memlock_bytes", machine.memlockBytes ? Json(*machine.memlockBytes) : Json()},
            {"devices", devices},
            {"probes", probes}};
}

std::string findingsText(const std::vector<Finding>& findings) {
    std::vector<std::vector<std::string>> rows{{"MEMORY", "USER", "RESULT", "ROUTE", "SPEED"}};
    std::vector<std::string> notes;
    for (const Finding& finding : findings) {
        std::string result = finding.result;
        if (!finding.cause.empty()) {
            const std::string note =
                fmt::format("{}\n      {}", printable(finding.cause), printable(finding.remedy));
            if (std::ranges::count(notes, note) == 0)
                notes.push_back(note);
            result += fmt::format(" [{}]", std::ranges::find(notes, note) - notes.begin() + 1);
        }
        rows.push_back(
            {finding.memory.empty() ? "any" : finding.memory, finding.user.empty() ? "any" : finding.user,
             result, finding.route,
             finding.bytesPerSecond > 0 ? byteCount(uint64_t(finding.bytesPerSecond)) + "/s" : ""});
    }
    std::string text = columns(rows) + (notes.empty() ? "" : "\n");
    for (size_t index = 0; index < notes.size(); ++index)
        text += fmt::format("{:>5} {}\n", fmt::format("[{}]", index + 1), notes[index]);
    return text;
}

std::string examinationText(const MachineFacts& machine, const Examination& examination) {
    std::vector<std::vector<std::string>> devices;
    for (const DeviceInfo& device : examination.devices)
        if (device.kind == "disk" || (device.kind != "allocator" && !device.name.empty()))
            devices.push_back(
                {labelOf(device), printable(device.kind == "disk" ? "in " + device.id : device.name)});
    return fmt::format("framelane {} on Linux {} {}, as {}; IOMMU {}; memlock {}\n\n{}{}{}", version(),
                       printable(machine.kernel), machine.architecture, machine.root ? "root" : "a user",
                       machine.iommu ? "on" : "off",
                       machine.memlockBytes ? byteCount(*machine.memlockBytes) : "unlimited",
                       columns(devices), devices.empty() ? "" : "\n", findingsText(examination.findings));
}

}  // namespace

void doctor(const DoctorOptions& options, Style style) {
    const Examination examination = examine(options);
    style == Style::Json ? printJson(examinationJson({}, examination))
                         : printResult(examinationText({}, examination));
}

}  // namespace framelane::apps
