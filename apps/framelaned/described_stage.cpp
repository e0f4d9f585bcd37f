// SPDX-License-Identifier: MIT
#include "framelaned/described_stage.h"

#include <framelane/description.h>
#include <framelane/pipeline.h>

#include <algorithm>

namespace framelane::apps {

const PropertyInfo* DescribedStage::property(std::string_view key) const {
    // "param.NAME" stands for every key that starts with "param.".
    const auto stem = [](std::string_view text) { return text.substr(0, text.find('.')); };
    const auto found = std::ranges::find_if(info.properties, [&](const PropertyInfo& declared) {
        return declared.name == key ||
               (stem(key) != key && stem(declared.name) != declared.name && stem(declared.name) == stem(key));
    });
    return found == info.properties.end() ? nullptr : &*found;
}

std::string DescribedStage::value(std::string_view key) const {
    const PropertyInfo* declared = property(key);
    return spec.find(key).value_or(declared ? declared->defaultValue : "");
}

std::vector<DescribedStage> describeStages(const std::string& description) {
    const Report outline = Pipeline::parse(description).report();
    std::vector<DescribedStage> stages;
    for (const Chain& chain : parseDescription(description)) {
        for (const StageSpec& spec : chain.stages) {
            const std::string& name = outline.stages.at(stages.size()).name;
            stages.push_back({name, spec, describeStage(spec)});
        }
    }
    return stages;
}

}  // namespace framelane::apps
