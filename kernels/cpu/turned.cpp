// SPDX-License-Identifier: MIT
// Rotates and flips. The picture is converted a strip of rows at a time, and each strip is moved from the
// cache to its place: to a tile, which is some columns of the output after a quarter turn, and else some
// rows.
#include "kernels/cpu/samples.h"
#include "kernels/cpu/simd/transform_kernels.h"
#include "kernels/cpu/strip.h"
#include "kernels/parts.h"

#include <algorithm>
#include <cstring>

namespace framelane::kernels::cpu {
namespace {

// The format that a tile is in. That is the output's own, unless a quarter turn would change the direction in
// which its chroma is subsampled, or its pixels share bytes. Such a tile is planar, and is repacked.
PixelFormat tileFormat(const FormatInfo& to, Turn turn) {
    const bool repacks =
        to.planes[0].groupPixels != 1 || (turn.transposes && to.chromaShiftX != to.chromaShiftY);
    return !repacks ? to.format : to.depth == 8 ? PixelFormat::I422 : PixelFormat::I422P10;
}

PixelFormat stripFormat(PixelFormat tile, Turn turn) {
    if (!turn.transposes)
        return tile;
    return tile == PixelFormat::I422 ? kYuv440 : tile == PixelFormat::I422P10 ? kYuv440P10 : tile;
}

// How many columns or rows of the output a tile has.
int tileLength(const FormatInfo& to, Turn turn) {
    if (!turn.transposes)
        return 8;
    // Repacking is slow on short rows. This is also whole groups of v210.
    if (tileFormat(to, turn) != to.format)
        return 192;
    int columns = 16;
    for (int plane = 0; plane < to.planeCount; ++plane)
        while (to.rowBytes(plane, columns) % 64 != 0)
            columns *= 2;
    return columns;
}

// The samples of a plane that a rectangle of pixels covers.
Rect elementsOf(const FormatInfo& info, int plane, const Rect& pixels) {
    const int across = info.planes[plane].groupPixels;
    const int left = pixels.x / across;
    const int top = info.rows(plane, pixels.y);
    return {left, top, (pixels.x + pixels.width + across - 1) / across - left,
            info.rows(plane, pixels.y + pixels.height) - top};
}

Rect overlapOf(const Rect& a, const Rect& b) {
    const int x = std::max(a.x, b.x);
    const int y = std::max(a.y, b.y);
    return {x, y, std::max(std::min(a.x + a.width, b.x + b.width) - x, 0),
            std::max(std::min(a.y + a.height, b.y + b.height) - y, 0)};
}

class TurnedBand : public Band {
public:
    TurnedBand(std::shared_ptr<const Setup> setup, int index)
        : setup_(std::move(setup)),
          turn_(setup_->conversion.turn),
          loops_(transformKernels(setup_->kernels)),
          tileInfo_(formatInfo(tileFormat(setup_->to, turn_))),
          stripInfo_(formatInfo(stripFormat(tileInfo_.format, turn_))),
          unturned_(beforeTurning(setup_->conversion, stripInfo_.format)) {
        chooseTiles(index);
        if (unturned_.kind == ConversionKind::Compute) {
            converter_.emplace(unturned_, stripTuning(*setup_));
            strip_.emplace(stripInfo_.format, unturned_.picture.width, tileLength(setup_->to, turn_) + 2);
        }
        if (tileInfo_.format != setup_->to.format)
            planRepacking();
        if (setup_->conversion.hasBars())
            makeBars();
    }

    void start(const InputPlanes& input) override {
        input_ = input;
        if (converter_)
            converter_->start(input);
    }

