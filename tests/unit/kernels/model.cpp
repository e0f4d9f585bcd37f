// SPDX-License-Identifier: MIT
#include "model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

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

    int pitchX(int c) const { return c == 1 || c == 2 ? chromaPitchX : 1; }
    int pitchY(int c) const { return c == 1 || c == 2 ? chromaPitchY : 1; }
    double top() const { return std::pow(2.0, bits) - 1; }
};

Traits traitsOf(PixelFormat format) {
    // clang-format off
    switch (format) {
        case P::Uyvy: case P::Yuyv: case P::Nv16: case P::I422: return {Family::Yuv, 8, 3, 2, 1};
        case P::Nv12: case P::Nv21: case P::I420:               return {Family::Yuv, 8, 3, 2, 2};
        case P::I444:                                           return {Family::Yuv, 8, 3};
        case P::I422P10: case P::Y210: case P::V210:            return {Family::Yuv, 10, 3, 2, 1};
        case P::I420P10: case P::P010:                          return {Family::Yuv, 10, 3, 2, 2};
        case P::I444P10:                                        return {Family::Yuv, 10, 3};
        case P::Gray8:                                          return {Family::Grey, 8, 1};
        case P::Gray16:                                         return {Family::Grey, 16, 1};
        case P::Rgb: case P::Bgr:                               return {Family::Rgb, 8, 3};
        case P::Rgba: case P::Bgra: case P::Bgrx:               return {Family::Rgb, 8, 4};
        case P::RgbpF32:                                        return {Family::Rgb, 32, 3};
        default: throw std::invalid_argument("the model does not know this format");
    }
    // clang-format on
}

// The bits that hold a sample. Planar 10-bit samples have a whole word, and so can exceed their range.
int storedBits(PixelFormat format) {
    const bool wholeWord = format == P::I420P10 || format == P::I422P10 || format == P::I444P10;
    return wholeWord ? 16 : traitsOf(format).bits;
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
    // clang-format off
    switch (format) {
        case P::Uyvy:               return {0, 8 * uyvy};
        case P::Yuyv:               return {0, 8 * yuyv};
        case P::Y210:               return {0, 16 * yuyv + 6};
        case P::V210:               return {0, uyvy / 3 * 32 + uyvy % 3 * 10};
        case P::Nv12: case P::Nv16: return c == 0 ? Place{0, 8 * x} : Place{1, 8 * (2 * x + c - 1)};
        case P::Nv21:               return c == 0 ? Place{0, 8 * x} : Place{1, 8 * (2 * x + 2 - c)};
        case P::P010:               return c == 0 ? Place{0, 16 * x + 6} : Place{1, 16 * (2 * x + c - 1) + 6};
        case P::Rgb:                return {0, 8 * (3 * x + c)};
        case P::Bgr:                return {0, 8 * (3 * x + 2 - c)};
        case P::Rgba:               return {0, 8 * (4 * x + c)};
        case P::Bgra: case P::Bgrx: return {0, 8 * (4 * x + (c == 3 ? 3 : 2 - c))};
        default:                    return {c, (traitsOf(format).bits + 7) / 8 * 8 * x};
    }
    // clang-format on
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
    const bool between = siting == Siting::Center || (vertical && siting == Siting::Left);
    return {pitch, between ? pitch / 2.0 : 0.5};
}

struct Weight {
    int index;
    double value;
};

// The weights with which input component `c` makes sample `i` on the grid of output component `k`.
std::vector<Weight> weightsOf(const Conversion& conversion, int c, int k, bool vertical, int i, int stored) {
    const Line in = lineOf(conversion.input, c, vertical);
    const Line out = lineOf(conversion.output, k, vertical);
    const int start = vertical ? conversion.source.y : conversion.source.x;
    const int extent = vertical ? conversion.source.height : conversion.source.width;
    const int length = vertical ? conversion.picture.height : conversion.picture.width;
    const int fields = vertical && conversion.input.field != Field::Progressive ? 2 : 1;
    const int field = (start + i) % fields;
    const double centre = start + (i * out.pitch + out.phase) * extent / length;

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
    Component narrow = sized(samplesIn(conversion.picture.width, to.pitchX(k)), input.height);
    std::vector<std::vector<Weight>> across(narrow.width);
    for (int x = 0; x < narrow.width; ++x)
        across[x] = weightsOf(conversion, c, k, false, x, input.width);
    for (int y = 0; y < input.height; ++y)
        for (int x = 0; x < narrow.width; ++x)
            for (const Weight& weight : across[x])
                narrow.at(x, y) += weight.value * input.at(weight.index, y);

    Component result = sized(narrow.width, samplesIn(conversion.picture.height, to.pitchY(k)));
    for (int y = 0; y < result.height; ++y)
        for (const Weight& weight : weightsOf(conversion, c, k, true, y, input.height))
            for (int x = 0; x < result.width; ++x)
                result.at(x, y) += weight.value * narrow.at(x, weight.index);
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
        if (traits_.bits == 32)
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
    std::ranges::fill(output.samples, 255);
    if (input.size() < 4 || conversion.input.pixels == P::Bgrx || conversion.output.pixels == P::Bgrx)
        return;
    const Component alpha = resampled(conversion, input[3], 3, 3);
    for (int y = 0; y < alpha.height; ++y)
        for (int x = 0; x < alpha.width; ++x)
            output.at(conversion.picture.x + x, conversion.picture.y + y) = alpha.at(x, y);
}

}  // namespace

