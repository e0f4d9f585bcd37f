// SPDX-License-Identifier: MIT
// Makes a frame of one field on the CPU, in bands of rows that may go to different threads.
#pragma once

#include "kernels/cpu/converter.h"
#include "kernels/deinterlace.h"

namespace framelane::kernels::cpu {

/// It allocates nothing, and touches no byte outside the rows. Different bands may run at the same time.
class Deinterlacer {
public:
    /// Throws BadInput for a format that it cannot take.
    explicit Deinterlacer(const VideoFormat& format, const Tuning& tuning = {});

    std::string_view target() const { return target_; }
    int bands() const { return bands_; }

    /// `earlier` and `later` are consecutive frames. They may be the same one if `field` is not adaptive.
    void run(const InputPlanes& earlier, const InputPlanes& later, FieldChoice field,
             const OutputPlanes& output, int band) const;

private:
    VideoFormat format_;
    FormatInfo info_;
    SamplePacking packing_;
    std::string_view target_;
    int bands_;
    bool streams_;
};

}  // namespace framelane::kernels::cpu
