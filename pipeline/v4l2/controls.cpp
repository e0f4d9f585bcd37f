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

std::vector<v4l2_query_ext_ctrl> allControls(const Device& device) {
    std::vector<v4l2_query_ext_ctrl> controls;
    v4l2_query_ext_ctrl control{.id = V4L2_CTRL_FLAG_NEXT_CTRL};
    for (; device.attempt(VIDIOC_QUERY_EXT_CTRL, &control) == 0; control.id |= V4L2_CTRL_FLAG_NEXT_CTRL)
        if (control.type != V4L2_CTRL_TYPE_CTRL_CLASS && !(control.flags & V4L2_CTRL_FLAG_DISABLED))
            controls.push_back(control);
    return controls;
}

v4l2_query_ext_ctrl findControl(const Device& device, std::string_view name) {
    const std::string wanted = controlName(name);
    std::vector<std::string> names;
    for (const v4l2_query_ext_ctrl& control : allControls(device)) {
        names.push_back(controlName(fieldText(control.name)));
        if (names.back() == wanted)
            return control;
    }

    std::string remedy = names.empty() ? "it has none" : fmt::format("it has: {}", fmt::join(names, ", "));
    if (device.mediaControlled())
        remedy += "; a sensor's controls are on its own node: `v4l2-ctl -d /dev/v4l-subdevN --list-ctrls`";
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

std::string rangeText(const v4l2_query_ext_ctrl& control) {
    switch (control.type) {
        case V4L2_CTRL_TYPE_BUTTON:
            return "a button";
        case V4L2_CTRL_TYPE_BOOLEAN:
            return "0 or 1";
        case V4L2_CTRL_TYPE_STRING:
            return fmt::format("text of {} to {} bytes", control.minimum, control.maximum);
        case V4L2_CTRL_TYPE_BITMASK:
            return fmt::format("the bits of {:#x}", uint32_t(control.maximum));
        default:
            return fmt::format("{} to {}", control.minimum, control.maximum);
    }
}

int64_t controlValue(const Device& device, const v4l2_query_ext_ctrl& control, std::string_view value,
                     const std::string& refusal) {
    const std::optional<int64_t> number = parseInteger(value);
    switch (control.type) {
        case V4L2_CTRL_TYPE_BUTTON:
            return 1;
        case V4L2_CTRL_TYPE_BOOLEAN:
            if (const std::optional<bool> flag = parseFlag(value))
                return *flag ? 1 : 0;
            throw Error(ErrorCode::BadInput, refusal, "it takes true or false");
        case V4L2_CTRL_TYPE_MENU:
        case V4L2_CTRL_TYPE_INTEGER_MENU:
            return choose(menuOf(device, control), value, refusal);
        case V4L2_CTRL_TYPE_BITMASK:
            if (number && (*number & ~int64_t{uint32_t(control.maximum)}) == 0)
                return *number;
            throw Error(ErrorCode::BadInput, refusal, "it takes " + rangeText(control));
        default:
            if (number && *number >= control.minimum && *number <= control.maximum)
                return *number;
            throw Error(ErrorCode::BadInput, refusal, "it takes " + rangeText(control));
    }
}

std::optional<std::string> valueOf(const Device& device, const v4l2_query_ext_ctrl& control) {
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

/// V4L2 marks a control as inactive without saying which other control makes it so.
constexpr std::pair<uint32_t, uint32_t> kAutomaticModes[] = {
    {V4L2_CID_GAIN, V4L2_CID_AUTOGAIN},
    {V4L2_CID_ANALOGUE_GAIN, V4L2_CID_AUTOGAIN},
    {V4L2_CID_EXPOSURE, V4L2_CID_EXPOSURE_AUTO},
    {V4L2_CID_EXPOSURE_ABSOLUTE, V4L2_CID_EXPOSURE_AUTO},
    {V4L2_CID_IRIS_ABSOLUTE, V4L2_CID_EXPOSURE_AUTO},
    {V4L2_CID_WHITE_BALANCE_TEMPERATURE, V4L2_CID_AUTO_WHITE_BALANCE},
    {V4L2_CID_RED_BALANCE, V4L2_CID_AUTO_WHITE_BALANCE},
    {V4L2_CID_BLUE_BALANCE, V4L2_CID_AUTO_WHITE_BALANCE},
    {V4L2_CID_FOCUS_ABSOLUTE, V4L2_CID_FOCUS_AUTO},
    {V4L2_CID_FOCUS_RELATIVE, V4L2_CID_FOCUS_AUTO},
    {V4L2_CID_HUE, V4L2_CID_HUE_AUTO},
    {V4L2_CID_BRIGHTNESS, V4L2_CID_AUTOBRIGHTNESS},
    {V4L2_CID_CHROMA_GAIN, V4L2_CID_CHROMA_AGC},
    {V4L2_CID_ISO_SENSITIVITY, V4L2_CID_ISO_SENSITIVITY_AUTO},
};

/// Returns the remedy if an automatic mode would override the control, and otherwise an empty text. Other
/// inactive controls keep their value for when they apply.
std::string overridingMode(const Device& device, const v4l2_query_ext_ctrl& control) {
    if (!(control.flags & V4L2_CTRL_FLAG_INACTIVE))
        return {};
    for (const auto& [manual, automatic] : kAutomaticModes) {
        v4l2_query_ext_ctrl mode{.id = automatic};
        if (manual != control.id || device.attempt(VIDIOC_QUERY_EXT_CTRL, &mode) != 0)
            continue;
        return fmt::format("the automatic mode `{0}` governs it; put control.{0}={1} before it",
                           controlName(fieldText(mode.name)),
                           automatic == V4L2_CID_EXPOSURE_AUTO ? "manual_mode" : "0");
    }
    return control.flags & V4L2_CTRL_FLAG_VOLATILE ? "an automatic mode governs it; switch that off first"
                                                   : "";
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
    if (const std::string remedy = overridingMode(device, control); !remedy.empty())
        throw Error(ErrorCode::BadInput, refusal, remedy);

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
    if (const int number = device.attempt(VIDIOC_S_EXT_CTRLS, &settings))
        throw systemError(ErrorCode::BadInput, refusal, number, "`framelane devices` shows what it takes");
}

bool isOverridden(const Device& device, std::string_view name) {
    return !overridingMode(device, findControl(device, name)).empty();
}

std::optional<std::string> readControl(const Device& device, std::string_view name) {
    return valueOf(device, findControl(device, name));
}

std::vector<CaptureControl> listControls(const Device& device) {
    std::vector<CaptureControl> list;
    for (const v4l2_query_ext_ctrl& control : allControls(device)) {
        if (control.nr_of_dims > 0)
            continue;
        CaptureControl entry{.name = controlName(fieldText(control.name)),
                             .value = valueOf(device, control).value_or(""),
                             .values = rangeText(control),
                             .readOnly = (control.flags & V4L2_CTRL_FLAG_READ_ONLY) != 0,
                             .inactive = (control.flags & V4L2_CTRL_FLAG_INACTIVE) != 0};
        if (control.type == V4L2_CTRL_TYPE_MENU || control.type == V4L2_CTRL_TYPE_INTEGER_MENU) {
            // A number is read as an index first, so a menu of numbers is shown by its indices.
            const std::string index = entry.value;
            std::vector<std::string> names;
            for (const Choice& item : menuOf(device, control)) {
                const bool numeric = parseInteger(item.name).has_value();
                names.push_back(numeric ? fmt::format("{} ({})", item.index, item.name) : item.name);
                if (!numeric && std::to_string(item.index) == index)
                    entry.value = item.name;
            }
            entry.values = fmt::to_string(fmt::join(names, ", "));
        }
        list.push_back(std::move(entry));
    }
    return list;
}

bool hasHlgControl(const Device& device) {
    // Other drivers may use this private ID for something else.
    v4l2_query_ext_ctrl control{.id = V4L2_CID_USER_BASE + 0x1f00};
    return device.attempt(VIDIOC_QUERY_EXT_CTRL, &control) == 0 &&
           controlName(fieldText(control.name)) == kHlgControl;
}

void selectInput(const Device& device, std::string_view input) {
    std::vector<Choice> inputs;
    for (v4l2_input entry{}; device.attempt(VIDIOC_ENUMINPUT, &entry) == 0; ++entry.index)
        inputs.push_back({entry.index, controlName(fieldText(entry.name))});
    int index = int(choose(inputs, input, fmt::format("{} has no input {}", device.path(), quote(input))));
    device.require(VIDIOC_S_INPUT, &index, "select its input");
}

}  // namespace framelane::v4l2
