// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/report.h>

#include <string_view>

namespace framelane {

class Cancel;
class Workers;

enum class Side : uint8_t { Input, Output };

/// What whoever runs a stage does for it: accounting, events, cancellation and threads. It outlives the
/// stage, and any thread may call it.
class StageContext {
public:
    virtual ~StageContext() = default;

    /// Call it before each copy of pixels, planned or not. Throws if copies are forbidden.
    virtual void countCopy(Side side, size_t bytes, std::string_view reason) = 0;
    /// Bytes that the kernel moved through a file, pipe or socket.
    virtual void countIo(size_t bytes) = 0;
    /// Frames lost inside the stage, or before it if it is a source.
    virtual void countDropped(uint64_t frames) = 0;
    virtual void notify(EventKind kind, std::string message) = 0;

    /// Every wait must end when this is requested: for a source at stop(), and for the rest at cancel().
    virtual const Cancel& cancel() const = 0;
    virtual Workers& workers() = 0;
};

}  // namespace framelane
