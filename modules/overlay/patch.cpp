// SPDX-License-Identifier: MIT
#include "patch.h"

#include <fmt/core.h>
#include <framelane/adapter.h>
#include <framelane/stages.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace framelane::overlay {
namespace {

using Model = PixelPacking::Model;

int divideUp(int value, int step) {
    return (value + step - 1) / step;
}

/// Reads and writes one field of a group. No field spans more than two bytes.
struct FieldAccess {
    explicit FieldAccess(const SampleField& field)
        : byte(size_t(field.firstBit / 8)),
          shift(field.firstBit % 8),
          wide(shift + field.bits > 8),
          mask((1U << field.bits) - 1) {}

    unsigned word(const uint8_t* group) const { return group[byte] | (wide ? group[byte + 1] << 8 : 0); }
    unsigned read(const uint8_t* group) const { return word(group) >> shift & mask; }
    void write(uint8_t* group, unsigned value) const {
        const unsigned changed = (word(group) & ~(mask << shift)) | value << shift;
        group[byte] = uint8_t(changed);
        if (wide)
            group[byte + 1] = uint8_t(changed >> 8);
    }

    size_t byte;
    int shift;
    bool wide;
    unsigned mask;
};

/// Artwork is converted to this first: a plane for each component, with no subsampling.
PixelFormat planarFormat(const PixelPacking& packing) {
    const bool deep = packing.depth > 8;
    switch (packing.model) {
        case Model::Yuv:
            return deep ? PixelFormat::I444P10 : PixelFormat::I444;
        case Model::Rgb:
            return deep ? PixelFormat::Gbrp16 : PixelFormat::Gbrp;
        case Model::Gray:
            break;
    }
    return deep ? PixelFormat::Gray16 : PixelFormat::Gray8;
}

stage::Convert conversionFor(const VideoFormat& format, const PixelPacking& packing) {
    const Colour colour = colourWithDefaults(format);
    stage::Convert convert{.format = planarFormat(packing), .range = colour.range};
    if (packing.model == Model::Yuv)
        convert.matrix = colour.matrix;
    // Otherwise white would be as bright as the screen can go.
    if (colour.transfer == Transfer::Pq || colour.transfer == Transfer::Hlg) {
        convert.transfer = colour.transfer;
        convert.primaries = colour.primaries == Primaries::Bt709 ? Primaries::Bt709 : Primaries::Bt2020;
    }
    return convert;
}

Frame wrapBytes(const VideoFormat& format, std::vector<uint8_t>& bytes) {
    return Frame::wrap(format, Layout::packed(format), Buffer::wrap(bytes));
}

/// The artwork's components in the frame's colour coding, still premultiplied, and its alpha.
class Components {
public:
    Components(Processor& converter, const PixelPacking& packing, const Artwork& artwork, Size size, int left,
               int top)
        : size_(size), bgra_(size_t(size.width) * (size.height + 1) * 4) {
        const Size own = sizeOf(artwork);
        const uint8_t* rows = cairo_image_surface_get_data(artwork.get());
        const auto stride = size_t(cairo_image_surface_get_stride(artwork.get()));
        for (int y = 0; y < own.height; ++y)
            std::memcpy(&bgra_[indexOf(left, top + y) * 4], rows + y * stride, size_t(own.width) * 4);

        // The row below the patch stays black, and so shows how black is coded.
        const VideoFormat from{.pixels = PixelFormat::Bgrx,
                               .width = size.width,
                               .height = size.height + 1,
                               .colour = {.transfer = Transfer::Bt709, .primaries = Primaries::Bt709}};
        const VideoFormat to = converter.outputFormat(from);
        const Layout layout = Layout::packed(to);
        converted_.resize(layout.extent());
        Frame target = wrapBytes(to, converted_);
        converter.process(wrapBytes(from, bgra_), target);

        const PixelPacking planar = Painter::packingFor(planarFormat(packing));
        deep_ = planar.depth > 8;
        largest_ = (1 << planar.depth) - 1;
        for (size_t plane = 0; plane < planar.planes.size(); ++plane)
            planes_.at(planar.planes[plane].fields[0].component) = &converted_[layout.planes[plane].offset];
    }

    struct Sample {
        double value;  ///< From 0 to 1, and no longer premultiplied.
        double alpha;
    };

    /// The mean over the pixels that one sample covers.
    Sample mean(int component, const Rect& pixels) const {
        int values = 0;
        int alphas = 0;
        for (int y = pixels.y; y < pixels.y + pixels.height; ++y) {
            for (int x = pixels.x; x < pixels.x + pixels.width; ++x) {
                values += component < 3 ? valueAt(component, x, y) : 0;
                alphas += bgra_[indexOf(x, y) * 4 + 3];
            }
        }
        const int count = pixels.width * pixels.height;
        const double alpha = alphas / (255.0 * count);
        if (component == 3 || alphas == 0)
            return {1, alpha};
        const int black = valueAt(component, 0, size_.height);
        return {std::clamp((black + (double(values) / count - black) / alpha) / largest_, 0.0, 1.0), alpha};
    }

