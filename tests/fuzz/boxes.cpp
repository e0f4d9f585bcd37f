// SPDX-License-Identifier: MIT
// The attachment `boxes`, as overlay reads it.
#include "modules/overlay/boxes.h"

#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

void fuzzBoxes(std::string_view input) {
    std::vector<overlay::Box> boxes;
    if (!accepts([&] {
            overlay::parseBoxes({reinterpret_cast<const uint8_t*>(input.data()), input.size()}, boxes);
        }))
        return;
    for (const overlay::Box& box : boxes)
        require(box.label.size() <= overlay::kMaxLabelBytes, "a label is within its limit");
}

const bool kBoxesTarget = add({
    .name = "boxes",
    .run = fuzzBoxes,
    .briefRuns = 20000,
    .seeds =
        [] {
            return Texts{
                R"([{"x": 10, "y": 2e1, "width": 30.5, "height": 40, "label": "d\u00f6g", "score": 0.9}])"};
        },
});

}  // namespace
}  // namespace framelane::fuzz