    // Bands share out tiles and not rows, so a turned picture cannot be made a few rows at a time.
    void run(const OutputPlanes& output, RowRange /*rows*/) override {
        for (const Rect& tile : tiles_) {
            OutputPlanes place = output;
            for (int plane = 0; plane < setup_->to.planeCount; ++plane)
                place.data[plane] =
                    output.row(plane, setup_->to.rows(plane, tile.y)) + setup_->to.rowBytes(plane, tile.x);
            fillTile(tile, staged_ ? staged_->planes() : place);
            if (staged_)
                repackers_[&tile == &tiles_.front()  ? 0
                           : &tile == &tiles_.back() ? 2
                                                     : 1]
                    ->run(staged_->planes<const uint8_t>(), place);
        }
        if (setup_->streams && setup_->kernels)
            setup_->kernels->finishStreaming();
    }

private:
    // The band's tiles, in the order that goes down the input.
    void chooseTiles(int band) {
        const VideoFormat& output = setup_->conversion.output;
        const int length = tileLength(setup_->to, turn_);
        const int total = turn_.transposes ? output.width : output.height;
        const int count = (total + length - 1) / length;
        const int first = count * band / setup_->bands;
        const int end = count * (band + 1) / setup_->bands;
        // Where nothing has to stay in cache, one large tile lets the loops choose their own way through
        // memory.
        const bool direct =
            unturned_.kind != ConversionKind::Compute && tileInfo_.format == setup_->to.format;
        const int joined = direct ? end - first : 1;
        for (int tile = first; tile < end; tile += joined) {
            const int from = tile * length;
            const int size = std::min(joined * length, total - from);
            tiles_.push_back(turn_.transposes ? Rect{from, 0, size, output.height}
                                              : Rect{0, from, output.width, size});
        }
        if (turn_.inverse().reversesY)
            std::ranges::reverse(tiles_);
    }

    void planRepacking() {
        if (tiles_.empty())
            return;
        Tuning tuning = stripTuning(*setup_);
        tuning.streamingBytes = setup_->streams ? 0 : SIZE_MAX;
        const std::array sizes{tiles_.front(), tiles_[tiles_.size() / 2], tiles_.back()};
        for (size_t i = 0; i < sizes.size(); ++i)
            repackers_[i].emplace(planConversion({tileInfo_.format, sizes[i].width, sizes[i].height},
                                                 {.format = setup_->to.format}),
                                  tuning);
        staged_.emplace(tileInfo_.format, std::max(sizes[0].width, sizes[2].width),
                        std::max(sizes[0].height, sizes[2].height));
    }

    void makeBars() {
        const int width = setup_->conversion.output.width;
        std::array<std::vector<float>, 4> lines;
        for (int k = 0; k < tileInfo_.componentCount; ++k)
            lines[k].assign(width, float(setup_->map.bars[k]));
        bars_.emplace(tileInfo_.format, width, 1);
        for (int plane = 0; plane < tileInfo_.planeCount; ++plane)
            writeSamples(tileInfo_, plane,
                         {lines[0].data(), lines[1].data(), lines[2].data(), lines[3].data()}, width,
                         bars_->planes().data[plane]);
    }

    void fillTile(const Rect& tile, const OutputPlanes& to) {
        const Rect& picture = setup_->conversion.picture;
        const Rect shown = overlapOf(tile, picture);
        const Rect inTile{shown.x - tile.x, shown.y - tile.y, shown.width, shown.height};
        const bool empty = shown.width == 0 || shown.height == 0;
        for (int plane = 0; plane < tileInfo_.planeCount && shown != tile; ++plane)
            paintAround(plane, empty ? Rect{} : elementsOf(tileInfo_, plane, inTile),
                        elementsOf(tileInfo_, plane, {0, 0, tile.width, tile.height}), to);
        if (empty)
            return;

        const Rect inPicture{shown.x - picture.x, shown.y - picture.y, shown.width, shown.height};
        const InputPlanes from =
            unturnedRows(turn_.inverse().apply(inPicture, picture.width, picture.height));
        for (int plane = 0; plane < tileInfo_.planeCount; ++plane) {
            const Rect whole = elementsOf(tileInfo_, plane, {0, 0, picture.width, picture.height});
            const Rect source =
                turn_.inverse().apply(elementsOf(tileInfo_, plane, inPicture), whole.width, whole.height);
            const Rect target = elementsOf(tileInfo_, plane, inTile);
            const size_t size = tileInfo_.planes[plane].groupBytes;
            move(size, {.from = from.row(plane, source.y) + source.x * size,
                        .fromStride = ptrdiff_t(from.stride[plane]),
                        .to = to.row(plane, target.y) + target.x * size,
                        .toStride = ptrdiff_t(to.stride[plane]),
                        .width = source.width,
                        .height = source.height,
                        .stream = setup_->streams && setup_->kernels && !staged_});
        }
    }

