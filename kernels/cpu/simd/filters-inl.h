// SPDX-License-Identifier: MIT
// The loops that make lines from rows of the frame, and lines from other lines.
#if defined(FRAMELANE_SIMD_FILTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_FILTERS_INL_H
#undef FRAMELANE_SIMD_FILTERS_INL_H
#else
#define FRAMELANE_SIMD_FILTERS_INL_H
#endif

#include "kernels/cpu/simd/readers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

// A gatherer reads four vectors from a row, for kSamples of each line, and stores their filtered sum.

template <class Reader>
struct SampleGatherer {
    static constexpr size_t kSamples = 4 * kLanes;
    static constexpr int kStoreCycles = 2;
    Reader reader;
    int16_t* line;

    HWY_INLINE explicit SampleGatherer(const ReadJob& job) : reader(*job.coding), line(job.lines[0]) {}
    HWY_INLINE Four read(const uint8_t* row, size_t x) const { return readFour(reader, row, x); }
    HWY_INLINE void finish(const Four& sum, size_t x) const {
        put(reinterpret_cast<uint8_t*>(line + x), false, sum[0], sum[1], sum[2], sum[3]);
    }
};

template <class Reader>
struct PairGatherer {
    static constexpr size_t kSamples = 2 * kLanes;
    static constexpr int kStoreCycles = 6;
    Reader reader;
    int16_t* cb;
    int16_t* cr;

    HWY_INLINE explicit PairGatherer(const ReadJob& job)
        : reader(*job.coding), cb(job.lines[0]), cr(job.lines[1]) {}
    HWY_INLINE Four read(const uint8_t* row, size_t x) const { return readFour(reader, row, 2 * x); }
    HWY_INLINE void finish(const Four& sum, size_t x) const {
        const Two first = unzip({sum[0], sum[1]});
        const Two second = unzip({sum[2], sum[3]});
        put(reinterpret_cast<uint8_t*>(cb + x), false, first.a, second.a);
        put(reinterpret_cast<uint8_t*>(cr + x), false, first.b, second.b);
    }
};

/// Keeps R, G, B and alpha if kOutputs is 0. Otherwise applies that many rows of a matrix.
template <int kOutputs>
struct RgbGatherer {
    static constexpr size_t kSamples = kLanes;
    static constexpr int kStoreCycles = kOutputs == 1 ? 3 : 5;
    RgbReader reader;
    std::array<int16_t*, 4> lines;
    std::array<std::array<V, 3>, 2> matrix;

    HWY_INLINE explicit RgbGatherer(const ReadJob& job) : reader(*job.coding), lines(job.lines) {
#pragma GCC unroll 2
        for (int k = 0; k < kOutputs; ++k) {
            const RgbWeights& row = job.matrix[k];
            matrix[k] = {splat32(uint16_t(row.gain[0]) | uint32_t{uint16_t(row.gain[1])} << 16),
                         splat32(uint16_t(row.gain[2])), splat32(row.offset)};
        }
    }
    HWY_INLINE Four read(const uint8_t* row, size_t x) const {
        return reader.read(row, x);
    }
    HWY_INLINE V weigh(int k, V redGreen, V blueAlpha) const {
        return add32(add32(dotPairs(redGreen, matrix[k][0]), dotPairs(blueAlpha, matrix[k][1])),
                     matrix[k][2]);
    }
    HWY_INLINE void finish(const Four& sum, size_t x) const {
#pragma GCC unroll 2
        for (int k = 0; k < kOutputs; ++k)
            store(lines[k] + x, narrowSums(weigh(k, sum[0], sum[1]), weigh(k, sum[2], sum[3])));
        if constexpr (kOutputs == 0) {
            const Two redGreen = unzipInBlocks({sum[0], sum[2]});
            const Two blueAlpha = unzipInBlocks({sum[1], sum[3]});
            store(lines[0] + x, redGreen.a);
            store(lines[1] + x, redGreen.b);
            store(lines[2] + x, blueAlpha.a);
            store(lines[3] + x, blueAlpha.b);
        }
    }
};

HWY_INLINE Four addWeighted(const Four& sum, const Four& v, V weight) {
    return {hn::Add(sum[0], hn::MulHigh(v[0], weight)), hn::Add(sum[1], hn::MulHigh(v[1], weight)),
            hn::Add(sum[2], hn::MulHigh(v[2], weight)), hn::Add(sum[3], hn::MulHigh(v[3], weight))};
}

/// kTaps is 0 for any number.
template <class Gatherer, size_t kTaps>
void filterRows(const ReadJob& job, Lookahead& lookahead) {
    const Gatherer gatherer(job);
    const std::span<const RowTap> taps = job.taps;
    const size_t count = job.count;
    std::array<const uint8_t*, 3> rows{};
    std::array<V, 3> weights;
#pragma GCC unroll 3
    for (size_t k = 0; k < kTaps; ++k) {
        rows[k] = taps[k].row;
        weights[k] = splat32(taps[k].weight);
    }
    // Each product is rounded down, by a half on average.
    const V start = splat(0x8000 + int(taps.size()) / 2);

    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < count; x += Gatherer::kSamples) {
        Four sum{start, start, start, start};
        if constexpr (kTaps == 1) {
            const Four v = gatherer.read(rows[0], x);
            sum = {flipSign(v[0]), flipSign(v[1]), flipSign(v[2]), flipSign(v[3])};
        } else if constexpr (kTaps == 0) {
            for (const RowTap& tap : taps) {
                sum = addWeighted(sum, gatherer.read(tap.row, x), splat32(tap.weight));
                pace.spend(3);
            }
        } else {
#pragma GCC unroll 3
            for (size_t k = 0; k < kTaps; ++k)
                sum = addWeighted(sum, gatherer.read(rows[k], x), weights[k]);
        }
        gatherer.finish(sum, x);
        pace.spend(3 * int(kTaps) + Gatherer::kStoreCycles);
    }
}

