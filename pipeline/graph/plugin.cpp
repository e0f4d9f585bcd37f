// SPDX-License-Identifier: MIT
// The parts of the public stage interface that are not inline.
#include <framelane/plugin.h>

#include <algorithm>

#include "base/cancel.h"
#include "base/internals.h"
#include "frame/downstream_allocator.h"

namespace framelane {

StageSpec& StageSpec::set(const std::string& key, std::string value) {
    std::erase_if(properties_, [&](const Property& property) { return property.first == key; });
    properties_.emplace_back(key, std::move(value));
    return *this;
}

std::optional<std::string> StageSpec::find(std::string_view key) const {
    const auto found = std::ranges::find(properties_, key, &Property::first);
    return found == properties_.end() ? std::nullopt : std::optional(found->second);
}

const std::stop_token& StageContext::stopToken() const {
    return cancel().token();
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

}  // namespace graph
}  // namespace framelane