    bool opaque() const {
        for (size_t pixel = 0; pixel < indexOf(0, size_.height); ++pixel)
            if (bgra_[pixel * 4 + 3] != 255)
                return false;
        return true;
    }

private:
    size_t indexOf(int x, int y) const { return size_t(y) * size_.width + x; }
    int valueAt(int component, int x, int y) const {
        const uint8_t* plane = planes_[component];
        const size_t index = indexOf(x, y);
        return deep_ ? plane[2 * index] | plane[2 * index + 1] << 8 : plane[index];
    }

    Size size_;
    std::vector<uint8_t> bgra_;
    std::vector<uint8_t> converted_;
    std::array<const uint8_t*, 3> planes_{};
    bool deep_ = false;
    int largest_ = 255;
};

/// A byte's alpha has the byte's own index. Other groups have at most two fields for each of their bytes.
size_t alphaIndex(const PlanePacking& packing, size_t field, size_t groupOffset) {
    return packing.fields[field].bits == 8 ? groupOffset + size_t(packing.fields[field].firstBit / 8)
                                           : 2 * groupOffset + field;
}

void addToRuns(std::vector<Patch::Run>& runs, const Patch::Run& group) {
    // Blending across a short gap costs less than starting another run.
    constexpr size_t kLongestGap = 64;
    if (!runs.empty() && runs.back().row == group.row &&
        group.offset - runs.back().offset - runs.back().bytes <= kLongestGap)
        runs.back().bytes = group.offset + group.bytes - runs.back().offset;
    else
        runs.push_back(group);
}

Patch::Plane packPlane(const Components& components, const PixelPacking& packing, const PlanePacking& plane,
                       Size size, bool opaque) {
    Patch::Plane packed{.rowBytes = size_t(size.width / plane.groupPixels) * plane.groupBytes,
                        .rows = size.height / plane.rowsCovered};
    // The spare bits of an RGB pixel are ones, and those of other formats are zeros.
    packed.bytes.assign(packed.rowBytes * packed.rows,
                        packing.model == Model::Rgb && packing.planes.size() == 1 ? 255 : 0);
    packed.alpha.resize(opaque ? 0 : 2 * packed.bytes.size());
    for (int row = 0; row < packed.rows; ++row) {
        for (int x = 0; x < size.width; x += plane.groupPixels) {
            const size_t offset = size_t(x / plane.groupPixels) * plane.groupBytes;
            const size_t start = row * packed.rowBytes + offset;
            bool covered = false;
            for (size_t index = 0; index < plane.fields.size(); ++index) {
                const SampleField& field = plane.fields[index];
                const bool chroma = field.component == 1 || field.component == 2;
                const auto [value, alpha] =
                    components.mean(field.component, {x + field.pixel, row * plane.rowsCovered,
                                                      chroma ? packing.chromaWidth : 1, plane.rowsCovered});
                const FieldAccess access(field);
                access.write(&packed.bytes[start], unsigned(std::lround(value * access.mask)));
                if (!opaque)
                    packed.alpha[alphaIndex(plane, index, start)] = uint8_t(std::lround(alpha * 255));
                covered |= alpha > 0;
            }
            if (covered)
                addToRuns(packed.runs, {row, offset, size_t(plane.groupBytes)});
        }
    }
    return packed;
}

void blendBytes(uint8_t* __restrict target, const uint8_t* source, const uint8_t* alpha, size_t count) {
    for (size_t index = 0; index < count; ++index) {
        // This divides by 255 with rounding, within 16 bits.
        const auto sum = uint16_t(source[index] * alpha[index] + target[index] * (255 - alpha[index]) + 128);
        target[index] = uint8_t(uint16_t(sum + (sum >> 8)) >> 8);
    }
}

void blendFields(uint8_t* target, const Patch::Plane& source, size_t start, size_t count,
                 const PlanePacking& packing) {
    for (size_t index = 0; index < packing.fields.size(); ++index) {
        const FieldAccess field(packing.fields[index]);
        const uint8_t* alphas = &source.alpha[alphaIndex(packing, index, start)];
        const uint8_t* groups = &source.bytes[start];
        for (size_t offset = 0; offset < count; offset += size_t(packing.groupBytes)) {
            const unsigned alpha = alphas[2 * offset];
            field.write(target + offset, (field.read(groups + offset) * alpha +
                                          field.read(target + offset) * (255 - alpha) + 127) /
                                             255);
        }
    }
}

/// The same bytes of consecutive rows.
struct Column {
    uint8_t* top;
    size_t stride;
    int rows;

