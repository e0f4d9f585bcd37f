// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/properties.h>

namespace framelane::graph {

/// The properties that tag a stage's output, and change no pixel.
struct Tags {
    static std::vector<PropertySpec> properties() {
        return {{"matrix", value::matrix(), "", "Tags the output"},
                {"range", value::range(), "", "Tags the output"},
                {"transfer", value::transfer(), "", "Tags the output"},
                {"primaries", value::primaries(), "", "Tags the output"},
                {"field", value::field(), "", "Tags the output"}};
    }

    Tags() = default;
    explicit Tags(const Properties& properties)
        : matrix(properties.find<Matrix>("matrix")),
          range(properties.find<Range>("range")),
          transfer(properties.find<Transfer>("transfer")),
          primaries(properties.find<Primaries>("primaries")),
          field(properties.find<Field>("field")) {}

    VideoFormat appliedTo(VideoFormat format) const {
        format.colour.matrix = matrix.value_or(format.colour.matrix);
        format.colour.range = range.value_or(format.colour.range);
        format.colour.transfer = transfer.value_or(format.colour.transfer);
        format.colour.primaries = primaries.value_or(format.colour.primaries);
        format.field = field.value_or(format.field);
        return format;
    }

    std::optional<Matrix> matrix;
    std::optional<Range> range;
    std::optional<Transfer> transfer;
    std::optional<Primaries> primaries;
    std::optional<Field> field;
};

/// The format with the other field first. A progressive one stays as it is.
inline VideoFormat withFieldsSwapped(VideoFormat format) {
    if (format.field != Field::Progressive)
        format.field = format.field == Field::TopFirst ? Field::BottomFirst : Field::TopFirst;
    return format;
}

}  // namespace framelane::graph
