// SPDX-License-Identifier: MIT
// What the commands' JSON has in common.
#pragma once

#include "api/json.h"
#include "common/printing.h"

namespace framelane::apps {

/// An `indent` of -1 makes one line. Names of files and devices need not be UTF-8.
inline void printJson(const Json& json, int indent = 2) {
    printResult(json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace framelane::apps
