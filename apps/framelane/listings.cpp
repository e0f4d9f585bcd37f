// SPDX-License-Identifier: MIT
// `framelane stages` and `framelane devices`.
#include <fmt/format.h>
#include <framelane/catalog.h>

#include <algorithm>
#include <array>

#include "capture_listing.h"
#include "commands.h"
#include "common/printing.h"
#include "json.h"

namespace framelane::apps {
namespace {

const char* kindName(ValueType::Kind kind) {
    constexpr std::array kNames = {"text",     "flag", "integer", "number",   "choice",
                                   "duration", "rate", "format",  "integers", "numbers"};
    return kNames.at(size_t(kind));
}

bool hasMin(const ValueType& type) {
    return type.min != ValueType{}.min;
}

bool hasMax(const ValueType& type) {
    return type.max != ValueType{}.max;
}

Json propertyJson(const PropertyInfo& property) {
    const ValueType& type = property.type;
    return {{"name", property.name},
            {"values", property.values},
            {"default", textOrNull(property.defaultValue)},
            {"help", property.help},
            {"type", kindName(type.kind)},
            {"min", hasMin(type) ? Json(type.min) : Json()},
            {"max", hasMax(type) ? Json(type.max) : Json()},
            {"unit", textOrNull(std::string(type.unit))},
            {"live", property.live}};
}

/// "  width=N  (default: 1280)  (1 to 16384 pixels; live)", and the help below that.
std::string propertyText(const PropertyInfo& property) {
    const ValueType& type = property.type;
    std::string range = hasMax(type)   ? fmt::format("{} to {} ", type.min, type.max)
                        : hasMin(type) ? fmt::format("{} or more ", type.min)
                                       : "";
    std::vector<std::string> notes;
    if (range += type.unit; !range.empty())
        notes.emplace_back(trim(range));
    if (property.live)
        notes.emplace_back("live");
    return fmt::format("  {}={}{}{}\n      {}\n", property.name, property.values,
                       property.defaultValue.empty() ? "" : "  (default: " + property.defaultValue + ")",
                       notes.empty() ? "" : fmt::format("  ({})", fmt::join(notes, "; ")), property.help);
}

Json stageJson(const StageInfo& stage) {
    Json properties = Json::array();
    for (const PropertyInfo& property : stage.properties)
        properties.push_back(propertyJson(property));
    return {{"name", stage.name},           {"role", stage.role},
            {"summary", stage.summary},     {"example", stage.example},
            {"properties", properties},     {"unavailable", textOrNull(stage.unavailable)},
            {"max_inputs", stage.maxInputs}};
}

std::string stageText(const StageInfo& stage) {
    std::string text = fmt::format("{} ({}): {}\n\n", stage.name, stage.role, stage.summary);
    if (!stage.unavailable.empty())
        text += fmt::format("Unavailable: {}\n\n", stage.unavailable);
    if (stage.maxInputs > 1)
        text += fmt::format("It takes up to {} inputs. Join each further one with '! NAME.'.\n\n",
                            stage.maxInputs);
    for (const PropertyInfo& property : stage.properties)
        text += propertyText(property);
    if (std::ranges::any_of(stage.properties, &PropertyInfo::live))
        text += "\n'framelane set' changes a live property while the pipeline runs.\n";
    return text + fmt::format("\nExample:\n  framelane run '{}'\n", stage.example);
}

bool isUsableCapture(const DeviceInfo& device) {
    return device.kind == "v4l2" && device.problem.empty();
}

std::string captureDevicesText(const std::vector<DeviceInfo>& devices) {
    std::string text;
    for (const DeviceInfo& device : devices) {
        if (device.kind != "v4l2")
            continue;
        text += columns({{device.id, printable(device.name)}});
        text += isUsableCapture(device)
                    ? captureText(describeCaptureDevice(device.id), listCaptureControls(device.id))
                    : "    unusable: " + device.problem + "\n";
    }
    return text.empty() ? "  none; the pattern and read stages need no device\n" : text;
}

std::string devicesText(const std::vector<DeviceInfo>& devices, const std::string& kind,
                        const std::string& ifNone) {
    std::vector<std::vector<std::string>> rows;
    for (const DeviceInfo& device : devices) {
        if (device.kind != kind)
            continue;
        rows.push_back({device.id, device.name});
        if (!device.offers.empty())
            rows.push_back({"", fmt::format("  {}", fmt::join(device.offers, ", "))});
        if (!device.problem.empty())
            rows.push_back({"", "  unusable: " + device.problem});
    }
    return rows.empty() ? "  " + ifNone + "\n" : columns(rows);
}

}  // namespace

void showStages(const std::string& name, Style style) {
    if (!name.empty()) {
        const StageInfo stage = describeStage(name);
        return style == Style::Json ? printJson(stageJson(stage)) : printResult(stageText(stage));
    }
    Json list = Json::array();
    std::vector<std::vector<std::string>> rows;
    for (const StageInfo& stage : listStages()) {
        list.push_back(stageJson(stage));
        rows.push_back({stage.name, stage.role,
                        stage.summary + (stage.unavailable.empty() ? "" : " (not in this build)")});
    }
    for (const std::string& problem : moduleProblems())
        printMessage("framelane: " + printable(problem) + "\n");
    if (style == Style::Json)
        return printJson(list);
    printResult(columns(rows) + "\n'framelane stages NAME' gives a stage's properties and an example.\n");
}

void showDevices(Style style) {
    const std::vector<DeviceInfo> devices = listDevices();
    if (style == Style::Json)
        return printJson(Json::parse(toJson(devices)));
    printResult(
        fmt::format("Capture (v4l2 device=...)\n{}\nOpenCL (opencl device=...)\n{}\n"
                    "Vulkan (vulkan device=...)\n{}\nAllocators\n{}",
                    captureDevicesText(devices),
                    devicesText(devices, "opencl", "none; install your GPU's driver, or pocl-opencl-icd"),
                    devicesText(devices, "vulkan", "none; install your GPU's driver, or mesa-vulkan-drivers"),
                    devicesText(devices, "allocator", "none")));
}

}  // namespace framelane::apps
