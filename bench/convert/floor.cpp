// SPDX-License-Identifier: MIT
#include "floor.h"

#include <cmath>
#include <stdexcept>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace framelane::bench {
namespace {

using HalfLine = long long __attribute__((vector_size(32)));

// Each step reads kIn cache lines and writes kOut, in each of kStreams parts of the frame.
template <size_t kIn, size_t kOut, size_t kStreams, bool kAroundCaches>
void moveLines(const uint8_t* input, uint8_t* output, size_t bytes) {
    const size_t steps = bytes / (64 * kOut * kStreams);
    HalfLine mixed{};
    for (size_t step = 0; step < steps; ++step) {
        for (size_t stream = 0; stream < kStreams; ++stream) {
            const auto* from = reinterpret_cast<const HalfLine*>(input) + (stream * steps + step) * 2 * kIn;
            auto* to = reinterpret_cast<HalfLine*>(output) + (stream * steps + step) * 2 * kOut;
            for (size_t i = 0; i < 2 * kIn; ++i)
                mixed ^= from[i];
            for (size_t i = 0; i < 2 * kOut; ++i) {
#if defined(__AVX__)
                if (kAroundCaches) {
                    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + i), mixed);
                    continue;
                }
#endif
                to[i] = mixed;
            }
        }
    }
#if defined(__AVX__)
    _mm_sfence();
#endif
}

template <size_t kIn, size_t kOut>
void addIfProportioned(double ratio, std::vector<Traffic>& variants) {
    if (std::abs(ratio * kOut / kIn - 1) < 0.02)
        variants = {moveLines<kIn, kOut, 1, true>, moveLines<kIn, kOut, 2, true>,
                    moveLines<kIn, kOut, 4, true>, moveLines<kIn, kOut, 8, true>,
                    moveLines<kIn, kOut, 4, false>};
}

}  // namespace

std::vector<Traffic> floorVariants(size_t inputBytes, size_t outputBytes) {
    const double ratio = double(inputBytes) / double(outputBytes);
    std::vector<Traffic> variants;
    addIfProportioned<4, 3>(ratio, variants);
    addIfProportioned<8, 9>(ratio, variants);
    addIfProportioned<2, 1>(ratio, variants);
    addIfProportioned<5, 8>(ratio, variants);
    addIfProportioned<12, 1>(ratio, variants);
    addIfProportioned<1, 3>(ratio, variants);
    addIfProportioned<2, 3>(ratio, variants);
    addIfProportioned<5, 3>(ratio, variants);
    addIfProportioned<1, 1>(ratio, variants);
    addIfProportioned<8, 1>(ratio, variants);
    addIfProportioned<3, 4>(ratio, variants);
    addIfProportioned<1, 2>(ratio, variants);
    addIfProportioned<3, 1>(ratio, variants);
    addIfProportioned<3, 2>(ratio, variants);
    addIfProportioned<1, 4>(ratio, variants);
    addIfProportioned<4, 1>(ratio, variants);
    addIfProportioned<3, 8>(ratio, variants);
    addIfProportioned<8, 3>(ratio, variants);
    if (variants.empty())
        throw std::invalid_argument("there is no floor loop for these proportions");
    return variants;
}

}  // namespace framelane::bench
