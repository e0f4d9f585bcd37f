// SPDX-License-Identifier: MIT
// The types that properties are declared with.
#include <framelane/properties.h>

#include <algorithm>

#include "base/text.h"
#include "memory/allocators.h"

namespace framelane::value {

ValueType text(std::string_view syntax) {
    return {.syntax = std::string(syntax)};
}

ValueType flag() {
    return {.kind = ValueType::Kind::Flag, .syntax = "true|false"};
}

ValueType integer(int64_t min, int64_t max, std::string_view unit) {
    return {.kind = ValueType::Kind::Integer, .syntax = "N", .min = min, .max = max, .unit = unit};
}

ValueType side() {
    return integer(1, kMaxSide, "pixels");
}

ValueType number() {
    return {.kind = ValueType::Kind::Number, .syntax = "NUMBER"};
}

ValueType duration() {
    return {.kind = ValueType::Kind::Duration, .syntax = "TIME", .unit = "milliseconds"};
}

ValueType rate() {
    return {.kind = ValueType::Kind::Rate, .syntax = "RATE", .unit = "frames a second"};
}

ValueType pixelFormat() {
    return {.kind = ValueType::Kind::PixelFormat, .syntax = "FORMAT"};
}

ValueType integers(std::string_view syntax, size_t count, int64_t min, int64_t max) {
    return {.kind = ValueType::Kind::Integers,
            .syntax = std::string(syntax),
            .min = min,
            .max = max,
            .count = count};
}

ValueType numbers(std::string_view syntax, size_t count) {
    return {.kind = ValueType::Kind::Numbers, .syntax = std::string(syntax), .count = count};
}

ValueType choice(std::vector<ValueType::Choice> choices) {
    std::string syntax;
    for (const ValueType::Choice& each : choices)
        if (&*std::ranges::find(choices, each.value, &ValueType::Choice::value) == &each)
            syntax.append(syntax.empty() ? "" : "|").append(each.name);
    return {.kind = ValueType::Kind::Choice, .syntax = std::move(syntax), .choices = std::move(choices)};
}

ValueType matrix() {
    return choice<Matrix>({{"bt601", Matrix::Bt601}, {"bt709", Matrix::Bt709}, {"bt2020", Matrix::Bt2020}});
}

ValueType range() {
    return choice<Range>({{"limited", Range::Limited}, {"full", Range::Full}});
}

ValueType transfer() {
    using enum Transfer;
    return choice<Transfer>({{"bt709", Bt709}, {"srgb", Srgb}, {"linear", Linear}, {"pq", Pq}, {"hlg", Hlg}});
}

ValueType primaries() {
    using enum Primaries;
    return choice<Primaries>({{"bt709", Bt709},
                              {"bt2020", Bt2020},
                              {"bt601-ntsc", Bt601Ntsc},
                              {"bt601-pal", Bt601Pal},
                              {"dci-p3", DciP3}});
}

ValueType field() {
    using enum Field;
    return choice<Field>({{"progressive", Progressive},
                          {"top-first", TopFirst},
                          {"bottom-first", BottomFirst},
                          {"tff", TopFirst},
                          {"bff", BottomFirst}});
}

ValueType allocator() {
    std::vector<ValueType::Choice> choices;
    for (const std::string_view name : split(kAllocatorChoices, '|'))
        choices.push_back({name, int(parseAllocator(name))});
    return choice(std::move(choices));
}

ValueType policy() {
    return choice<Policy>({{"latest", Policy::Latest}, {"queue", Policy::Queue}});
}

}  // namespace framelane::value
