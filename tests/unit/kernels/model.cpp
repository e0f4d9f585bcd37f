// SPDX-License-Identifier: MIT
#include "model.h"

#include "light_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <ranges>

namespace framelane::model {
namespace {

using kernels::Conversion;
using kernels::Filter;
using P = PixelFormat;

enum class Family { Yuv, Rgb, Grey };

struct Traits {
    Family family;
    int bits;
    int components;
    int chromaPitchX = 1;
    int chromaPitchY = 1;
    bool floats = false;

    int pitchX(int c) const { return c == 1 || c == 2 ? chromaPitchX : 1; }
    int pitchY(int c) const { return c == 1 || c == 2 ? chromaPitchY : 1; }
    double top() const { return std::pow(2.0, bits) - 1; }
};

// A Bayer format, as V4L2 documents it.
struct Mosaic {
    std::string_view order;
    int bits;
    bool packed;

    int colourAt(int x, int y) const {
        const char letter = order[y % 2 * 2 + x % 2];
        return letter == 'r' ? 0 : letter == 'g' ? 1 : 2;
    }
};

constexpr P kMosaics[][4] = {
    {P::Bggr8, P::Gbrg8, P::Grbg8, P::Rggb8},         {P::Bggr10, P::Gbrg10, P::Grbg10, P::Rggb10},
    {P::Bggr12, P::Gbrg12, P::Grbg12, P::Rggb12},     {P::Bggr16, P::Gbrg16, P::Grbg16, P::Rggb16},
    {P::Bggr10P, P::Gbrg10P, P::Grbg10P, P::Rggb10P}, {P::Bggr12P, P::Gbrg12P, P::Grbg12P, P::Rggb12P}};

std::optional<Mosaic> mosaicOf(PixelFormat format) {
    constexpr std::string_view kOrders[] = {"bggr", "gbrg", "grbg", "rggb"};
    constexpr int kBits[] = {8, 10, 12, 16, 10, 12};
    for (int kind = 0; kind < 6; ++kind)
        for (int order = 0; order < 4; ++order)
            if (kMosaics[kind][order] == format)
                return Mosaic{kOrders[order], kBits[kind], kind >= 4};
    return std::nullopt;
}

Traits traitsOf(PixelFormat format) {
    // clang-format off
    switch (format) {
        case P::Uyvy: case P::Yuyv: case P::Yvyu:
        case P::Nv16: case P::I422:                             return {Family::Yuv, 8, 3, 2, 1};
        case P::Nv12: case P::Nv21: case P::I420:               return {Family::Yuv, 8, 3, 2, 2};
        case P::I444: case P::Nv24:                             return {Family::Yuv, 8, 3};
        case P::I422P10: case P::Y210: case P::V210:            return {Family::Yuv, 10, 3, 2, 1};
        case P::I420P10: case P::P010:                          return {Family::Yuv, 10, 3, 2, 2};
        case P::I444P10:                                        return {Family::Yuv, 10, 3};
        case P::Gray8:                                          return {Family::Grey, 8, 1};
        case P::Gray10:                                         return {Family::Grey, 10, 1};
        case P::Gray12:                                         return {Family::Grey, 12, 1};
        case P::Gray16:                                         return {Family::Grey, 16, 1};
        case P::Rgb: case P::Bgr: case P::Rgb565:
        case P::Gbrp: case P::Rgbp:                             return {Family::Rgb, 8, 3};
        case P::Rgba: case P::Bgra: case P::Argb: case P::Abgr:
        case P::Rgbx: case P::Bgrx: case P::Xrgb:               return {Family::Rgb, 8, 4};
        case P::X2Rgb10: case P::X2Bgr10:                       return {Family::Rgb, 10, 4};
        case P::Gbrp10:                                         return {Family::Rgb, 10, 3};
        case P::Gbrp12:                                         return {Family::Rgb, 12, 3};
        case P::Rgb48: case P::Bgr48: case P::Gbrp16:           return {Family::Rgb, 16, 3};
        case P::Rgba64:                                         return {Family::Rgb, 16, 4};
        case P::RgbpF32: case P::BgrpF32: case P::RgbF32:       return {Family::Rgb, 32, 3, 1, 1, true};
        case P::RgbpF16:                                        return {Family::Rgb, 16, 3, 1, 1, true};
        default:                                                return {Family::Rgb, mosaicOf(format).value().bits, 1};
    }
    // clang-format on
}

bool hasAlpha(PixelFormat format) {
    return std::ranges::count(std::array{P::Rgba, P::Bgra, P::Argb, P::Abgr, P::Rgba64}, format) > 0;
}

// The bits of a component's code values.
int sampleBits(PixelFormat format, int c) {
    if (format == P::Rgb565)
        return c == 1 ? 6 : 5;
    return c == 3 && (format == P::X2Rgb10 || format == P::X2Bgr10) ? 2 : traitsOf(format).bits;
}

double topOf(PixelFormat format, int c) {
    return std::pow(2.0, sampleBits(format, c)) - 1;
}

// The bits that hold a sample. One that has a whole word to itself can exceed its range.
int storedBits(PixelFormat format, int c) {
    constexpr std::array kWholeWords{P::I420P10, P::I422P10, P::I444P10, P::Gray10,
                                     P::Gray12,  P::Gbrp10,  P::Gbrp12};
    const std::optional<Mosaic> mosaic = mosaicOf(format);
    const bool wholeWord =
        mosaic ? mosaic->bits > 8 && !mosaic->packed : std::ranges::count(kWholeWords, format) > 0;
    return wholeWord ? 16 : sampleBits(format, c);
}

// Where a sample begins in its row.
struct Place {
    int plane;
    int bit;
};

Place placeOf(PixelFormat format, int c, int x) {
    // The position of a sample in the sequences Cb Y Cr Y and Y Cb Y Cr.
    const int uyvy = c == 0 ? 2 * x + 1 : 4 * x + 2 * (c - 1);
    const int yuyv = c == 0 ? 2 * x : 4 * x + 2 * c - 1;
    const int bgra = c == 3 ? 3 : 2 - c;
    const int planar = (traitsOf(format).bits + 7) / 8 * 8 * x;
    // clang-format off
    switch (format) {
        case P::Uyvy:               return {0, 8 * uyvy};
        case P::Yuyv:               return {0, 8 * yuyv};
        case P::Yvyu:               return {0, 8 * (c == 0 ? yuyv : yuyv ^ 2)};
        case P::Y210:               return {0, 16 * yuyv + 6};
        case P::V210:               return {0, uyvy / 3 * 32 + uyvy % 3 * 10};
        case P::Nv12: case P::Nv16:
        case P::Nv24:               return c == 0 ? Place{0, 8 * x} : Place{1, 8 * (2 * x + c - 1)};
        case P::Nv21:               return c == 0 ? Place{0, 8 * x} : Place{1, 8 * (2 * x + 2 - c)};
        case P::P010:               return c == 0 ? Place{0, 16 * x + 6} : Place{1, 16 * (2 * x + c - 1) + 6};
        case P::Rgb: case P::Rgb48:
        case P::RgbF32:             return {0, traitsOf(format).bits * (3 * x + c)};
        case P::Bgr: case P::Bgr48: return {0, traitsOf(format).bits * (3 * x + bgra)};
        case P::Rgba: case P::Rgbx:
        case P::Rgba64:             return {0, traitsOf(format).bits * (4 * x + c)};
        case P::Bgra: case P::Bgrx: return {0, 8 * (4 * x + bgra)};
        case P::Argb: case P::Xrgb: return {0, 8 * (4 * x + (c + 1) % 4)};
        case P::Abgr:               return {0, 8 * (4 * x + 3 - c)};
        case P::Rgb565:             return {0, 16 * x + (c == 0 ? 11 : c == 1 ? 5 : 0)};
        case P::X2Rgb10:            return {0, 32 * x + 10 * bgra};
        case P::X2Bgr10:            return {0, 32 * x + 10 * c};
        case P::Gbrp: case P::Gbrp10: case P::Gbrp12:
        case P::Gbrp16:             return {(c + 2) % 3, planar};
        case P::BgrpF32:            return {bgra, planar};
        default:                    return {c, planar};
    }
    // clang-format on
}

// A run of a sample's bits: where it lies, how long it is, and how far up it belongs in the sample.
struct Run {
    Place place{};
    int bits = 0;
    int shift = 0;
};

// In MIPI packing, 5 bytes hold 4 pixels or 3 bytes hold 2: their top 8 bits each, and then the rest.
std::array<Run, 2> runsOf(PixelFormat format, int c, int x) {
    const std::optional<Mosaic> mosaic = mosaicOf(format);
    if (!mosaic || !mosaic->packed)
        return {Run{placeOf(format, c, x), storedBits(format, c)}};
    const int low = mosaic->bits - 8;
    const int pixels = 8 / low;
    const int group = x / pixels * (pixels + 1) * 8;
    return {Run{{0, group + 8 * (x % pixels)}, 8, low},
            Run{{0, group + 8 * pixels + low * (x % pixels)}, low}};
}

// The runs of each sample in a row.
std::vector<std::array<Run, 2>> runsAcross(PixelFormat format, int c, int width) {
    std::vector<std::array<Run, 2>> runs(width);
    for (int x = 0; x < width; ++x)
        runs[x] = runsOf(format, c, x);
    return runs;
}

size_t bytesOf(const Run& run) {
    return size_t(run.place.bit % 8 + run.bits + 7) / 8;
}

// IEEE 754 floats of 16 and 32 bits. Infinities are not expected.
double floatOf(uint32_t stored, int bits) {
    if (bits == 32)
        return std::bit_cast<float>(stored);
    const int exponent = int(stored >> 10 & 31);
    const double size = std::ldexp((stored & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
    return stored >> 15 ? -size : size;
}

// The value is one that the format holds exactly.
uint32_t bitsOfFloat(double value, int bits) {
    if (bits == 32)
        return std::bit_cast<uint32_t>(float(value));
    const uint32_t size = *std::ranges::lower_bound(std::views::iota(0U, 0x7C00U), std::abs(value), {},
                                                    [](uint32_t stored) { return floatOf(stored, 16); });
    return size | (std::signbit(value) ? 0x8000 : 0);
}

// One grid along one axis.
struct Line {
    int pitch;
    double phase;  // The centre of sample 0, in pixels from the edge.
};

Line lineOf(const VideoFormat& format, int component, bool vertical) {
    const Traits traits = traitsOf(format.pixels);
    const int pitch = vertical ? traits.pitchY(component) : traits.pitchX(component);
    const Siting siting = format.colour.siting;
    // The column and the row of each siting, in the order of the enumeration.
    const double phase =
        (vertical ? "1110022102"[size_t(siting)] - '0' : "0010101222"[size_t(siting)] - '0') / 2.0 + 0.5;
    return {pitch, pitch == 1 ? 0.5 : phase};
}

struct Weight {
    int index;
    double value;
};

// The weights with which input component `c` makes sample `i` on the grid of output component `k`, along
// an axis of the input.
std::vector<Weight> weightsOf(const Conversion& conversion, int c, int k, bool vertical, int i, int stored) {
    const Line in = lineOf(conversion.input, c, vertical);
    const Line out = lineOf(conversion.output, k, vertical != conversion.turn.transposes);
    const bool outputVertical = vertical != conversion.turn.transposes;
    const bool reversed = outputVertical ? conversion.turn.reversesY : conversion.turn.reversesX;
    const int start = vertical ? conversion.source.y : conversion.source.x;
    const int extent = vertical ? conversion.source.height : conversion.source.width;
    const int length = outputVertical ? conversion.picture.height : conversion.picture.width;
    const int fields = vertical && conversion.input.field != Field::Progressive ? 2 : 1;
    const int field = (start + i + (reversed ? length - 1 : 0)) % fields;
    const double along = i * out.pitch + out.phase;
    const double centre = start + (reversed ? length - along : along) * extent / length;

    // Samples are numbered within the field. The crop's first and last pixels in it bound them.
    const int firstPixel = start % fields == field ? start : start + 1;
    const int lastPixel = (start + extent - 1) % fields == field ? start + extent - 1 : start + extent - 2;
    const int highest = std::min(lastPixel / fields / in.pitch, (stored - 1 - field) / fields);
    const int lowest = std::min(firstPixel / fields / in.pitch, highest);
    const auto index = [&](double sample) {
        return std::clamp(int(sample), lowest, highest) * fields + field;
    };

    const Filter filter = conversion.options.filter;
    if (filter == Filter::Nearest) {
        const double pixel = std::floor((centre - field - 0.5) / fields + 0.5 + 1e-9);
        return {{index(std::floor(pixel / in.pitch)), 1}};
    }
    const double position = (centre - in.phase - field * in.pitch) / (in.pitch * fields);
    const double footprint = double(extent) / length * out.pitch / in.pitch;
    const bool box =
        filter != Filter::Bilinear && (footprint > 1 || (filter == Filter::Area && length > extent));
    if (!box) {
        const double below = std::floor(position);
        return {{index(below), 1 - (position - below)}, {index(below + 1), position - below}};
    }
    std::vector<Weight> weights;
    const double left = position - footprint / 2;
    const double right = position + footprint / 2;
    for (int sample = int(std::floor(left + 0.5)); sample - 0.5 < right; ++sample)
        weights.push_back(
            {index(sample), (std::min(right, sample + 0.5) - std::max(left, sample - 0.5)) / footprint});
    return weights;
}

int samplesIn(int pixels, int pitch) {
    return (pixels + pitch - 1) / pitch;
}

Component sized(int width, int height) {
    return {width, height, std::vector<double>(size_t(width) * height)};
}

// Input component `c` on the grid of output component `k`, over the picture alone.
Component resampled(const Conversion& conversion, const Component& input, int c, int k) {
    const Traits to = traitsOf(conversion.output.pixels);
    Component result = sized(samplesIn(conversion.picture.width, to.pitchX(k)),
                             samplesIn(conversion.picture.height, to.pitchY(k)));
    const bool transposes = conversion.turn.transposes;
    Component narrow = sized(transposes ? result.height : result.width, input.height);
    std::vector<std::vector<Weight>> across(narrow.width);
    for (int x = 0; x < narrow.width; ++x)
        across[x] = weightsOf(conversion, c, k, false, x, input.width);
    for (int y = 0; y < input.height; ++y)
        for (int x = 0; x < narrow.width; ++x)
            for (const Weight& weight : across[x])
                narrow.at(x, y) += weight.value * input.at(weight.index, y);

    for (int y = 0; y < (transposes ? result.width : result.height); ++y)
        for (const Weight& weight : weightsOf(conversion, c, k, true, y, input.height))
            for (int x = 0; x < narrow.width; ++x)
                (transposes ? result.at(y, x) : result.at(x, y)) += weight.value * narrow.at(x, weight.index);
    return result;
}

using Triple = std::array<double, 3>;

// One side's colour equations, as ITU-R BT.601, BT.709 and BT.2020 write them.
class Coder {
public:
    Coder(const VideoFormat& format, Matrix matrix)
        : traits_(traitsOf(format.pixels)),
          limited_(format.colour.range == Range::Limited),
          top_(traits_.top()),
          kr_(matrix == Matrix::Bt601 ? 0.299 : (matrix == Matrix::Bt709 ? 0.2126 : 0.2627)),
          kb_(matrix == Matrix::Bt601 ? 0.114 : (matrix == Matrix::Bt709 ? 0.0722 : 0.0593)) {}

    Triple toRgb(const Triple& code) const {
        const double y = level(code[0]);
        if (traits_.family == Family::Grey)
            return {y, y, y};
        if (traits_.family == Family::Rgb)
            return {y, level(code[1]), level(code[2])};
        const double b = y + 2 * (1 - kb_) * difference(code[1]);
        const double r = y + 2 * (1 - kr_) * difference(code[2]);
        return {r, (y - kr_ * r - kb_ * b) / (1 - kr_ - kb_), b};
    }

    // Component `k` of that colour, clamped; on 0..1 for a float format.
    double fromRgb(const Triple& rgb, int k) const {
        if (traits_.floats)
            return std::clamp(rgb[k], 0.0, 1.0);
        const double y = kr_ * rgb[0] + (1 - kr_ - kb_) * rgb[1] + kb_ * rgb[2];
        double code = 0;
        if (traits_.family == Family::Rgb || k == 0) {
            const double value = traits_.family == Family::Rgb ? rgb[k] : y;
            code = limited_ ? (219 * value + 16) * unit() : value * top_;
        } else {
            const double value = k == 1 ? (rgb[2] - y) / (2 * (1 - kb_)) : (rgb[0] - y) / (2 * (1 - kr_));
            code = limited_ ? (224 * value + 128) * unit() : value * top_ + 128 * unit();
        }
        return std::clamp(code, 0.0, top_);
    }

private:
    double unit() const { return (top_ + 1) / 256; }
    double level(double code) const { return limited_ ? (code / unit() - 16) / 219 : code / top_; }
    double difference(double code) const {
        return limited_ ? (code / unit() - 128) / 224 : (code - 128 * unit()) / top_;
    }

    Traits traits_;
    bool limited_;
    double top_;
    double kr_;
    double kb_;
};

Matrix encodingMatrix(const Conversion& conversion) {
    if (traitsOf(conversion.output.pixels).family == Family::Yuv)
        return conversion.output.colour.matrix;
    if (conversion.options.matrix != Matrix::Unspecified)
        return conversion.options.matrix;
    if (traitsOf(conversion.input.pixels).family == Family::Yuv)
        return conversion.input.colour.matrix;
    return conversion.output.height > 576 ? Matrix::Bt709 : Matrix::Bt601;
}

void convertAlpha(const Conversion& conversion, const Picture& input, Component& output) {
    const double opaque = topOf(conversion.output.pixels, 3);
    std::ranges::fill(output.samples, opaque);
    if (!hasAlpha(conversion.input.pixels) || !hasAlpha(conversion.output.pixels))
        return;
    const Component alpha = resampled(conversion, input[3], 3, 3);
    for (int y = 0; y < alpha.height; ++y)
        for (int x = 0; x < alpha.width; ++x)
            output.at(conversion.picture.x + x, conversion.picture.y + y) =
                alpha.at(x, y) * opaque / topOf(conversion.input.pixels, 3);
}

// Levels a mosaic, and gives each pixel the mean of the nearest samples of each colour.
Picture demosaiced(const Conversion& conversion, const Mosaic& mosaic, Component samples) {
    const double white = topOf(conversion.input.pixels, 0);
    const kernels::ConvertOptions& options = conversion.options;
    for (int y = 0; y < samples.height; ++y) {
        for (int x = 0; x < samples.width; ++x) {
            const double level = (samples.at(x, y) - options.black) / (white - options.black);
            samples.at(x, y) = white * std::clamp(level * options.gains[mosaic.colourAt(x, y)], 0.0, 1.0);
        }
    }
    const auto mirror = [](int i, int size) { return size - 1 - std::abs(size - 1 - std::abs(i)); };
    Picture rgb(3, sized(samples.width, samples.height));
    for (int y = 0; y < samples.height; ++y) {
        for (int x = 0; x < samples.width; ++x) {
            Triple sum{};
            Triple count{};
            for (int i = 0; i < 9; ++i) {
                const int column = mirror(x + i % 3 - 1, samples.width);
                const int row = mirror(y + i / 3 - 1, samples.height);
                sum[mosaic.colourAt(column, row)] += samples.at(column, row);
                ++count[mosaic.colourAt(column, row)];
            }
            for (int c = 0; c < 3; ++c)
                rgb[c].at(x, y) = c == mosaic.colourAt(x, y) ? samples.at(x, y) : sum[c] / count[c];
        }
    }
    return rgb;
}

}  // namespace

std::vector<PixelFormat> bayerFormats() {
    std::vector<PixelFormat> formats;
    for (const auto& orders : kMosaics)
        formats.insert(formats.end(), std::begin(orders), std::end(orders));
    return formats;
}

std::vector<PixelFormat> twoWayFormats() {
    return {P::Uyvy,  P::Yuyv,   P::Yvyu,   P::Nv12,    P::Nv21,    P::Nv16,    P::Nv24,    P::I420,
            P::I422,  P::I444,   P::P010,   P::I420P10, P::I422P10, P::I444P10, P::Y210,    P::V210,
            P::Gray8, P::Gray10, P::Gray12, P::Gray16,  P::Rgb,     P::Bgr,     P::Rgba,    P::Bgra,
            P::Argb,  P::Abgr,   P::Rgbx,   P::Bgrx,    P::Xrgb,    P::Rgb565,  P::X2Rgb10, P::X2Bgr10,
            P::Rgb48, P::Bgr48,  P::Rgba64, P::Gbrp,    P::Gbrp10,  P::Gbrp12,  P::Gbrp16,  P::Rgbp};
}

std::vector<PixelFormat> inputFormats() {
    std::vector<PixelFormat> formats = twoWayFormats();
    for (size_t kind = 0; kind < std::size(kMosaics); ++kind)
        formats.push_back(kMosaics[kind][kind % 4]);
    return formats;
}

std::vector<PixelFormat> outputFormats() {
    std::vector<PixelFormat> formats = twoWayFormats();
    formats.insert(formats.end(), {P::RgbpF32, P::BgrpF32, P::RgbpF16, P::RgbF32});
    return formats;
}

Picture blank(const VideoFormat& format) {
    const Traits traits = traitsOf(format.pixels);
    Picture picture;
    for (int c = 0; c < traits.components; ++c)
        picture.push_back(
            sized(samplesIn(format.width, traits.pitchX(c)), samplesIn(format.height, traits.pitchY(c))));
    return picture;
}

Picture noise(const VideoFormat& format, uint32_t seed) {
    std::mt19937 random(seed);
    Picture picture = blank(format);
    for (int c = 0; c < int(picture.size()); ++c) {
        const int bits = sampleBits(format.pixels, c);
        for (double& sample : picture[c].samples)
            sample = double(random() >> (32 - bits));
    }
    return picture;
}

Picture blackAndWhite(const VideoFormat& format, Picture picture) {
    for (int c = 0; c < int(picture.size()); ++c) {
        const double top = topOf(format.pixels, c);
        for (double& sample : picture[c].samples)
            sample = sample > top / 3 ? top : 0;
    }
    return picture;
}

Picture withOverflows(const VideoFormat& format, Picture picture, uint32_t seed) {
    const Traits traits = traitsOf(format.pixels);
    if (storedBits(format.pixels, 0) == sampleBits(format.pixels, 0))
        return picture;
    std::mt19937 random(seed);
    for (Component& component : picture)
        for (double& sample : component.samples)
            if (random() % 8 == 0)
                sample = random() % 2 == 0 ? traits.top() + 1 : double(random() >> 16);
    return picture;
}

Picture unpack(const VideoFormat& format, const kernels::InputPlanes& planes) {
    const Traits traits = traitsOf(format.pixels);
    Picture picture = blank(format);
    for (int c = 0; c < int(picture.size()); ++c) {
        const auto runs = runsAcross(format.pixels, c, picture[c].width);
        for (int y = 0; y < picture[c].height; ++y) {
            for (int x = 0; x < picture[c].width; ++x) {
                uint32_t stored = 0;
                for (const Run& run : runs[x]) {
                    uint64_t word = 0;
                    std::memcpy(&word, planes.row(run.place.plane, y) + run.place.bit / 8, bytesOf(run));
                    stored |= (word >> run.place.bit % 8 & ((uint64_t{1} << run.bits) - 1)) << run.shift;
                }
                picture[c].at(x, y) = traits.floats ? floatOf(stored, traits.bits) : stored;
            }
        }
    }
    return picture;
}

void pack(const VideoFormat& format, const Picture& picture, const kernels::OutputPlanes& planes) {
    const Traits traits = traitsOf(format.pixels);
    for (int c = 0; c < int(picture.size()); ++c) {
        const auto runs = runsAcross(format.pixels, c, picture[c].width);
        for (int y = 0; y < picture[c].height; ++y) {
            for (int x = 0; x < picture[c].width; ++x) {
                const double value = picture[c].at(x, y);
                const uint64_t stored = traits.floats ? bitsOfFloat(value, traits.bits) : std::lround(value);
                for (const Run& run : runs[x]) {
                    uint8_t* bytes = planes.row(run.place.plane, y) + run.place.bit / 8;
                    const uint64_t mask = ((uint64_t{1} << run.bits) - 1) << run.place.bit % 8;
                    const uint64_t word = stored >> run.shift << run.place.bit % 8 & mask;
                    for (size_t i = 0; i < bytesOf(run); ++i)
                        bytes[i] = uint8_t((bytes[i] & ~(mask >> 8 * i)) | word >> 8 * i);
                }
            }
        }
    }
}

Picture convert(const Conversion& conversion, Picture input) {
    // The samples of RGB565 stand for those of 8 bits.
    const auto unitOf = [](PixelFormat format, int c) {
        return format == P::Rgb565 ? 255 / topOf(format, c) : 1;
    };
    for (int c = 0; c < int(input.size()); ++c) {
        const double largest = topOf(conversion.input.pixels, c);
        const double unit = unitOf(conversion.input.pixels, c);
        for (double& sample : input[c].samples)
            sample = std::min(sample, largest) * unit;
    }
    if (const std::optional<Mosaic> mosaic = mosaicOf(conversion.input.pixels))
        input = demosaiced(conversion, *mosaic, input[0]);

    const Traits to = traitsOf(conversion.output.pixels);
    const Coder decoder(conversion.input, conversion.input.colour.matrix);
    const Coder encoder(conversion.output, encodingMatrix(conversion));
    const kernels::ConvertOptions& options = conversion.options;
    const double grey = options.pad / 255.0;

    Picture output = blank(conversion.output);
    Picture onGrid;
    for (int k = 0; k < std::min(to.components, 3); ++k) {
        if (k == 0 || (k == 1 && to.chromaPitchX > 1)) {
            onGrid.clear();
            for (int c = 0; c < std::min(int(input.size()), 3); ++c)
                onGrid.push_back(resampled(conversion, input[c], c, k));
        }
        const double unit = unitOf(conversion.output.pixels, k);
        const auto encode = [&](const Triple& rgb) {
            return (encoder.fromRgb(rgb, k) / unit - options.mean[k]) / options.std[k];
        };
        std::ranges::fill(output[k].samples, encode({grey, grey, grey}));
        const int left = conversion.picture.x / to.pitchX(k);
        const int top = conversion.picture.y / to.pitchY(k);
        for (int y = 0; y < onGrid[0].height; ++y) {
            for (int x = 0; x < onGrid[0].width; ++x) {
                Triple code{};
                for (size_t c = 0; c < onGrid.size(); ++c)
                    code[c] = onGrid[c].at(x, y);
                const Triple rgb = decoder.toRgb(code);
                output[k].at(left + x, top + y) =
                    encode(conversion.transform ? transformed(*conversion.transform, rgb) : rgb);
            }
        }
    }
    if (to.components == 4)
        convertAlpha(conversion, input, output[3]);
    return output;
}

double tolerance(const Conversion& conversion) {
    if (const Traits to = traitsOf(conversion.output.pixels); conversion.transform)
        return to.floats ? 2 : 2 * std::max((to.top() + 1) / 256, 1.0);
    const Family from = traitsOf(conversion.input.pixels).family;
    const Family to = traitsOf(conversion.output.pixels).family;
    const Traits output = traitsOf(conversion.output.pixels);
    const bool rounded = mosaicOf(conversion.input.pixels) || conversion.input.pixels == P::Rgb565;
    if (rounded && output.bits == 16 && !output.floats)
        return 3;
    const bool decodes = from == Family::Yuv &&
                         (to == Family::Rgb || encodingMatrix(conversion) != conversion.input.colour.matrix);
    const bool encodes = from == Family::Rgb && to != Family::Rgb;
    return conversion.scales() && (decodes || encodes) ? 2 : 1;
}

Difference compare(const Conversion& conversion, const Picture& expected, const Picture& actual) {
    Difference difference;
    for (size_t k = 0; k < expected.size(); ++k) {
        const double scale = traitsOf(conversion.output.pixels).floats ? 255 * conversion.options.std[k] : 1;
        for (int y = 0; y < expected[k].height; ++y) {
            for (int x = 0; x < expected[k].width; ++x) {
                const double error = std::abs(actual[k].at(x, y) - expected[k].at(x, y)) * scale;
                if (error <= difference.worst)
                    continue;
                difference.worst = std::isnan(error) ? INFINITY : error;
                difference.where = fmt::format("component {} at ({}, {}) is {}, not {:.4f}", k, x, y,
                                               actual[k].at(x, y), expected[k].at(x, y));
            }
        }
    }
    return difference;
}

std::string mismatch(const Conversion& conversion, const kernels::InputPlanes& input,
                     const kernels::InputPlanes& output) {
    const Difference difference = compare(conversion, convert(conversion, unpack(conversion.input, input)),
                                          unpack(conversion.output, output));
    return difference.worst <= tolerance(conversion) ? "" : describe(conversion) + ": " + difference.where;
}

std::string describe(const Conversion& conversion) {
    const auto side = [](const VideoFormat& format, const Rect& rect) {
        return fmt::format("{} {}x{} [{},{},{},{}] matrix {} range {} siting {} field {}",
                           kernels::formatInfo(format.pixels).name, format.width, format.height, rect.x,
                           rect.y, rect.width, rect.height, int(format.colour.matrix),
                           int(format.colour.range), int(format.colour.siting), int(format.field));
    };
    return fmt::format("{} to {}, filter {}, orientation {}, transfer {} to {}, primaries {} to {}, table {}",
                       side(conversion.input, conversion.source), side(conversion.output, conversion.picture),
                       int(conversion.options.filter), int(conversion.turn.orientation()),
                       int(conversion.input.colour.transfer), int(conversion.output.colour.transfer),
                       int(conversion.input.colour.primaries), int(conversion.output.colour.primaries),
                       conversion.options.table != nullptr);
}

}  // namespace framelane::model
