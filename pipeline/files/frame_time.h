// SPDX-License-Identifier: MIT
// The time that frames take at a rate.
#pragma once

#include <framelane/format.h>

namespace framelane::files {

inline constexpr Fraction kDefaultRate{30, 1};

/// How long `frames` last, rounded down. An unknown rate counts as the default.
inline int64_t durationNs(uint64_t frames, Fraction rate) {
    if (rate.num == 0)
        rate = kDefaultRate;
    return int64_t(static_cast<unsigned __int128>(frames) * rate.den * 1'000'000'000 / rate.num);
}

}  // namespace framelane::files
