// SPDX-License-Identifier: MIT
#include "compute/mjpeg/plan.h"

#include <algorithm>

namespace framelane::compute::mjpeg {

VideoFormat nominalFormat(const VideoFormat& input) {
    if (input.pixels != PixelFormat::Mjpeg)
        return input;
    VideoFormat format = input;
    format.pixels = PixelFormat::I422;
    Colour& colour = format.colour;
    colour.matrix = colour.matrix == Matrix::Unspecified ? Matrix::Bt601 : colour.matrix;
    colour.range = colour.range == Range::Unspecified ? Range::Full : colour.range;
    colour.siting = colour.siting == Siting::Unspecified ? Siting::Center : colour.siting;
    return format;
}

kernels::Conversion planConversion(const VideoFormat& input, const kernels::ConvertOptions& options) {
    kernels::Conversion conversion = kernels::planConversion(nominalFormat(input), options);
    if (input.pixels == PixelFormat::Mjpeg)
        conversion.kind = kernels::ConversionKind::Compute;
    return conversion;
}

int reductionFor(const kernels::Conversion& conversion) {
    // A reduced row would mix two fields, and a user who names a filter wants that one alone.
    if (conversion.input.field != Field::Progressive || conversion.options.filter != kernels::Filter::Default)
        return 1;
    const Rect& source = conversion.source;
    const Rect picture = conversion.unturnedSize();
    for (int reduction = 8; reduction > 1; reduction /= 2) {
        const bool onWholePixels = (source.x | source.y | source.width | source.height) % reduction == 0;
        if (onWholePixels && source.width / reduction >= picture.width &&
            source.height / reduction >= picture.height)
            return reduction;
    }
    return 1;
}

kernels::Conversion afterDecoding(kernels::Conversion conversion, PixelFormat pixels, int reduction) {
    VideoFormat& input = conversion.input;
    input.pixels = pixels;
    input.width = (input.width + reduction - 1) / reduction;
    input.height = (input.height + reduction - 1) / reduction;
    if (kernels::formatInfo(pixels).model != kernels::Model::Yuv) {
        input.colour.matrix = Matrix::Unspecified;
        input.colour.siting = Siting::Unspecified;
    }
    Rect& source = conversion.source;
    source = {source.x / reduction, source.y / reduction, source.width / reduction,
              source.height / reduction};
    return conversion;
}

}  // namespace framelane::compute::mjpeg
