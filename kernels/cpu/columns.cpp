// SPDX-License-Identifier: MIT
#include "kernels/cpu/columns.h"

#include "kernels/cpu/codings.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>

namespace framelane::kernels::cpu {
namespace {

struct ColumnTap {
    int sample = 0;
    int weight = 0;
};
using Column = std::vector<ColumnTap>;
// What one window multiplies in one step. Lanes that it does not fill have no weight.
constexpr int kMostLanes = 32;
using WindowTaps = std::array<ColumnTap, kMostLanes>;

struct Pattern {
    std::array<uint8_t, size_t{2} * kMostLanes> order{};
    std::array<int16_t, kMostLanes> weights{};
};

std::vector<Column> fixedColumns(const Taps& taps, int origin, int channels) {
    std::vector<Column> columns;
    for (int x = 0; x < taps.size(); ++x) {
        const std::vector<int> weights = fixedWeights(taps, x, 32768);
        for (int channel = 0; channel < channels; ++channel) {
            Column& column = columns.emplace_back();
            for (int k = 0; k < int(weights.size()); ++k)
                if (weights[k] != 0)
                    column.push_back({(taps.first[x] + k - origin) * channels + channel, weights[k]});
            // 32768 does not fit a signed lane, so a lone tap is taken twice.
            if (column.size() == 1)
                column.assign(2, {column[0].sample, 16384});
        }
    }
    return columns;
}

// Collects steps, and keeps each distinct pattern once.
class StepList {
public:
    explicit StepList(Windows windows) : vectorBytes_(sizeof(int16_t) * windows.count * windows.lanes) {}

    void add(ColumnStep step, const Pattern& pattern) {
        const auto known =
            known_.try_emplace({pattern.order, pattern.weights}, 2 * vectorBytes_ * known_.size());
        step.pattern = uint32_t(known.first->second);
        steps_.push_back(step);
    }