std::vector<PixelFormat> inputFormats() {
    return {P::Uyvy,  P::Yuyv,   P::Nv12,    P::Nv21,    P::Nv16,    P::I420, P::I422,
            P::I444,  P::P010,   P::I420P10, P::I422P10, P::I444P10, P::Y210, P::V210,
            P::Gray8, P::Gray16, P::Rgb,     P::Bgr,     P::Rgba,    P::Bgra, P::Bgrx};
}

std::vector<PixelFormat> outputFormats() {
    std::vector<PixelFormat> formats = inputFormats();
    formats.push_back(P::RgbpF32);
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
    const int bits = traitsOf(format.pixels).bits;
    Picture picture = blank(format);
    for (Component& component : picture)
        for (double& sample : component.samples)
            sample = double(random() >> (32 - bits));
    return picture;
}

Picture withOverflows(const VideoFormat& format, Picture picture, uint32_t seed) {
    const Traits traits = traitsOf(format.pixels);
    if (storedBits(format.pixels) == traits.bits)
        return picture;
    std::mt19937 random(seed);
    for (Component& component : picture)
        for (double& sample : component.samples)
            if (random() % 8 == 0)
                sample = random() % 2 == 0 ? traits.top() + 1 : double(random() >> 16);
    return picture;
}

Picture unpack(const VideoFormat& format, const kernels::InputPlanes& planes) {
    const int bits = storedBits(format.pixels);
    Picture picture = blank(format);
    for (int c = 0; c < int(picture.size()); ++c) {
        for (int y = 0; y < picture[c].height; ++y) {
            for (int x = 0; x < picture[c].width; ++x) {
                const Place place = placeOf(format.pixels, c, x);
                const uint8_t* bytes = planes.row(place.plane, y) + place.bit / 8;
                if (bits == 32) {
                    float value = 0;
                    std::memcpy(&value, bytes, sizeof value);
                    picture[c].at(x, y) = value;
                } else {
                    const int word = bits == 8 ? bytes[0] : bytes[0] | bytes[1] << 8;
                    picture[c].at(x, y) = word >> place.bit % 8 & ((1 << bits) - 1);
                }
            }
        }
    }
    return picture;
}

void pack(const VideoFormat& format, const Picture& picture, const kernels::OutputPlanes& planes) {
    const int bits = storedBits(format.pixels);
    for (int c = 0; c < int(picture.size()); ++c) {
        for (int y = 0; y < picture[c].height; ++y) {
            for (int x = 0; x < picture[c].width; ++x) {
                const Place place = placeOf(format.pixels, c, x);
                uint8_t* bytes = planes.row(place.plane, y) + place.bit / 8;
                if (bits == 32) {
                    const auto value = float(picture[c].at(x, y));
                    std::memcpy(bytes, &value, sizeof value);
                    continue;
                }
                const int word = int(std::lround(picture[c].at(x, y))) << place.bit % 8;
                const int mask = ((1 << bits) - 1) << place.bit % 8;
                for (int i = 0; i < (bits + 7) / 8; ++i)
                    bytes[i] = uint8_t((bytes[i] & ~(mask >> 8 * i)) | word >> 8 * i);
            }
        }
    }
}

Picture convert(const Conversion& conversion, Picture input) {
    const double largest = traitsOf(conversion.input.pixels).top();
    for (Component& component : input)
        for (double& sample : component.samples)
            sample = std::min(sample, largest);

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
        const auto encode = [&](const Triple& rgb) {
            return (encoder.fromRgb(rgb, k) - options.mean[k]) / options.std[k];
        };
        std::ranges::fill(output[k].samples, encode({grey, grey, grey}));
        const int left = conversion.picture.x / to.pitchX(k);
        const int top = conversion.picture.y / to.pitchY(k);
        for (int y = 0; y < onGrid[0].height; ++y) {
            for (int x = 0; x < onGrid[0].width; ++x) {
                Triple code{};
                for (size_t c = 0; c < onGrid.size(); ++c)
                    code[c] = onGrid[c].at(x, y);
                output[k].at(left + x, top + y) = encode(decoder.toRgb(code));
            }
        }
    }
    if (to.components == 4)
        convertAlpha(conversion, input, output[3]);
    return output;
}

double tolerance(const Conversion& conversion) {
    const Family from = traitsOf(conversion.input.pixels).family;
    const Family to = traitsOf(conversion.output.pixels).family;
    const bool decodes = from == Family::Yuv &&
                         (to == Family::Rgb || encodingMatrix(conversion) != conversion.input.colour.matrix);
    const bool encodes = from == Family::Rgb && to != Family::Rgb;
    return conversion.scales() && (decodes || encodes) ? 2 : 1;
}

Difference compare(const Conversion& conversion, const Picture& expected, const Picture& actual) {
    Difference difference;
    for (size_t k = 0; k < expected.size(); ++k) {
        const double scale = conversion.output.pixels == P::RgbpF32 ? 255 * conversion.options.std[k] : 1;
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
    return fmt::format("{} to {}, filter {}", side(conversion.input, conversion.source),
                       side(conversion.output, conversion.picture), int(conversion.options.filter));
}

}  // namespace framelane::model
