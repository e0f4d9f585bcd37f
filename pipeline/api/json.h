// SPDX-License-Identifier: MIT
// What the report, the listings and the commands share as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace framelane {

using Json = nlohmann::ordered_json;

inline Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

}  // namespace framelane
