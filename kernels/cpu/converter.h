// SPDX-License-Identifier: MIT
// Runs a conversion on the CPU, in bands of rows that may go to different threads.
#pragma once

#include "kernels/conversion.h"

#include <memory>
#include <string_view>
#include <vector>

namespace framelane::kernels::cpu {

class Band;

struct RowRange {
    int begin = 0;
    int end = 0;
};

/// The instruction sets that this build and this processor share, best first: "avx512", "avx2", "sse4" or
/// "neon", and last "scalar".
std::vector<std::string_view> targets();
/// The target of that name, or the best for an empty one. Throws BadInput if it is not one of targets().
std::string_view findTarget(std::string_view name);

struct Tuning {
    int threads = 1;
    std::string_view target{};  ///< One of targets(); empty for the best.
    /// A frame of at least this size is written with non-temporal stores, as it would only flush the caches.
    size_t streamingBytes = size_t{1} << 20;
    /// A band has at least this many pixels in and out, or waking a thread would cost more than it saves.
    size_t bandPixels = size_t{1} << 18;
};

/// Converts frames, and allocates only in its constructor. It reads nothing before a plane's first row or
/// after its last, and writes nothing between rows.
class Converter {
public:
    explicit Converter(const Conversion& conversion, const Tuning& tuning = {});
    ~Converter();

    /// The instruction set in use. It is "scalar" where the SIMD loops would not be exact enough.
    std::string_view target() const { return target_; }

    int bands() const { return int(bands_.size()); }
    /// Converts one band. Different bands may run at the same time.
    void run(const InputPlanes& input, const OutputPlanes& output, int band);
    /// Converts every band, on the calling thread.
    void run(const InputPlanes& input, const OutputPlanes& output);

    /// A converter with one band can also make a frame a few rows at a time, as Band describes.
    void start(const InputPlanes& input);
    void makeRows(const OutputPlanes& output, RowRange rows);

private:
    std::string_view target_;
    std::vector<std::unique_ptr<Band>> bands_;
    std::vector<RowRange> rows_;  ///< Of each band.
};

}  // namespace framelane::kernels::cpu
