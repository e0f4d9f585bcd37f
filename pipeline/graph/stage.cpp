// SPDX-License-Identifier: MIT
#include "graph/stage.h"

#include <fmt/core.h>

#include "base/internals.h"
#include "base/text.h"
#include "frame/downstream_allocator.h"

namespace framelane {

StageSpec& StageSpec::set(const std::string& key, std::string value) {
    std::erase_if(properties_, [&](const Property& property) { return property.first == key; });
    properties_.emplace_back(key, std::move(value));
    return *this;
}

namespace graph {

StageSpec customStage(StageType type) {
    const std::string_view name = type.name;
    return Internals::customSpec(name, std::make_shared<const StageType>(std::move(type)));
}

Pool SourceContext::allocate(const VideoFormat& format, const BufferRequirements& own, Allocator allocator) {
    BufferRequirements requirements = downstreamRequirements(format);
    requirements += own;
    Pool pool = poolFor(format, requirements, allocator);
    announce(StreamConfig::of(pool));
    return pool;
}

void Stage::set(std::string_view key, std::string_view /*value*/) {
    throw Error(ErrorCode::BadInput, fmt::format("{} cannot change while the stage runs", quote(key)),
                "make a new stage with the new value");
}

}  // namespace graph
}  // namespace framelane
