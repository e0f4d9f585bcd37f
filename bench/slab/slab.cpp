// SPDX-License-Identifier: MIT
// Slab against malloc and free, on the same traces.
#include <fmt/core.h>
#include <framelane/slab.h>

#include <cmath>
#include <cstdlib>
#include <random>

#include "harness.h"

namespace {

using namespace framelane;

constexpr double kTarget = 3;
constexpr size_t kStepsPerTurn = 100'000;
constexpr size_t kTurnsPerTrace = 10;
constexpr uint64_t kMallocAlignment = 16;

/// Frees one live block and allocates another in its place.
struct Step {
    uint32_t victim;
    uint32_t bytes;
};

/// Sizes are spread evenly over their logarithm, and stay below those for which malloc calls mmap.
std::vector<Step> makeTrace(size_t live, double smallest, double largest) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> exponent(std::log(smallest), std::log(largest));
    std::vector<Step> trace(kStepsPerTurn * kTurnsPerTrace);
    for (Step& step : trace)
        step = {uint32_t(random() % live),
                uint32_t(std::exp(exponent(random)) / kMallocAlignment) * uint32_t{kMallocAlignment}};
    return trace;
}

/// Each contender walks the whole trace by itself, whatever the harness's frame numbers.
template <class Replace>
bench::Contender replaying(const char* name, const std::vector<Step>& trace, Replace replace) {
    return {name, [&trace, replace, turn = size_t{0}](size_t) mutable {
                const Step* steps = &trace[turn++ % kTurnsPerTrace * kStepsPerTurn];
                for (size_t index = 0; index < kStepsPerTurn; ++index)
                    replace(steps[index]);
            }};
}

bool compare(size_t live, uint32_t smallest, uint32_t largest) {
    const std::vector<Step> trace = makeTrace(live, smallest, largest);
    Slab slab(uint64_t{1} << 40, live);
    std::vector<Slab::Block> blocks;
    std::vector<void*> pointers;
    for (size_t index = 0; index < live; ++index) {
        blocks.push_back(slab.allocate(trace[index].bytes, kMallocAlignment).value());
        pointers.push_back(std::malloc(trace[index].bytes));
    }

    const std::vector<double> times = bench::race({
        replaying("Slab", trace,
                  [&](const Step& step) {
                      slab.free(blocks[step.victim]);
                      blocks[step.victim] = slab.allocate(step.bytes, kMallocAlignment).value();
                  }),
        replaying("malloc", trace,
                  [&](const Step& step) {
                      std::free(pointers[step.victim]);
                      pointers[step.victim] = std::malloc(step.bytes);
                  }),
    });
    for (void* pointer : pointers)
        std::free(pointer);

    constexpr double kNsPerOperation = 1e6 / (2 * kStepsPerTurn);
    const double ratio = times[0] / times[1];
    fmt::print("{:>11} {:>6}..{:<6} {:>7.1f} {:>9.1f} {:>6.2f}  {}\n", live, smallest, largest,
               times[0] * kNsPerOperation, times[1] * kNsPerOperation, ratio,
               ratio <= kTarget ? "met" : "MISSED");
    return ratio <= kTarget;
}

}  // namespace

int main() try {
    fmt::print("{}; the target is a ratio of {} or less\n", bench::processorName(), kTarget);
    fmt::print("live blocks          bytes Slab ns malloc ns  ratio\n");
    bool met = true;
    for (const size_t live : {1'000, 100'000}) {
        met &= compare(live, 16, 1024);
        met &= compare(live, 64, 65536);
    }
    return met ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
