// SPDX-License-Identifier: MIT
// A device's controls and inputs, by name.
#pragma once

#include <optional>

#include "v4l2/device.h"

namespace framelane::v4l2 {

/// As v4l2-ctl spells it: "White Balance, Automatic" is "white_balance_automatic".
std::string controlName(std::string_view label);

/// `value` is a number, a boolean, a menu item's name or index, or text, as the control's type asks.
void setControl(const Device& device, std::string_view name, const std::string& value);

/// The control's value, as text that setControl() takes. Nothing if it keeps none, as a button does not.
std::optional<std::string> readControl(const Device& device, std::string_view name);

/// By its index or name.
void selectInput(const Device& device, std::string_view input);

}  // namespace framelane::v4l2
