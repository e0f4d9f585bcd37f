// SPDX-License-Identifier: MIT
// A stage's properties. Each is declared once, and parsing, help and live control all follow from that.
#pragma once

#include <framelane/error.h>
#include <framelane/options.h>
#include <framelane/stage.h>

#include <chrono>
#include <limits>
#include <variant>

namespace framelane {

/// The values that a property takes. Make one with a function from the namespace `value`.
struct ValueType {
    enum class Kind : uint8_t {
        Text,
        Flag,      ///< true, false, yes, no, on, off, 1 or 0.
        Integer,   ///< From `min` to `max`.
        Number,    ///< Any finite one.
        Choice,    ///< One of `choices`, in any case.
        Duration,  ///< "250", "250ms" or "0.25s": from 1 ms to a day.
        Rate,      ///< Above zero: "60", "29.97" or "30000/1001".
        PixelFormat,
        Integers,  ///< A comma list, each from `min` to `max`.
        Numbers,   ///< A comma list.
    };
    struct Choice {
        std::string_view name;
        int value = 0;
    };

    Kind kind = Kind::Text;
    /// How help shows the value: "N", "FILE", "area|bilinear|nearest".
    std::string syntax{};
    int64_t min = std::numeric_limits<int64_t>::min();
    int64_t max = std::numeric_limits<int64_t>::max();
    size_t count = 0;  ///< The length of a list; 0 allows any.
    /// A later name for the same value is an alias, which help leaves out.
    std::vector<Choice> choices{};
    std::string_view unit{};  ///< "pixels", "frames"; may be empty.
};

namespace value {

FRAMELANE_API ValueType text(std::string_view syntax = "TEXT");
FRAMELANE_API ValueType flag();
FRAMELANE_API ValueType integer(int64_t min, int64_t max = std::numeric_limits<int64_t>::max(),
                                std::string_view unit = {});
/// A width or a height.
FRAMELANE_API ValueType side();
FRAMELANE_API ValueType number();
FRAMELANE_API ValueType duration();
FRAMELANE_API ValueType rate();
FRAMELANE_API ValueType pixelFormat();
FRAMELANE_API ValueType integers(std::string_view syntax, size_t count, int64_t min, int64_t max);
FRAMELANE_API ValueType numbers(std::string_view syntax, size_t count);
FRAMELANE_API ValueType choice(std::vector<ValueType::Choice> choices);

/// A choice among an enumeration's values, which Properties::get<Enum>() gives back.
template <class Enum>
ValueType choice(std::initializer_list<std::pair<std::string_view, Enum>> names) {
    std::vector<ValueType::Choice> choices;
    for (const auto& [name, enumerator] : names)
        choices.push_back({name, static_cast<int>(enumerator)});
    return choice(std::move(choices));
}

// The choices among the library's own enumerations.
FRAMELANE_API ValueType matrix();
FRAMELANE_API ValueType range();
FRAMELANE_API ValueType transfer();
FRAMELANE_API ValueType primaries();
FRAMELANE_API ValueType field();
FRAMELANE_API ValueType allocator();
FRAMELANE_API ValueType policy();

}  // namespace value

/// What a property's value names, so that a run can be kept from overwriting its own input.
enum class FileUse : uint8_t { None, Reads, Writes, WritesLines };

/// Whether a property can change while its pipeline runs.
enum class Mutability : uint8_t {
    Fixed,
    BetweenFrames,  ///< The stage's set() is all that it takes.
    Replans,        ///< After set(), the stage negotiates and is prepared again.
};

struct PropertySpec {
    /// One that ends in ".NAME" or ".N" stands for any name with that prefix.
    std::string_view name;
    ValueType type;
    /// As a user would type it. Empty if there is none, or if `help` explains how the stage chooses.
    std::string_view defaultValue;
    std::string_view help;
    FileUse file = FileUse::None;  ///< "-" is stdin or stdout, also as the default.
    Mutability mutability = Mutability::Fixed;
};

/// The values of a stage's properties, checked against their declarations. A plain value.
class FRAMELANE_API Properties {
public:
    using Value = std::variant<std::string, bool, int64_t, double, std::chrono::milliseconds, Fraction,
                               PixelFormat, std::vector<int64_t>, std::vector<double>>;

    /// Throws BadInput, naming the property and what it takes, for an unknown name or a wrong value.
    Properties(std::string_view stageType, std::span<const PropertySpec> specs,
               const std::vector<StageSpec::Property>& given);

    /// Whether the user gave it.
    bool has(std::string_view key) const;
    /// What the user gave, or else the default, or else nothing. T is one of Value's types, any integer
    /// type, or the enumeration of a choice.
    template <class T>
    std::optional<T> find(std::string_view key) const {
        const Value* found = lookUp(key);
        if (!found)
            return std::nullopt;
        if constexpr (std::is_same_v<T, PixelFormat> || std::is_same_v<T, bool> ||
                      !(std::is_integral_v<T> || std::is_enum_v<T>))
            return std::get<T>(*found);
        else
            return static_cast<T>(std::get<int64_t>(*found));
    }
    /// As find(), for a property that has a default or that the user must give. Throws if there is no value.
    template <class T>
    T get(std::string_view key) const {
        if (std::optional<T> found = find<T>(key))
            return std::move(*found);
        throw missing(key, {});
    }
    /// Text that must be there, and not empty. `example` is a value for the remedy.
    std::string required(std::string_view key, std::string_view example) const;
    /// For "param.": each NAME and text of `param.NAME=text`, in the order given.
    std::vector<StageSpec::Property> withPrefix(std::string_view prefix) const;

    /// "width='abc' is not `expected`", for a check that the type cannot express.
    Error wrong(std::string_view key, const std::string& expected, const std::string& remedy = {}) const;

private:
    struct Entry {
        std::string key;
        std::string text;
        Value value;
        bool given = false;
    };

    const Entry* entry(std::string_view key) const;
    const Value* lookUp(std::string_view key) const;
    static Error missing(std::string_view key, std::string_view example);

    std::vector<Entry> entries_;
};

/// The declaration that covers `key`. Throws BadInput, with a suggestion, if there is none.
FRAMELANE_API const PropertySpec& findProperty(std::string_view stageType,
                                               std::span<const PropertySpec> specs, std::string_view key);

}  // namespace framelane