    ColumnTable take() {
        ColumnTable table{.steps = std::move(steps_), .patterns = Scratch(2 * vectorBytes_ * known_.size())};
        for (const auto& [pattern, at] : known_) {
            std::memcpy(table.patterns.bytes() + at, pattern.first.data(), vectorBytes_);
            std::memcpy(table.patterns.bytes() + at + vectorBytes_, pattern.second.data(), vectorBytes_);
        }
        return table;
    }

private:
    size_t vectorBytes_;
    std::vector<ColumnStep> steps_;
    std::map<std::pair<decltype(Pattern::order), decltype(Pattern::weights)>, size_t> known_;
};

// The taps in `lanes` for the outputs from `first` on, each of which takes `slots` of them.
WindowTaps tapsOf(const std::vector<Column>& columns, int lanes, int first, int slots, int level) {
    WindowTaps taps{};
    for (int lane = 0; lane < lanes; ++lane) {
        const size_t x = first + lane / slots;
        const size_t k = level * slots + lane % slots;
        if (x < columns.size() && k < columns[x].size())
            taps[lane] = columns[x][k];
    }
    return taps;
}

// The lowest sample that has weight, and the highest.
std::pair<int, int> extentOf(const WindowTaps& taps) {
    int lowest = std::numeric_limits<int>::max();
    int highest = 0;
    for (const ColumnTap& tap : taps) {
        if (tap.weight != 0) {
            lowest = std::min(lowest, tap.sample);
            highest = std::max(highest, tap.sample);
        }
    }
    return {std::min(lowest, highest), highest};
}

// Each output takes `slots` of a window's lanes in each of `depth` steps.
struct Arrangement {
    ColumnShape shape;
    int slots;
    int depth;
};

// The sample at which a step's window begins, if its taps fit one.
std::optional<int> placeWindow(const std::vector<Column>& columns, Arrangement how, Windows windows, int x,
                               int level) {
    const auto extent = [&](int of) { return extentOf(tapsOf(columns, windows.lanes, x, how.slots, of)); };
    const bool shared = how.shape == ColumnShape::FourTapsNear;
    auto [lowest, highest] = extent(shared ? 0 : level);
    if (shared)
        highest = std::max(highest, extent(1).second);
    const int reach = windows.bytes / int(sizeof(int16_t));
    // An unaligned load of a whole cache line takes twice as long as an aligned one.
    constexpr int kCacheLine = 32;
    if (const int aligned = lowest / kCacheLine * kCacheLine; reach > kCacheLine && highest - aligned < reach)
        return aligned;
    return highest - lowest < reach ? std::optional(lowest) : std::nullopt;
}

bool addStep(StepList& steps, const std::vector<Column>& columns, Arrangement how, Windows windows, int first,
             int level) {
    ColumnStep step;
    Pattern pattern;
    for (int part = 0; part < windows.count; ++part) {
        // Narrowing joins two runs of outputs in each part.
        const int x = first + part * windows.lanes;
        const std::optional<int> window = placeWindow(columns, how, windows, x, level);
        if (!window)
            return false;
        step.window[part] = uint32_t(*window * sizeof(int16_t));
        const WindowTaps taps = tapsOf(columns, windows.lanes, x, how.slots, level);
        for (int lane = 0; lane < windows.lanes; ++lane) {
            const int index = taps[lane].weight != 0 ? taps[lane].sample - *window : 0;
            const int at = part * windows.lanes + lane;
            pattern.order[2 * at] = uint8_t(2 * index);
            pattern.order[2 * at + 1] = uint8_t(2 * index + 1);
            pattern.weights[at] = int16_t(taps[lane].weight);
        }
    }
    steps.add(step, pattern);
    return true;
}

std::optional<ColumnTable> arrange(const std::vector<Column>& columns, Arrangement how,
                                   const Kernels& kernels) {
    const Windows windows = kernels.windows;
    StepList steps(windows);
    for (int x = 0; x < int(columns.size()); x += windows.count * windows.lanes)
        for (int first = x; first < x + windows.lanes; first += windows.lanes / how.slots)
            for (int level = 0; level < how.depth; ++level)
                if (!addStep(steps, columns, how, windows, first, level))
                    return std::nullopt;
    ColumnTable table = steps.take();
    table.loops = kernels.filterColumns[size_t(how.shape)];
    table.depth = how.depth;
    return table;
}

// The loop for floats makes two vectors at a time.
size_t inWholePairs(int outputs, int lanes) {
    return size_t(outputs + 2 * lanes - 1) / (2 * lanes) * 2 * lanes;
}

template <class Word>
void setWord(Scratch& table, size_t index, Word word) {
    std::memcpy(table.bytes() + index * sizeof word, &word, sizeof word);
}

FloatTable floatsByBlock(const Taps& taps, int origin, const Kernels& kernels) {
    const int lanes = 4 * kernels.windows.count;
    const int depth = (taps.maxCount + 3) / 4 * 4;
    const size_t outputs = inWholePairs(taps.size(), lanes);
    FloatTable table{kernels.filterFloats, depth, std::vector<uint32_t>(outputs),
                     Scratch(outputs * depth * sizeof(float))};
    for (int x = 0; x < taps.size(); ++x) {
        table.windows[x] = uint32_t((taps.first[x] - origin) * sizeof(float));
        for (int k = 0; k < taps.count[x]; ++k) {
            const size_t vector = size_t(x / lanes) * depth + k - k % 4 + x % 4;
            setWord(table.weights, vector * lanes + x % lanes - x % 4 + k % 4, taps.weight(x, k));
        }
    }
    return table;
}

std::optional<FloatTable> floatsByLane(const Taps& taps, int origin, const Kernels& kernels) {
    const int lanes = kernels.windows.lanes / 2;
    const int reach = kernels.windows.bytes / int(sizeof(float));
    const auto fits = [&](int first, int count) {
        return taps.last(std::min(first + count, taps.size()) - 1) - taps.first[first] < reach;
    };
    const int depth = taps.maxCount;
    const size_t outputs = inWholePairs(taps.size(), lanes);
    FloatTable table{kernels.filterFloats, depth, std::vector<uint32_t>(outputs / lanes * 2),
                     Scratch(outputs * (depth + 1) * sizeof(float))};
    for (int x = 0; x < taps.size(); ++x) {
        const int sharing = fits(x - x % lanes, lanes) ? lanes : lanes / 2;
        if (!fits(x - x % sharing, sharing))
            return std::nullopt;
        table.halvesApart |= sharing != lanes;
        const int window = taps.first[x - x % sharing];
        table.windows[2 * x / lanes] = uint32_t((window - origin) * sizeof(float));
        const size_t at = size_t(x - x % lanes) * (depth + 1) + x % lanes;
        setWord(table.weights, at, int32_t{taps.first[x] - window});
        for (int k = 0; k < taps.count[x]; ++k)
            setWord(table.weights, at + size_t(k + 1) * lanes, taps.weight(x, k));
    }
    return table;
}

}  // namespace

ColumnTable makeColumnTable(const Taps& taps, int origin, int channels, const Kernels& kernels) {
    const std::vector<Column> columns = fixedColumns(taps, origin, channels);
    for (const Arrangement how : {Arrangement{ColumnShape::TwoTaps, 2, 1},
                                  {ColumnShape::FourTapsNear, 2, 2},
                                  {ColumnShape::DeepPairs, 2, (taps.maxCount + 1) / 2},
                                  {ColumnShape::FourTapsSparse, 4, 1},
                                  {ColumnShape::ManyTaps, 8, (taps.maxCount + 7) / 8}})
        if (taps.maxCount <= how.slots * how.depth)
            if (auto table = arrange(columns, how, kernels))
                return std::move(*table);
    // Where a window is a block, four channels fit DeepPairs, and one channel fits ManyTaps.
    return makeColumnTable(taps, origin, channels, *kernels.narrower);
}

std::optional<ColumnTable> makeByteTable(const Taps& taps, int origin, ComponentInfo place, int reach,
                                         Windows windows) {
    if (taps.maxCount > 2)
        return std::nullopt;
    const std::vector<Column> columns = fixedColumns(taps, origin, 1);
    StepList steps(windows);
    // The loop takes two steps at a time.
    const int lanes = windows.count * windows.lanes;
    const int outputs = (taps.size() + lanes - 1) / lanes * lanes;
    for (int x = 0; x < outputs; x += lanes / 2) {
        ColumnStep step;
        Pattern pattern;
        for (int part = 0; part < windows.count; ++part) {
            const WindowTaps pairs = tapsOf(columns, windows.lanes, x + part * windows.lanes / 2, 2, 0);
            const int window = extentOf(pairs).first;
            step.window[part] = window * place.step;
            for (int lane = 0; lane < windows.lanes; ++lane) {
                const int index = std::max(pairs[lane].sample - window, 0) * place.step + place.offset;
                if (index + reach >= windows.bytes)
                    return std::nullopt;
                const int at = part * windows.lanes + lane;
                pattern.order[2 * at] = kZeroByte;
                pattern.order[2 * at + 1] = uint8_t(index);
                pattern.weights[at] = int16_t(pairs[lane].weight);
            }
        }
        steps.add(step, pattern);
    }
    return steps.take();
}

FloatTable makeFloatTable(const Taps& taps, int origin, const Kernels& kernels) {
    if (!kernels.narrower)
        return floatsByBlock(taps, origin, kernels);
    std::optional<FloatTable> table = floatsByLane(taps, origin, kernels);
    return table ? std::move(*table) : floatsByBlock(taps, origin, *kernels.narrower);
}

}  // namespace framelane::kernels::cpu
