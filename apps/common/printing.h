// SPDX-License-Identifier: MIT
// Text for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"

namespace framelane::apps {

/// "0 B", "3.1 MB".
std::string byteCount(uint64_t bytes);

/// "40 us", "16.7 ms", "4.0 s".
std::string timeText(uint64_t microseconds);

/// Indented rows with their columns lined up.
std::string columns(const std::vector<std::vector<std::string>>& rows);

/// To stdout. Throws if it cannot be written.
void printResult(const std::string& text);
/// To stderr, where a failure has nobody left to tell. While a pipeline runs, use queueMessage() instead.
void printMessage(const std::string& text);

}  // namespace framelane::apps
