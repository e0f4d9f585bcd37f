// SPDX-License-Identifier: MIT
#include "boxes.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <nlohmann/json.hpp>

namespace framelane::overlay {
namespace {

Error badBoxes(const std::string& cause) {
    return {
        ErrorCode::BadInput, "the attachment 'boxes' " + cause,
        R"(send a JSON list such as [{"x": 10, "y": 20, "width": 30, "height": 40, "label": "dog", "score": 0.9}])"};
}

double numberOf(const nlohmann::json& box, const char* key) {
    const auto found = box.find(key);
    if (found == box.end() || !found->is_number())
        throw badBoxes(fmt::format("has a box with no number for '{}'", key));
    return found->get<double>();
}

/// A class may be given by its number.
std::string labelOf(const nlohmann::json& box) {
    const auto found = box.find("label");
    if (found == box.end() || found->is_null())
        return {};
    if (found->is_number())
        return found->dump();
    if (!found->is_string())
        throw badBoxes("has a label that is neither text nor a number");
    const auto& label = found->get_ref<const std::string&>();
    size_t length = std::min(label.size(), kMaxLabelBytes);
    while (length < label.size() && (uint8_t(label[length]) & 0xC0) == 0x80)
        --length;
    return label.substr(0, length);
}

}  // namespace

void parseBoxes(std::span<const uint8_t> json, std::vector<Box>& boxes) {
    boxes.clear();
    const nlohmann::json list = nlohmann::json::parse(json.begin(), json.end(), nullptr, false);
    if (list.is_discarded())
        throw badBoxes("is not JSON, which is UTF-8 and has no NaN or Infinity");
    if (!list.is_array())
        throw badBoxes("is not a list");
    for (const nlohmann::json& box : list) {
        const auto score = box.find("score");
        boxes.push_back({.rect = {numberOf(box, "x"), numberOf(box, "y"), numberOf(box, "width"),
                                  numberOf(box, "height")},
                         .label = labelOf(box),
                         .score = score == box.end() || score->is_null()
                                      ? std::nullopt
                                      : std::optional(numberOf(box, "score"))});
    }
}

}  // namespace framelane::overlay
