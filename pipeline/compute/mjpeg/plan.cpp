// SPDX-License-Identifier: MIT
#include "compute/mjpeg/plan.h"

#include <algorithm>

namespace framelane::compute::mjpeg {
namespace {

/// Where a reduced picture shrinks by less, bilinear is nearer to a full decode's area filter than area is.
constexpr double kAreaFrom = 1.75;

/// The factors by which the two axes shrink, the smaller first.
std::pair<double, double> shrinkage(const kernels::Conversion& conversion) {
    const Rect picture = conversion.unturnedSize();
    return std::minmax(
        {double(conversion.source.width) / picture.width, double(conversion.source.height) / picture.height});
}

}  // namespace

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

bool isDetailed(const VideoFormat& format, size_t bytes) {
    constexpr size_t kBitsPerPixel = 2;
    return 8 * bytes > kBitsPerPixel * size_t(format.width) * size_t(format.height);
}

// A reduced pixel is the mean of a square. Unless output pixels are whole squares, several must make up each.
// The limits are where sharp photographs come to 40 dB from a full decode.
int reductionFor(const kernels::Conversion& conversion, bool detailed) {
    // A reduced row would mix two fields, and a user who names a filter wants that one alone.
    if (conversion.input.field != Field::Progressive || conversion.options.filter != kernels::Filter::Default)
        return 1;
    const Rect& source = conversion.source;
    const auto [least, most] = shrinkage(conversion);
    for (int reduction = 8; reduction > 1; reduction /= 2) {
        const double leftNeeded = reduction > 2 ? 2.5 : most == 2 ? 1 : detailed ? kAreaFrom : 1.5;
        const bool onWholePixels = (source.x | source.y | source.width | source.height) % reduction == 0;
        if (onWholePixels && least >= reduction * leftNeeded)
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
    if (reduction > 1 && conversion.scales() && shrinkage(conversion).second < kAreaFrom)
        conversion.options.filter = kernels::Filter::Bilinear;
    return conversion;
}

}  // namespace framelane::compute::mjpeg
