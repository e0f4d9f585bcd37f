// SPDX-License-Identifier: MIT
#pragma once

#include <nlohmann/json.hpp>

namespace framelane::view {

using Json = nlohmann::ordered_json;

/// Names and attachments come from other programs, and need not be UTF-8.
inline std::string jsonText(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace framelane::view
