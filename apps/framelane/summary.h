// SPDX-License-Identifier: MIT
// A run's figures in a line or two, for the progress line and the closing summary.
#pragma once

#include <framelane/report.h>

namespace framelane::apps {

/// Formats the totals in `now`. The rates are for the `seconds` since `before`, which may be an empty report.
std::string totalsText(const Report& now, const Report& before, double seconds);

/// The totals of a whole run, and its bottleneck if it has one.
std::string summaryText(const Report& report, double seconds);

}  // namespace framelane::apps
