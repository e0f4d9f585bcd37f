// SPDX-License-Identifier: MIT
#include "image.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace framelane::model {
namespace {

size_t pageSize() {
    return size_t(sysconf(_SC_PAGESIZE));
}

bool allOnes(const uint8_t* begin, const uint8_t* end) {
    return std::all_of(begin, end, [](uint8_t byte) { return byte == 0xFF; });
}

}  // namespace

void Image::Unmap::operator()(uint8_t* address) const {
    munmap(address, length);
}

Image::Image(const VideoFormat& format, size_t rowPadding, Guard guard) : format_(format) {
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    const size_t page = pageSize();
    for (int plane = 0; plane < info.planeCount; ++plane) {
        const size_t stride = info.rowBytes(plane, format.width) + rowPadding;
        const size_t used = stride * info.rows(plane, format.height) - rowPadding;
        const size_t open = (used + page - 1) / page * page;
        void* address = mmap(nullptr, open + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (address == MAP_FAILED)
            throw std::bad_alloc();
        mappings_.emplace_back(static_cast<uint8_t*>(address), Unmap{open + 2 * page});
        uint8_t* begin = mappings_.back().get() + page;
        if (mprotect(begin, open, PROT_READ | PROT_WRITE) != 0)
            throw std::bad_alloc();
        std::memset(begin, 0xFF, open);
        planes_.data[plane] = guard == Guard::Before ? begin : begin + open - used;
        planes_.stride[plane] = stride;
    }
}

kernels::InputPlanes Image::in() const {
    return {{planes_.data[0], planes_.data[1], planes_.data[2]}, planes_.stride};
}

void Image::fill(uint8_t byte) {
    const kernels::FormatInfo info = kernels::formatInfo(format_.pixels);
    for (int plane = 0; plane < info.planeCount; ++plane)
        for (int y = 0; y < info.rows(plane, format_.height); ++y)
            std::memset(planes_.row(plane, y), byte, info.rowBytes(plane, format_.width));
}

std::vector<uint8_t> Image::bytes() const {
    const kernels::FormatInfo info = kernels::formatInfo(format_.pixels);
    std::vector<uint8_t> all;
    for (int plane = 0; plane < info.planeCount; ++plane)
        for (int y = 0; y < info.rows(plane, format_.height); ++y)
            all.insert(all.end(), planes_.row(plane, y),
                       planes_.row(plane, y) + info.rowBytes(plane, format_.width));
    return all;
}

bool Image::paddingIsUntouched() const {
    const kernels::FormatInfo info = kernels::formatInfo(format_.pixels);
    for (int plane = 0; plane < info.planeCount; ++plane) {
        const auto& mapping = mappings_[plane];
        const uint8_t* gap = mapping.get() + pageSize();
        for (int y = 0; y < info.rows(plane, format_.height); ++y) {
            if (!allOnes(gap, planes_.row(plane, y)))
                return false;
            gap = planes_.row(plane, y) + info.rowBytes(plane, format_.width);
        }
        if (!allOnes(gap, mapping.get() + mapping.get_deleter().length - pageSize()))
            return false;
    }
    return true;
}

kernels::Conversion drawConversion(std::mt19937& random, PixelFormat from, PixelFormat to, int maxWidth,
                                   int maxHeight) {
    const auto between = [&](int low, int high) { return low + int(random() % unsigned(high - low + 1)); };
    const auto oneIn = [&](int n) { return between(1, n) == 1; };
    // Whole ratios take paths of their own, so they are drawn often.
    const auto resized = [&](int side, int kind, int least, int most) {
        const int sizes[] = {side / 2, side / 3, side / 4, side * 2, side * 2 / 3};
        return kind < 5 ? std::max(sizes[kind], least) : between(least, most);
    };

    const bool mosaic = kernels::formatInfo(from).isMosaic();
    const bool floats = kernels::formatInfo(to).isFloat;
    while (true) {
        VideoFormat input{.pixels = from,
                          .field = !mosaic && oneIn(4) ? Field(between(1, 2)) : Field::Progressive};
        const int leastRows = input.field == Field::Progressive ? 1 : 4;
        const int unit = oneIn(2) ? 12 : 1;
        // Only rows of whole vector steps are written in place.
        const int across = unit > 1 && maxWidth >= 128 && oneIn(2) ? 64 : unit;
        input.width = std::max(between(1, oneIn(5) ? 20 : maxWidth) / across, 1) * across;
        input.height = std::max(between(leastRows, maxHeight) / unit, 1) * unit;
        if (mosaic && std::min(input.width, input.height) < 2)
            continue;
        if (oneIn(2))
            input.colour = {.matrix = Matrix(between(0, 3)),
                            .range = Range(between(0, 2)),
                            .siting = Siting(between(0, 3))};

        kernels::ConvertOptions options{.format = to};
        Rect crop{0, 0, input.width, input.height};
        if (oneIn(4)) {
            crop.width = between(1, input.width);
            crop.height = between(leastRows, input.height);
            crop.x = between(0, input.width - crop.width);
            crop.y = between(0, input.height - crop.height);
            options.crop = crop;
        }
        if (!oneIn(3)) {
            const int kind = between(0, 9);
            options.width = resized(crop.width, kind, 1, maxWidth);
            options.height = resized(crop.height, oneIn(4) ? between(0, 9) : kind, leastRows, maxHeight);
            options.fit = oneIn(3) ? kernels::Fit(between(1, 2)) : kernels::Fit::Stretch;
            options.pad = between(0, 255);
            options.align = oneIn(3) ? kernels::Align::TopLeft : kernels::Align::Centre;
        }
        if (oneIn(3))
            options.filter = kernels::Filter(between(1, 3));
        if (kernels::formatInfo(to).model != kernels::Model::Rgb && oneIn(4))
            options.matrix = Matrix(between(1, 3));
        if (!floats && oneIn(4))
            options.range = Range(between(1, 2));
        if (floats && oneIn(2)) {
            options.mean = {0.485, 0.456, 0.406};
            options.std = {0.229, 0.224, 0.225};
        }
        if (mosaic && oneIn(2)) {
            options.black = between(0, 1 << (kernels::formatInfo(from).depth - 2));
            for (double& gain : options.gains)
                gain = between(0, oneIn(8) ? 64000 : 3000) / 1000.0;
        }

        const kernels::Conversion conversion = kernels::planConversion(input, options);
        if (conversion.kind == kernels::ConversionKind::Compute)
            return conversion;
    }
}

namespace {

// It bends each component, and mixes them a little.
kernels::Lookup drawLookup(std::mt19937& random, bool cube) {
    kernels::Lookup table{.size = 2 + int(random() % 8)};
    for (int c = 0; c < 3; ++c) {
        table.scale[c] = float(table.size - 1) * (0.9F + 0.1F * float(c));
        table.offset[c] = 0.1F * float(1 - c);
    }
    for (int entry = 0; entry < (cube ? table.size * table.size * table.size : table.size); ++entry) {
        for (int c = 0, rest = entry; c < kernels::Lookup::kEntryFloats; ++c, rest /= cube ? table.size : 1)
            table.entries.push_back((float(rest % table.size) + float(random() % 100) / 200 - 0.25F) /
                                    float(table.size - 1));
    }
    return table;
}

}  // namespace

kernels::Conversion drawTurnOrTransform(std::mt19937& random, int maxWidth, int maxHeight) {
    const auto pick = [&](const std::vector<PixelFormat>& formats) {
        return formats[random() % formats.size()];
    };
    const PixelFormat to = pick(outputFormats());
    // A turn alone only moves samples, which is a path of its own.
    const bool alone = random() % 3 == 0 && !kernels::formatInfo(to).isFloat;
    const kernels::Conversion plain =
        drawConversion(random, alone ? to : pick(inputFormats()), to, maxWidth, maxHeight);
    VideoFormat input = plain.input;
    kernels::ConvertOptions options =
        alone ? kernels::ConvertOptions{.crop = plain.options.crop} : plain.options;
    const unsigned kind = alone ? 0 : random() % 5;
    if (kind <= 2) {
        options.turn = kernels::Turn::of(Orientation(1 + random() % 7));
        if (options.turn.transposes)
            input.field = Field::Progressive;
        if (input.colour.siting != Siting::Unspecified && random() % 2 == 0)
            input.colour.siting = Siting(1 + random() % 9);
    }
    if (kind >= 2 && random() % 2 == 0) {
        const unsigned parts = 1 + random() % 3;
        options.table = std::make_shared<kernels::ColourTable>(
            kernels::ColourTable{parts & 1 ? drawLookup(random, false) : kernels::Lookup{},
                                 parts & 2 ? drawLookup(random, true) : kernels::Lookup{}});
    } else if (kind >= 2) {
        // Curves that are vertical at black would magnify every rounding of noise. Other tests take those.
        input.colour.transfer = std::array{Transfer::Bt709, Transfer::Pq, Transfer::Hlg}[random() % 3];
        options.transfer = Transfer::Linear;
        options.primaries = Primaries(random() % 6);
    }
    return kernels::planConversion(input, options);
}

}  // namespace framelane::model
