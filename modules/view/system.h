// SPDX-License-Identifier: MIT
// Clocks, and errors from errno.
#pragma once

#include <framelane/error.h>

#include <chrono>
#include <system_error>

namespace framelane::view {

inline constexpr int64_t kSecondNs = 1'000'000'000;

template <class Clock = std::chrono::steady_clock>
int64_t nowNs() {
    return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

inline Error errnoError(ErrorCode code, const std::string& what, int number, const std::string& remedy = {}) {
    return {code, what + ": " + std::generic_category().message(number), remedy};
}

}  // namespace framelane::view