    /// Each row of a box's side is in a page of its own, which the processor does not foresee.
    template <typename Action>
    void forEachRow(const Action& action) const {
        constexpr int kRowsAhead = 32;
        for (int row = -kRowsAhead; row < rows; ++row) {
            if (row + kRowsAhead < rows)
                __builtin_prefetch(top + size_t(row + kRowsAhead) * stride, 1);
            if (row >= 0)
                action(top + size_t(row) * stride);
        }
    }
};

/// A few bytes are copied as two pieces of a fixed size, which may overlap. That is quicker than a call.
template <size_t kPiece = 16>
void copyToRows(const Column& column, const uint8_t* source, size_t count) {
    if (count > 2 * kPiece)
        column.forEachRow([=](uint8_t* row) { std::memcpy(row, source, count); });
    else if (count >= kPiece)
        column.forEachRow([=](uint8_t* row) {
            std::memcpy(row, source, kPiece);
            std::memcpy(row + count - kPiece, source + count - kPiece, kPiece);
        });
    else if constexpr (kPiece > 1)
        copyToRows<kPiece / 2>(column, source, count);
}

/// Copies the samples of pixels `first` to `end` of a group of 16 bytes to each row.
void copyPartOfGroupToRows(const Column& column, const uint8_t* source, const PlanePacking& packing,
                           int first, int end) {
    std::array<uint8_t, 16> kept{};
    std::array<uint8_t, 16> drawn{};
    kept.fill(255);
    for (const SampleField& field : packing.fields) {
        if (const FieldAccess access(field); field.pixel >= first && field.pixel < end) {
            access.write(kept.data(), 0);
            access.write(drawn.data(), access.read(source));
        }
    }
    column.forEachRow([=](uint8_t* row) {
        for (size_t byte = 0; byte < kept.size(); ++byte)
            row[byte] = (row[byte] & kept[byte]) | drawn[byte];
    });
}

}  // namespace

PixelPacking Painter::packingFor(PixelFormat format) {
    std::optional<PixelPacking> packing = pixelPackingOf(format);
    if (!packing)
        throw Error(ErrorCode::BadInput, fmt::format("it cannot draw on {}", toString(format)),
                    "put a convert before it, such as convert format=nv12");
    return std::move(*packing);
}

Painter::Painter(const VideoFormat& format)
    : format_(format),
      packing_(packingFor(format.pixels)),
      converter_(conversionFor(format, packing_), {.threads = 1}) {
    for (const PlanePacking& plane : packing_.planes)
        grid_ = {std::max(grid_.width, plane.groupPixels), std::max(grid_.height, plane.rowsCovered)};
}

Patch Painter::makePatch(const Artwork& artwork, int left, int top) {
    const Size own = sizeOf(artwork);
    Patch patch{{divideUp(left + own.width, grid_.width) * grid_.width,
                 divideUp(top + own.height, grid_.height) * grid_.height}};
    const Components components(converter_, packing_, artwork, patch.size, left, top);
    const bool opaque = components.opaque();
    for (const PlanePacking& plane : packing_.planes)
        patch.planes.push_back(packPlane(components, packing_, plane, patch.size, opaque));
    return patch;
}

void Painter::draw(const WriteView& frame, const Patch& patch, int x, int y) const {
    for (size_t index = 0; index < patch.planes.size(); ++index) {
        const PlanePacking& packing = packing_.planes[index];
        const Patch::Plane& source = patch.planes[index];
        const Plane<uint8_t>& target = frame.plane(int(index));
        const size_t left = size_t(x / packing.groupPixels) * packing.groupBytes;
        const size_t right = size_t(divideUp(format_.width, packing.groupPixels)) * packing.groupBytes;
        const int top = y / packing.rowsCovered;
        for (const Patch::Run& run : source.runs) {
            if (top + run.row >= target.rows || left + run.offset >= right)
                continue;
            uint8_t* to = target.row(top + run.row).data() + left + run.offset;
            const size_t start = run.row * source.rowBytes + run.offset;
            const size_t count = std::min(run.bytes, right - left - run.offset);
            if (source.alpha.empty())
                std::memcpy(to, &source.bytes[start], count);
            else if (packing.fields[0].bits == 8)
                blendBytes(to, &source.bytes[start], &source.alpha[start], count);
            else
                blendFields(to, source, start, count, packing);
        }
    }
}

void Painter::fill(const WriteView& frame, const Patch& solid, const Rect& rect) const {
    const int right = rect.x + rect.width;
    for (size_t index = 0; index < solid.planes.size(); ++index) {
        const PlanePacking& packing = packing_.planes[index];
        const Plane<uint8_t>& target = frame.plane(int(index));
        const uint8_t* source = solid.planes[index].bytes.data();
        const auto groupBytes = size_t(packing.groupBytes);
        // Only a group that has several chroma samples, as v210's does, can be covered in part.
        const bool splits = packing.groupPixels > packing_.chromaWidth;
        const int first = divideUp(rect.x, packing.groupPixels);
        const int end = splits ? right / packing.groupPixels : divideUp(right, packing.groupPixels);
        const size_t count = size_t(std::max(end - first, 0)) * groupBytes;
        const int top = rect.y / packing.rowsCovered;
        const auto columnAt = [&](int group) {
            return Column{target.row(top).data() + group * groupBytes, target.stride,
                          divideUp(rect.y + rect.height, packing.rowsCovered) - top};
        };
        copyToRows(columnAt(first), source, count);
        for (const int group : {first - 1, end})
            if (const int start = group * packing.groupPixels;
                splits && start + packing.groupPixels > rect.x && start < right)
                copyPartOfGroupToRows(columnAt(group), source, packing, rect.x - start, right - start);
    }
}

}  // namespace framelane::overlay
