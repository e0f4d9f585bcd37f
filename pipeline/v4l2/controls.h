// SPDX-License-Identifier: MIT
// A device's controls and inputs, by name.
#pragma once

#include <optional>

#include "v4l2/device.h"

namespace framelane::v4l2 {

/// Returns a control's name as v4l2-ctl spells it: "White Balance, Automatic" is "white_balance_automatic".
std::string controlName(std::string_view label);

/// `value` is a number, a boolean, a menu item's name or index, or text, as the control's type asks.
void setControl(const Device& device, std::string_view name, const std::string& value);

/// Returns the control's value as text that setControl() takes, or nothing for a control that has no value,
/// such as a button.
std::optional<std::string> readControl(const Device& device, std::string_view name);

/// Selects an input by its index or name.
void selectInput(const Device& device, std::string_view input);

}  // namespace framelane::v4l2
