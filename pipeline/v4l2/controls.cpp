// SPDX-License-Identifier: MIT
// Finds controls and inputs by name, and rejects values that a driver would silently clamp.
#include "v4l2/controls.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/system.h"
#include "base/text.h"

namespace framelane::v4l2 {
namespace {

/// A menu's items, or a device's inputs.
struct Choice {
    int64_t index;
    std::string name;
};

int64_t choose(const std::vector<Choice>& choices, std::string_view value, const std::string& refusal) {
    const std::string name = controlName(value);
    auto found = std::ranges::find(choices, name, &Choice::name);
    if (const std::optional<int64_t> index = parseInteger(value)) {
        if (const auto byIndex = std::ranges::find(choices, *index, &Choice::index); byIndex != choices.end())
            found = byIndex;
    }
    if (found != choices.end())
        return found->index;

    std::vector<std::string> names;
    names.reserve(choices.size());
    for (const Choice& choice : choices)
        names.push_back(fmt::format("{} ({})", choice.index, choice.name));
    throw Error(ErrorCode::BadInput, refusal, fmt::format("it has: {}", fmt::join(names, ", ")));
}

v4l2_query_ext_ctrl findControl(const Device& device, std::string_view name) {
    const std::string wanted = controlName(name);
    std::vector<std::string> names;
    v4l2_query_ext_ctrl control{.id = V4L2_CTRL_FLAG_NEXT_CTRL};
    for (; device.attempt(VIDIOC_QUERY_EXT_CTRL, &control) == 0; control.id |= V4L2_CTRL_FLAG_NEXT_CTRL) {
        if (control.type == V4L2_CTRL_TYPE_CTRL_CLASS || control.flags & V4L2_CTRL_FLAG_DISABLED)
            continue;
        names.push_back(controlName(fieldText(control.name)));
        if (names.back() == wanted)
            return control;
    }

    std::string remedy = names.empty() ? "it has none" : fmt::format("it has: {}", fmt::join(names, ", "));
    const std::vector<std::string_view> candidates(names.begin(), names.end());
    if (const auto closest = closestWord(wanted, candidates))
        remedy = fmt::format("did you mean control.{}?", *closest);
    throw Error(ErrorCode::BadInput, fmt::format("{} has no control {}", device.path(), quote(name)), remedy);
}

std::vector<Choice> menuOf(const Device& device, const v4l2_query_ext_ctrl& control) {
    std::vector<Choice> items;
    for (int64_t index = control.minimum; index <= control.maximum; ++index) {
        v4l2_querymenu item{.id = control.id, .index = uint32_t(index)};
        if (device.attempt(VIDIOC_QUERYMENU, &item) != 0)
            continue;
        const bool named = control.type == V4L2_CTRL_TYPE_MENU;
        items.push_back({index, named ? controlName(fieldText(item.name)) : std::to_string(item.value)});
    }
    return items;
}

int64_t controlValue(const Device& device, const v4l2_query_ext_ctrl& control, std::string_view value,
                     const std::string& refusal) {
    const std::optional<int64_t> number = parseInteger(value);
    switch (control.type) {
        case V4L2_CTRL_TYPE_BUTTON:
            return 1;
        case V4L2_CTRL_TYPE_BOOLEAN: {
            const std::string word = lowerCase(value);
            if (word == "1" || word == "true" || word == "yes" || word == "on")
                return 1;
            if (word == "0" || word == "false" || word == "no" || word == "off")
                return 0;
            throw Error(ErrorCode::BadInput, refusal, "it takes true or false");
        }
        case V4L2_CTRL_TYPE_MENU:
        case V4L2_CTRL_TYPE_INTEGER_MENU:
            return choose(menuOf(device, control), value, refusal);
        case V4L2_CTRL_TYPE_BITMASK:
            if (number && (*number & ~int64_t{uint32_t(control.maximum)}) == 0)
                return *number;
            throw Error(ErrorCode::BadInput, refusal,
                        fmt::format("it takes the bits of {:#x}", uint32_t(control.maximum)));
        default:
            if (number && *number >= control.minimum && *number <= control.maximum)
                return *number;
            throw Error(ErrorCode::BadInput, refusal,
                        fmt::format("it takes {} to {}", control.minimum, control.maximum));
    }
}

}  // namespace

std::string controlName(std::string_view label) {
    std::string name;
    bool gap = false;
    for (const char letter : lowerCase(label)) {
        const bool kept = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
        if (kept && gap && !name.empty())
            name += '_';
        if (kept)
            name += letter;
        gap = !kept;
    }
    return name;
}

void setControl(const Device& device, std::string_view name, const std::string& value) {
    const v4l2_query_ext_ctrl control = findControl(device, name);
    const std::string refusal =
        fmt::format("{} cannot set {} to {}", device.path(), quote(name), quote(value));
    if (control.flags & V4L2_CTRL_FLAG_READ_ONLY)
        throw Error(ErrorCode::BadInput, refusal, "the control is read-only");
    if (control.nr_of_dims > 0)
        throw Error(ErrorCode::BadInput, refusal, "the control is an array; set it with v4l2-ctl");

    std::string text = value;
    v4l2_ext_control setting{.id = control.id};
    if (control.type == V4L2_CTRL_TYPE_STRING) {
        setting.string = text.data();
        setting.size = text.size() + 1;
    } else if (control.type == V4L2_CTRL_TYPE_INTEGER64) {
        setting.value64 = controlValue(device, control, value, refusal);
    } else {
        setting.value = int32_t(controlValue(device, control, value, refusal));
    }

    v4l2_ext_controls settings{};
    settings.count = 1;
    settings.controls = &setting;
    if (const int number = device.attempt(VIDIOC_S_EXT_CTRLS, &settings)) {
        const bool inactive = control.flags & V4L2_CTRL_FLAG_INACTIVE;
        throw systemError(ErrorCode::BadInput, refusal, number,
                          inactive ? "an automatic mode governs it; switch that off first"
                                   : "`v4l2-ctl --list-ctrls-menus` shows what it takes");
    }
}

std::optional<std::string> readControl(const Device& device, std::string_view name) {
    const v4l2_query_ext_ctrl control = findControl(device, name);
    std::string text(control.type == V4L2_CTRL_TYPE_STRING ? control.elem_size : 0, '\0');
    v4l2_ext_control reading{.id = control.id, .size = uint32_t(text.size())};
    if (!text.empty())
        reading.string = text.data();
    v4l2_ext_controls readings{};
    readings.count = 1;
    readings.controls = &reading;
    if (device.attempt(VIDIOC_G_EXT_CTRLS, &readings) != 0)
        return std::nullopt;
    switch (control.type) {
        case V4L2_CTRL_TYPE_STRING:
            return text.substr(0, text.find('\0'));
        case V4L2_CTRL_TYPE_INTEGER64:
            return std::to_string(reading.value64);
        case V4L2_CTRL_TYPE_BITMASK:
            return std::to_string(uint32_t(reading.value));
        default:
            return std::to_string(reading.value);
    }
}

void selectInput(const Device& device, std::string_view input) {
    std::vector<Choice> inputs;
    for (v4l2_input entry{}; device.attempt(VIDIOC_ENUMINPUT, &entry) == 0; ++entry.index)
        inputs.push_back({entry.index, controlName(fieldText(entry.name))});
    int index = int(choose(inputs, input, fmt::format("{} has no input {}", device.path(), quote(input))));
    device.require(VIDIOC_S_INPUT, &index, "select its input");
}

}  // namespace framelane::v4l2
