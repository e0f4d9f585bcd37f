// SPDX-License-Identifier: MIT
#include "kernels/conversion.h"

#include "kernels/frame_size.h"
#include "kernels/siting.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace framelane::kernels {
namespace {

[[noreturn]] void refuse(const std::string& cause, const std::string& remedy) {
    throw Error(ErrorCode::BadInput, cause, remedy);
}

std::string convertibleNames(bool asInput) {
    std::string names;
    for (const FormatInfo& info : allFormats())
        if (info.model != Model::Opaque && !info.isMosaic() && !(asInput && info.isFloat))
            names += (names.empty() ? "" : ", ") + std::string(info.name);
    return names;
}

void checkFormats(const VideoFormat& input, const FormatInfo& from, const FormatInfo& to) {
    if (from.model == Model::Opaque)
        refuse(fmt::format("cannot convert from {}", toString(from.format)),
               "put decode before it if it is coded video, or ask the source for one of: " +
                   convertibleNames(true));
    if (to.model == Model::Opaque)
        refuse(fmt::format("cannot convert to {}", toString(to.format)),
               "the formats are: " + convertibleNames(false));
    if (input.modifier != 0)
        refuse(fmt::format("cannot convert {} with DRM modifier {:#018x}", from.name, input.modifier),
               "only linear frames can be converted; ask the source for modifier 0");
}

bool normalises(const ConvertOptions& options) {
    return options.mean != ConvertOptions{}.mean || options.std != ConvertOptions{}.std;
}

void checkLevels(const ConvertOptions& options, const FormatInfo& to) {
    if (options.pad < 0 || options.pad > 255)
        refuse(fmt::format("pad={} is not a grey level", options.pad), "use 0 (black) to 255 (white)");
    if (!to.isFloat) {
        if (normalises(options))
            refuse(fmt::format("mean and std do not apply to {}", to.name), "add format=rgbp-f32");
        return;
    }
    if (options.range == Range::Limited)
        refuse(fmt::format("{} has no limited range", to.name),
               "leave range out, or scale the values with mean and std");
    // A smaller std would give values beyond the largest 16-bit float.
    const std::string_view leastStd = to.depth == 16 ? "0.0001" : "0.000001";
    for (int c = 0; c < 3; ++c) {
        // The comparison is written so that NaN fails it.
        if (!(options.mean[c] >= 0 && options.mean[c] <= 1))
            refuse(fmt::format("a mean of {} is outside 0..1", options.mean[c]),
                   "divide values that are on 0..255 by 255, as in mean=0.485,0.456,0.406");
        if (!(options.std[c] >= (to.depth == 16 ? 1e-4 : 1e-6) && options.std[c] <= 1))
            refuse(fmt::format("a std of {} is outside {}..1", options.std[c], leastStd),
                   "divide values that are on 0..255 by 255, as in std=0.229,0.224,0.225");
    }
}

bool correctsSensor(const ConvertOptions& options) {
    return options.black != 0 || options.gains != ConvertOptions{}.gains;
}

void checkSensorLevels(const ConvertOptions& options, const FormatInfo& from) {
    constexpr double kLargestGain = 64;
    if (!from.isMosaic()) {
        if (correctsSensor(options))
            refuse(fmt::format("black and gains apply to Bayer input, and this is {}", from.name),
                   "leave them out, or ask the source for a Bayer format such as rggb10");
        return;
    }
    if (const int white = (1 << from.depth) - 1; options.black < 0 || options.black >= white)
        refuse(fmt::format("black={} is not below {}, the white of {}", options.black, white, from.name),
               fmt::format("give it in the input's {}-bit code values, as in black={}", from.depth,
                           (white + 1) / 16));
    for (const double gain : options.gains)
        if (!(gain >= 0 && gain <= kLargestGain))
            refuse(fmt::format("a gain of {} is outside 0..{}", gain, kLargestGain),
                   "give factors for red, green and blue, as in gains=1.9,1,1.6");
}

// Without a format, a mosaic becomes RGB that keeps its bits.
PixelFormat defaultFormat(const FormatInfo& from) {
    return !from.isMosaic() ? from.format : from.depth == 8 ? PixelFormat::Rgb : PixelFormat::Rgb48;
}

Rect croppedArea(const VideoFormat& input, const ConvertOptions& options) {
    const Rect crop = options.crop.value_or(Rect{0, 0, input.width, input.height});
    if (crop.x < 0 || crop.y < 0 || crop.width < 1 || crop.height < 1 || crop.width > input.width - crop.x ||
        crop.height > input.height - crop.y)
        refuse(fmt::format("crop={},{},{},{} does not lie inside the {}x{} input", crop.x, crop.y, crop.width,
                           crop.height, input.width, input.height),
               "give X,Y,WIDTH,HEIGHT in input pixels, from the top left corner");
    return crop;
}

// Returns the number of rows after which the pattern of fields and chroma rows repeats.
int rowPeriod(const FormatInfo& info, bool interlaced) {
    return (interlaced ? 2 : 1) << info.chromaShiftY;
}

struct Span {
    int start;
    int length;
};

// Centres a span of length `wanted` in `room`, with both its ends on multiples of `unit`.
Span centred(int room, double wanted, int unit, int least) {
    if (wanted >= room)
        return {0, room};
    const int length = std::max({int(std::lround(wanted / unit)) * unit, unit, least});
    if (length >= room)
        return {0, room};
    return {(room - length) / 2 / unit * unit, length};
}

// The largest part of `room` that has the proportions of `shape`, whose pixels are `aspect` times as
// wide as the room's.
Rect largestInside(const Rect& room, const Rect& shape, Fraction aspect, const FormatInfo& info,
                   bool interlaced, Align align) {
    const bool known = aspect.num != 0 && aspect.den != 0;
    const double width = double(shape.width) * (known ? aspect.num : 1);
    const double height = double(shape.height) * (known ? aspect.den : 1);
    const Span x = centred(room.width, room.height * width / height, 1 << info.chromaShiftX, 1);
    const Span y =
        centred(room.height, room.width * height / width, rowPeriod(info, interlaced), interlaced ? 4 : 1);
    if (align == Align::TopLeft)
        return {room.x, room.y, x.length, y.length};
    return {room.x + x.start, room.y + y.start, x.length, y.length};
}

// `side` scaled by `num / den`. An inexact result is rounded to a multiple of `unit`, as encoders need.
int scaledSide(int side, double num, double den, int unit) {
    // The limit only keeps the result within an int; the caller refuses such a size.
    const double exact = std::min(side * num / den, 1e9);
    return exact == std::floor(exact) ? int(exact) : std::max(int(std::lround(exact / unit)), 1) * unit;
}

// Sets the output's size. If only one side is given, the other keeps the proportions of `source`.
void chooseSize(VideoFormat& output, const Rect& source, const ConvertOptions& options) {
    const FormatInfo to = formatInfo(output.pixels);
    // Letterbox and fill make square pixels, so they go by the proportions that a player shows.
    const Fraction given = output.pixelAspect;
    const Fraction aspect =
        options.fit != Fit::Stretch && given.num != 0 && given.den != 0 ? given : Fraction{1, 1};
    const double width = double(source.width) * aspect.num;
    const double height = double(source.height) * aspect.den;
    output.width = options.width.value_or(source.width);
    output.height = options.height.value_or(source.height);
    if (options.width && !options.height)
        output.height =
            scaledSide(output.width, height, width, rowPeriod(to, output.field != Field::Progressive));
    else if (options.height && !options.width)
        output.width = scaledSide(output.height, width, height, 1 << to.chromaShiftX);
}

std::string_view matrixName(Matrix matrix) {
    return matrix == Matrix::Bt601 ? "bt601" : matrix == Matrix::Bt709 ? "bt709" : "bt2020";
}

Colour outputColour(const Conversion& conversion, const FormatInfo& from, const FormatInfo& to) {
    const ConvertOptions& options = conversion.options;
    const Colour& input = conversion.input.colour;
    if (from.model == Model::Yuv && to.model == Model::Rgb && options.matrix != Matrix::Unspecified &&
        options.matrix != input.matrix)
        refuse(fmt::format("matrix={} describes the output, and {} has no matrix; the input is read as {}",
                           matrixName(options.matrix), to.name, matrixName(input.matrix)),
               fmt::format("if the input is really {0}, put matrix={0} on its source",
                           matrixName(options.matrix)));

    VideoFormat output = conversion.output;
    if (from.model != to.model)
        output.colour = {
            .matrix = to.model == Model::Yuv ? matrixForHeight(output.height) : Matrix::Unspecified,
            .transfer = input.transfer,
            .primaries = input.primaries};
    if (to.isFloat)
        output.colour.range = Range::Full;
    if (options.range != Range::Unspecified)
        output.colour.range = options.range;
    if (options.matrix != Matrix::Unspecified && to.model == Model::Yuv)
        output.colour.matrix = options.matrix;
    return resolvedColour(output);
}

// Sets the output's transfer and primaries, and the transform that leads to them.
void chooseTransform(Conversion& conversion, const FormatInfo& from, const FormatInfo& to) {
    const ConvertOptions& options = conversion.options;
    const VideoFormat& input = conversion.input;
    Transfer transfer = options.transfer;
    Primaries primaries = options.primaries;
    if (options.table) {
        conversion.transform =
            std::make_shared<const ColourTransform>(ColourTransform{.table = options.table});
    } else {
        // Whoever takes 8-bit RGB or a tensor does not look at its tags.
        const bool expectsSdr =
            to.model == Model::Rgb && (to.depth == 8 || to.isFloat) && to.format != from.format;
        const bool hdr = isHdr(input.colour.transfer);
        if (hdr && expectsSdr && transfer == Transfer::Unspecified)
            transfer = Transfer::Bt709;
        if (hdr && !isHdr(transfer) && transfer != Transfer::Unspecified &&
            primaries == Primaries::Unspecified)
            primaries = Primaries::Bt709;
        const Transfer madeTransfer = transfer == Transfer::Unspecified ? assumedTransfer(input) : transfer;
        const Primaries madePrimaries =
            primaries == Primaries::Unspecified ? assumedPrimaries(input) : primaries;
        conversion.transform = makeColourTransform(input, madeTransfer, madePrimaries);
        if (conversion.transform) {
            transfer = madeTransfer;
            primaries = madePrimaries;
        }
    }
    Colour& colour = conversion.output.colour;
    colour.transfer = transfer == Transfer::Unspecified ? colour.transfer : transfer;
    colour.primaries = primaries == Primaries::Unspecified ? colour.primaries : primaries;
    // BT.2020's matrix comes and goes with its primaries.
    if (conversion.transform && primaries != Primaries::Unspecified && to.model == Model::Yuv &&
        options.matrix == Matrix::Unspecified &&
        (primaries == Primaries::Bt2020) != (colour.matrix == Matrix::Bt2020))
        colour.matrix = primaries == Primaries::Bt2020 ? Matrix::Bt2020 : Matrix::Bt709;
}

// A turn that changes nothing else moves the samples as they are, and the siting says where that leaves
// chroma.
Siting sitingAfterTurn(const Conversion& conversion, const FormatInfo& to) {
    const Turn turn = conversion.turn;
    const VideoFormat& output = conversion.output;
    if (turn == Turn{} || to.chromaShiftX == 0 || (turn.transposes && to.chromaShiftY == 0) ||
        output.pixels != conversion.input.pixels || output.colour != conversion.input.colour ||
        conversion.transform || conversion.scales())
        return output.colour.siting;
    auto [across, down] = positionOf(output.colour.siting);
    if (turn.transposes)
        std::swap(across, down);
    // Along an odd length, the pairs of pixels are different ones when counted from the other end.
    if (turn.reversesX && conversion.picture.width % 2 == 0)
        across = 4 - across;
    if (turn.reversesY && conversion.picture.height % 2 == 0 && to.chromaShiftY != 0)
        down = 4 - down;
    return sitingAt({across, down});
}

// The part of the crop that fills the picture.
Rect filledSource(const Conversion& conversion, const FormatInfo& from) {
    const Rect& crop = conversion.source;
    const Fraction aspect = conversion.input.pixelAspect;
    const Align align = conversion.options.align;
    Rect kept = largestInside(crop, conversion.unturnedSize(), {aspect.den, aspect.num}, from,
                              conversion.input.field != Field::Progressive, align);
    // The corner that is kept is the output's.
    const Turn back = conversion.turn.inverse();
    if (align == Align::TopLeft && back.reversesX)
        kept.x += crop.width - kept.width;
    if (align == Align::TopLeft && back.reversesY)
        kept.y += crop.height - kept.height;
    return kept;
}

// Stretching changes the shape of a pixel, so that a player still shows the picture undistorted.
Fraction stretchedAspect(Fraction aspect, const Rect& source, const Rect& picture) {
    uint64_t num = uint64_t{aspect.num} * source.width * picture.height;
    uint64_t den = uint64_t{aspect.den} * source.height * picture.width;
    if (num == 0 || den == 0)
        return aspect;
    const uint64_t common = std::gcd(num, den);
    num /= common;
    den /= common;
    const uint64_t excess = std::max(num, den) / std::numeric_limits<int32_t>::max() + 1;
    return {uint32_t(std::max<uint64_t>(num / excess, 1)), uint32_t(std::max<uint64_t>(den / excess, 1))};
}

}  // namespace

