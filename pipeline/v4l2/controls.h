// SPDX-License-Identifier: MIT
// A device's controls and inputs, by name.
#pragma once

#include <framelane/capture.h>

#include <optional>

#include "v4l2/device.h"

namespace framelane::v4l2 {

/// Returns a control's name as v4l2-ctl spells it: "White Balance, Automatic" is "white_balance_automatic".
std::string controlName(std::string_view label);

/// `value` is a number, a boolean, a menu item's name or index, or text, as the control's type asks.
/// A value that an automatic mode would override is refused.
void setControl(const Device& device, std::string_view name, const std::string& value);
/// True if an automatic mode governs the control now.
bool isOverridden(const Device& device, std::string_view name);

/// Returns the control's value as text that setControl() takes, or nothing for a control that has no value,
/// such as a button.
std::optional<std::string> readControl(const Device& device, std::string_view name);

std::vector<CaptureControl> listControls(const Device& device);

/// V4L2 has no transfer function for HLG, so Framelane's driver signals it with a control of this name.
inline constexpr std::string_view kHlgControl = "hybrid_log_gamma";
bool hasHlgControl(const Device& device);

/// Selects an input by its index or name.
void selectInput(const Device& device, std::string_view input);

}  // namespace framelane::v4l2
