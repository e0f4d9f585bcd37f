// SPDX-License-Identifier: MIT
// Gives the rest of the library access to the private parts of the public classes.
#pragma once

#include <framelane/pool.h>
#include <framelane/stage.h>

namespace framelane {

struct Internals {
    static Buffer::State& of(const Buffer& buffer) { return *buffer.state_; }
    /// Throws for an empty frame.
    static Frame::Data& of(const Frame& frame) { return frame.data(); }
    static Pool::State& of(const Pool& pool) { return *pool.state_; }
    /// Returns null for a built-in stage.
    static const graph::StageType* customType(const StageSpec& spec) { return spec.custom_.get(); }

    static std::shared_ptr<Buffer> emptyBuffer() { return std::shared_ptr<Buffer>(new Buffer); }
    static StageSpec customSpec(std::string_view name, std::shared_ptr<const graph::StageType> type) {
        StageSpec spec{std::string(name)};
        spec.custom_ = std::move(type);
        return spec;
    }
};

}  // namespace framelane