ConversionKind kindNeeded(const Conversion& conversion) {
    const FormatInfo from = formatInfo(conversion.input.pixels);
    const VideoFormat& input = conversion.input;
    const VideoFormat& output = conversion.output;
    const Rect& source = conversion.source;
    // Without a transform, a new transfer or primaries is only a tag.
    Colour coding = output.colour;
    coding.transfer = input.colour.transfer;
    coding.primaries = input.colour.primaries;
    if (conversion.turn != Turn{} || conversion.transform || conversion.sampling ||
        output.pixels != input.pixels || coding != input.colour || conversion.scales() ||
        conversion.hasBars() || normalises(conversion.options) || correctsSensor(conversion.options))
        return ConversionKind::Compute;
    if (source == Rect{0, 0, input.width, input.height})
        return coding == output.colour ? ConversionKind::None : ConversionKind::View;
    const bool splitsChroma =
        from.chromaShiftY != 0 && source.y % rowPeriod(from, input.field != Field::Progressive) != 0;
    const bool splitsGroup = source.x % from.planes[from.planeCount - 1].groupPixels != 0;
    // The rest of a v210 row's last group would hold up to 47 of the pixels that were cropped off.
    const int right = source.x + source.width;
    const bool keepsCropped =
        from.format == PixelFormat::V210 && right != input.width && right % from.planes[0].groupPixels != 0;
    const bool shiftsMosaic = from.isMosaic() && (source.x % 2 != 0 || source.y % 2 != 0);
    return splitsChroma || splitsGroup || keepsCropped || shiftsMosaic ? ConversionKind::Compute
                                                                       : ConversionKind::View;
}