template <class Gatherer>
constexpr ReadLoops readLoops() {
    return {filterRows<Gatherer, 1>, filterRows<Gatherer, 2>, filterRows<Gatherer, 3>,
            filterRows<Gatherer, 0>};
}

/// Walks a table of steps over one line or two. Results are in `a`, and for a second line in `b`.
template <bool kTwoLines>
struct ColumnWalker {
    static constexpr int kStepCycles = kTwoLines ? 4 : 3;
    const ColumnStep* step;
    const uint8_t* patterns;
    const uint8_t* first;
    const uint8_t* second;
    int depth;
    Lookahead::Pace& pace;

    HWY_INLINE Window window(const uint8_t* line) const {
        return loadWindow(line + step->window[0], line + step->window[1]);
    }
    HWY_INLINE Two weigh(Window a, Window b) {
        const uint8_t* pattern = patterns + step++->pattern;
        const V order = load(pattern);
        const V weights = load(pattern + kVectorBytes);
        const V sums = dotPairs(pick(a, order), weights);
        return {sums, kTwoLines ? dotPairs(pick(b, order), weights) : sums};
    }
    HWY_INLINE Two next() { return weigh(window(first), window(second)); }
    static HWY_INLINE Two add(Two x, Two y) { return {add32(x.a, y.a), add32(x.b, y.b)}; }
    static HWY_INLINE Two fold(Two x, Two y) { return {foldWindows(x.a, y.a), foldWindows(x.b, y.b)}; }

    HWY_INLINE Two deep() {
        Two sum = next();
        for (int i = 1; i < depth; ++i)
            sum = add(sum, next());
        return sum;
    }
    HWY_INLINE Two twoDeep() {
        // A vector of ManyTaps takes long enough for several bursts.
        pace.spend(2 * depth * kStepCycles);
        const Two x = deep();
        return fold(x, deep());
    }

    /// A vector of them, in 32 bits.
    template <ColumnShape kShape>
    HWY_INLINE Two outputs() {
        if constexpr (kShape == ColumnShape::ManyTaps) {
            const Two x = twoDeep();
            return fold(x, twoDeep());
        }
        if constexpr (kShape == ColumnShape::DeepPairs)
            return deep();
        const Window a = window(first);
        const Window b = window(second);
        const Two x = weigh(a, b);
        if constexpr (kShape == ColumnShape::FourTapsNear)
            return add(x, weigh(a, b));
        if constexpr (kShape == ColumnShape::FourTapsSparse)
            return fold(x, next());
        return x;
    }
};

template <ColumnShape kShape, bool kTwoLines>
void filterColumns(const ColumnJob& job, Lookahead& lookahead) {
    Lookahead::Pace pace(lookahead);
    ColumnWalker<kTwoLines> walker{job.steps,
                                   job.patterns,
                                   reinterpret_cast<const uint8_t*>(job.input[0]),
                                   reinterpret_cast<const uint8_t*>(job.input[1]),
                                   job.depth,
                                   pace};
    const std::array<int16_t*, 2> output = job.output;
    const size_t count = job.count;
    const int steps = job.depth * (kShape == ColumnShape::FourTapsSparse ? 4 : 2);

    for (size_t x = 0; x < count; x += kLanes) {
        const Two low = walker.template outputs<kShape>();
        const Two high = walker.template outputs<kShape>();
        store(output[0] + x, narrowWindows(low.a, high.a));
        if constexpr (kTwoLines)
            store(output[1] + x, narrowWindows(low.b, high.b));
        if constexpr (kShape != ColumnShape::ManyTaps)
            pace.spend(steps * walker.kStepCycles);
    }
}

template <ColumnShape... kShapes>
constexpr std::array<std::array<ColumnLoop, 2>, kColumnShapes> columnLoops() {
    return {{{filterColumns<kShapes, false>, filterColumns<kShapes, true>}...}};
}
inline constexpr auto kColumnLoops =
    columnLoops<ColumnShape::TwoTaps, ColumnShape::FourTapsNear, ColumnShape::DeepPairs,
                ColumnShape::FourTapsSparse, ColumnShape::ManyTaps>();

template <bool kThree>
void mixLines(const MixJob& job, Lookahead& lookahead) {
    const MixJob mix = job;
    const std::array gain{splat(mix.gain[0]), splat(mix.gain[1]), splat(mix.gain[2])};
    const V offset = splat(mix.offset);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(mix.count); x += kLanes) {
        const V own = load(mix.input[0] + x);
        V change = hn::Add(scale(own, gain[0]), offset);
        if constexpr (kThree)
            change = hn::Add(change, hn::Add(scale(load(mix.input[1] + x), gain[1]),
                                             scale(load(mix.input[2] + x), gain[2])));
        store(mix.output + x, addSigned(own, change));
        pace.spend(2);
    }
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