    // Returns planes that have at least the rows of `part`, numbered from the top of the unturned picture.
    InputPlanes unturnedRows(const Rect& part) {
        if (converter_) {
            const int top = part.y / 2 * 2;
            const int bottom = std::min((part.y + part.height + 1) / 2 * 2, unturned_.picture.height);
            converter_->makeRows(strip_->planes(top), {top, bottom});
            return strip_->planes<const uint8_t>(top);
        }
        InputPlanes crop = input_;
        for (int plane = 0; plane < stripInfo_.planeCount; ++plane)
            crop.data[plane] = input_.row(plane, stripInfo_.rows(plane, unturned_.source.y)) +
                               stripInfo_.rowBytes(plane, unturned_.source.x);
        return crop;
    }

    void move(size_t size, TurnJob job) const {
        if (turn_.transposes && turn_.reversesX) {
            job.from += (job.height - 1) * job.fromStride;
            job.fromStride = -job.fromStride;
        }
        if (turn_.reversesY) {
            job.to += ((turn_.transposes ? job.width : job.height) - 1) * job.toStride;
            job.toStride = -job.toStride;
        }
        if (turn_.transposes || turn_.reversesX)
            return (turn_.transposes ? loops_.transpose : loops_.mirror)[size](job);
        for (int y = 0; y < job.height; ++y) {
            if (job.stream)
                setup_->kernels->streamBytes(job.from + y * job.fromStride, job.to + y * job.toStride,
                                             job.width * size);
            else
                std::memcpy(job.to + y * job.toStride, job.from + y * job.fromStride, job.width * size);
        }
    }

    void paintAround(int plane, const Rect& shown, const Rect& tile, const OutputPlanes& to) {
        const uint8_t* bars = bars_->planes().data[plane];
        const size_t size = tileInfo_.planes[plane].groupBytes;
        for (int y = 0; y < tile.height; ++y) {
            const bool crosses = y >= shown.y && y < shown.y + shown.height;
            const int right = crosses ? shown.x + shown.width : 0;
            std::memcpy(to.row(plane, y), bars, crosses ? shown.x * size : 0);
            std::memcpy(to.row(plane, y) + right * size, bars, (tile.width - right) * size);
        }
    }

    std::shared_ptr<const Setup> setup_;
    Turn turn_;
    const TransformKernels& loops_;
    FormatInfo tileInfo_;
    FormatInfo stripInfo_;
    Conversion unturned_;
    std::vector<Rect> tiles_;
    InputPlanes input_;
    // These two are absent if the input's own samples are moved.
    std::optional<Converter> converter_;
    std::optional<Strip> strip_;
    std::optional<Strip> staged_;  // The tile, if it is repacked.
    // For the first tile, those in the middle, and the last. The one at either end may be shorter.
    std::array<std::optional<Converter>, 3> repackers_;
    std::optional<Strip> bars_;
};

}  // namespace

Bands turnedBands(const Setup& setup) {
    return makeBands<TurnedBand>(setup.conversion.turn == Turn{} ? std::nullopt : std::optional(setup),
                                 setup.bands);
}

}  // namespace framelane::kernels::cpu