void checkComputable(const VideoFormat& input, PixelFormat output) {
    const FormatInfo from = formatInfo(input.pixels);
    const FormatInfo to = formatInfo(output);
    if (from.isFloat)
        refuse(fmt::format("cannot convert from {}, which is an output format", from.name),
               "put a tee before the stage that made it, and convert that branch");
    if (to.isMosaic())
        refuse(fmt::format("cannot convert to {}, which is an input format", to.name),
               "choose another, such as format=rgb; a Bayer frame stays one only in a crop that begins on a "
               "whole group of its pixels");
    if (from.isMosaic() && (input.field != Field::Progressive || std::min(input.width, input.height) < 2))
        refuse(fmt::format("cannot demosaic this {}x{} {} frame", input.width, input.height, from.name),
               "a Bayer frame must be progressive, and at least 2x2");
}

Conversion planConversion(const VideoFormat& input, const ConvertOptions& options) {
    const FormatInfo from = formatInfo(input.pixels);
    const FormatInfo to = formatInfo(options.format.value_or(defaultFormat(from)));
    checkFormats(input, from, to);
    checkFrameSize("the input", from, input.width, input.height);
    checkLevels(options, to);
    checkSensorLevels(options, from);

    Conversion conversion{
        .options = options, .input = input, .source = croppedArea(input, options), .turn = options.turn};
    conversion.input.colour = resolvedColour(input);
    VideoFormat& output = conversion.output;
    Rect& source = conversion.source;
    Rect& picture = conversion.picture;
    output = conversion.input;
    output.pixels = to.format;
    const Turn turn = options.turn;
    const bool interlaced = input.field != Field::Progressive;
    if (interlaced && turn.transposes)
        refuse("cannot give interlaced video a quarter turn, as its fields would become columns",
               "put deinterlace before convert, or field=progressive on the source if it is not interlaced");
    const Rect turned = turn.apply(Rect{0, 0, source.width, source.height}, source.width, source.height);
    if (turn.transposes && input.pixelAspect.num != 0)
        output.pixelAspect = {input.pixelAspect.den, input.pixelAspect.num};
    chooseSize(output, turned, options);
    checkFrameSize("the output", to, output.width, output.height);
    output.colour = outputColour(conversion, from, to);
    chooseTransform(conversion, from, to);

    picture = {0, 0, output.width, output.height};
    const Fraction aspect = output.pixelAspect;
    if (options.fit == Fit::Letterbox)
        picture = largestInside(picture, turned, aspect, to, interlaced, options.align);
    else if (options.fit == Fit::Fill)
        source = filledSource(conversion, from);
    output.pixelAspect =
        options.fit == Fit::Stretch ? stretchedAspect(aspect, turned, picture) : Fraction{1, 1};
    output.colour.siting = sitingAfterTurn(conversion, to);
    // A crop from an odd row puts the other field on top, and so does turning an even number of rows over.
    if (interlaced && (source.y + (turn.reversesY ? picture.height - 1 : 0)) % 2 != 0)
        output.field = input.field == Field::TopFirst ? Field::BottomFirst : Field::TopFirst;

    conversion.kind = kindNeeded(conversion);
    if (conversion.kind == ConversionKind::None)
        output = input;
    if (conversion.kind != ConversionKind::Compute)
        return conversion;
    checkComputable(input, to.format);
    if (interlaced && std::min(source.height, picture.height) < 4)
        refuse(fmt::format("cannot convert {} interlaced rows to {}", source.height, picture.height),
               "an interlaced picture needs at least 4 rows on each side");
    return conversion;
}

}  // namespace framelane::kernels
