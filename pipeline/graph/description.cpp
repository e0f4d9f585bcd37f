// SPDX-License-Identifier: MIT
#include <fmt/format.h>
#include <framelane/description.h>
#include <framelane/error.h>

#include <algorithm>

#include "base/text.h"

namespace framelane {
namespace {

constexpr std::string_view kExampleDescription = "try: pattern frames=30 ! write path=bars.y4m";

class DescriptionReader {
public:
    explicit DescriptionReader(std::string_view text) : rest_(text) {}

    std::vector<Chain> chains() {
        std::vector<Chain> result;
        for (skipSpace(); !rest_.empty(); skipSpace())
            result.push_back(chain(result.empty()));
        if (result.empty())
            throw Error(ErrorCode::BadInput, "the description is empty", std::string(kExampleDescription));
        return result;
    }

private:
    Chain chain(bool first) {
        Chain result;
        const std::string_view start = rest_;
        if (std::optional<std::string> from = reference()) {
            result.from = std::move(*from);
            if (!take('!'))
                throw problem(start, "a branch needs '!' after its tee's name", "write it as: t. ! discard");
        }
        do {
            const std::string_view at = rest_;
            if (std::optional<std::string> into = reference()) {
                result.into = std::move(*into);
                if (take('!'))
                    throw problem(
                        at, "a chain ends where it joins another stage",
                        fmt::format("go on in a chain of its own: {}. ! ...", printable(result.into)));
                return result;
            }
            result.stages.push_back(stage());
        } while (take('!'));

        // A lone word is far likelier a slip than a stage that a later chain is joined to.
        if (!first && result.from.empty() && result.stages.size() == 1 && !result.stages[0].find("name"))
            throw problem(
                start,
                fmt::format("{} is neither a property nor joined to the stage before it",
                            quote(result.stages[0].type())),
                "join stages with '!', write properties as key=value, and quote values with spaces");
        return result;
    }

    /// The NAME of a `NAME.`, if one comes next.
    std::optional<std::string> reference() {
        skipSpace();
        const std::string_view start = rest_;
        const std::string_view name = word();
        if (name.size() > 1 && name.ends_with('.'))
            return std::string(name.substr(0, name.size() - 1));
        rest_ = start;
        return std::nullopt;
    }

    StageSpec stage() {
        skipSpace();
        const std::string_view start = rest_;
        const std::string_view type = word();
        if (type.empty())
            throw problem(start, "a stage's name is missing", "put one stage on each side of every '!'");
        if (type.find('/') != std::string_view::npos && type.find(',') != std::string_view::npos)
            throw problem(start, "descriptions have no caps",
                          "try: convert format=nv12 width=1280 height=720");
        if (take('='))
            throw problem(start, "a property comes before any stage's name",
                          "put it behind its stage, with no '!'");

        std::vector<StageSpec::Property> properties;
        for (;;) {
            skipSpace();
            const std::string_view before = rest_;
            const std::string key(word());
            const bool spaced = spaceLength() > 0;
            if (key.empty() || !take('=')) {
                rest_ = before;
                return StageSpec(std::string(type), std::move(properties));
            }
            if (std::ranges::count(properties, key, &StageSpec::Property::first) > 0)
                throw problem(before, fmt::format("{} is given twice", quote(key)), "keep one of them");
            // "key = value" is one property, but "key= other=value" is two.
            if (spaced)
                skipSpace();
            properties.emplace_back(key, value());
        }
    }

    std::string_view word() {
        const std::string_view start = rest_;
        while (!atDelimiter() && rest_.front() != '=')
            rest_.remove_prefix(1);
        return start.substr(0, start.size() - rest_.size());
    }

    std::string value() {
        const std::string_view start = rest_;
        std::string result;
        if (!rest_.starts_with('"') && !rest_.starts_with('\'')) {
            while (!atDelimiter())
                result += character(true);
            return result;
        }
        const char mark = character(false);
        while (!rest_.starts_with(mark)) {
            if (rest_.empty())
                throw problem(start, "a quotation does not end", fmt::format("close it with {}", mark));
            result += character(mark == '"');
        }
        rest_.remove_prefix(1);
        if (!atDelimiter())
            throw problem(start, "text follows a closing quote", "quote the whole value");
        return result;
    }

    char character(bool escapes) {
        if (escapes && rest_.size() > 1 && rest_.front() == '\\')
            rest_.remove_prefix(1);
        const char c = rest_.front();
        rest_.remove_prefix(1);
        return c;
    }

    /// Beyond the usual: a continued line, and the no-break spaces that pasting brings. One is the byte-order
    /// mark.
    size_t spaceLength() const {
        for (const std::string_view space :
             {" ", "\t", "\r", "\n", "\\\n", "\\\r", "\xEF\xBB\xBF", "\xC2\xA0"})
            if (rest_.starts_with(space))
                return space.size();
        return 0;
    }

    bool atDelimiter() const { return rest_.empty() || rest_.front() == '!' || spaceLength() > 0; }

    void skipSpace() {
        while (const size_t length = spaceLength())
            rest_.remove_prefix(length);
    }

    bool take(char c) {
        skipSpace();
        const bool found = rest_.starts_with(c);
        if (found)
            rest_.remove_prefix(1);
        return found;
    }

    static Error problem(std::string_view at, const std::string& cause, const std::string& remedy) {
        constexpr size_t kContext = 40;
        return {
            ErrorCode::BadInput,
            fmt::format("{}, at {}", cause, at.empty() ? "the end of the description" : quote(at, kContext)),
            remedy};
    }

    std::string_view rest_;
};

}  // namespace

std::vector<Chain> parseDescription(std::string_view text) {
    if (text.size() > kMaxDescriptionBytes)
        throw Error(ErrorCode::BadInput, fmt::format("the description has {} bytes", text.size()),
                    fmt::format("the limit is {}", kMaxDescriptionBytes));
    if (text.find('\0') != std::string_view::npos)
        throw Error(ErrorCode::BadInput, "the description has a NUL byte", "save it as UTF-8");
    return DescriptionReader(text).chains();
}

std::string quoteValue(std::string_view value) {
    const auto plain = [](char c) {
        return c > ' ' && c <= '~' && c != '!' && c != '"' && c != '\'' && c != '\\';
    };
    if (!value.empty() && std::ranges::all_of(value, plain))
        return std::string(value);
    std::string quoted = "\"";
    for (const char c : value)
        quoted.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
    return quoted + '"';
}

std::string toString(std::span<const Chain> chains) {
    std::vector<std::string> spelt;
    for (const Chain& chain : chains) {
        std::vector<std::string> parts;
        if (!chain.from.empty())
            parts.push_back(chain.from + ".");
        for (const StageSpec& stage : chain.stages) {
            parts.push_back(stage.type());
            for (const auto& [key, value] : stage.properties())
                parts.back() += fmt::format(" {}={}", key, quoteValue(value));
        }
        if (!chain.into.empty())
            parts.push_back(chain.into + ".");
        spelt.push_back(fmt::format("{}", fmt::join(parts, " ! ")));
    }
    return fmt::format("{}", fmt::join(spelt, "  "));
}

}  // namespace framelane
