// SPDX-License-Identifier: MIT
// The properties that make `write` a recorder.
#pragma once

#include "files/muxer.h"

namespace framelane::files {

/// How much of its own recordings a recorder keeps. One of the three is set, or none to keep them all.
struct Retention {
    std::optional<uint64_t> files{};
    std::optional<int64_t> ageNs{};
    std::optional<uint64_t> bytes{};

    bool limited() const { return files || ageNs || bytes; }
};

struct RecorderOptions {
    std::optional<int64_t> segmentNs{};
    Retention keep{};
    /// If this is set, it records only when it is triggered.
    std::optional<int64_t> preNs{};
    int64_t triggerNs = 0;

    static std::vector<PropertySpec> properties();
    /// Nothing unless the path names a series of files. Throws BadInput for properties that do not suit it.
    static std::optional<RecorderOptions> of(const Properties& properties, const OutputOptions& output);
};

}  // namespace framelane::files
