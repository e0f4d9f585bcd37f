// SPDX-License-Identifier: MIT
// Protects a frame from loops that read or write past the ends of their rows, and paints the bars.
#pragma once

#include "kernels/cpu/band.h"
#include "kernels/cpu/scratch.h"
#include "kernels/cpu/simd/format_kernels.h"

namespace framelane::kernels::cpu {

/// The number of pixels after which an input row's bytes, and a mosaic's colours, repeat their pattern.
int pixelsInGroup(const FormatInfo& input);

/// Returns the first input pixel that loops read: the crop's left edge, rounded down to a whole group.
int firstPixelRead(const Setup& setup);

/// Provides input rows that a loop may read past. Most overrun into the next row; the last rows are copied to
/// scratch memory.
class RowReader {
public:
    explicit RowReader(const Setup& setup);

    void start(const InputPlanes& input);

    /// Returns the row from firstPixelRead() on.
    const uint8_t* row(int plane, int y) {
        Plane& p = planes_[plane];
        return p.left +
               (y < p.safeRows ? input_.row(plane, y) : p.tail.bytes() + size_t(y - p.safeRows) * p.rowBytes);
    }

private:
    struct Plane {
        size_t left = 0;
        size_t rowBytes = 0;
        int rows = 0;
        int safeRows = 0;
        Scratch tail;
    };

    InputPlanes input_;
    std::array<Plane, kMaxFormatPlanes> planes_;
};

/// The format that loops write: the output's, or a plainer one from which each row is then packed.
FormatInfo stagedFormat(const FormatInfo& output);

/// Chooses the loops that write the rows: the setup's, unless only narrower vectors could write in place.
const Kernels& writingKernels(const Setup& setup);

/// Provides rows for loops to write the picture into. A row that is a whole number of aligned steps is
/// written directly in the frame. Any other is staged in cache, and then exactly its bytes are copied to the
/// frame.
class RowWriter {
public:
    using Rows = std::array<uint8_t*, kMaxFormatPlanes>;

    /// Up to `slots` rows may be open at once. A loop that cannot stream gets staged rows if the frame
    /// is to be streamed.
    RowWriter(const Setup& setup, int band, int slots, bool loopStreams = true);

    /// Starts a frame, and paints the band's share of the bars above and below the picture.
    void start(const OutputPlanes& output);
    /// Returns true if loops should use non-temporal stores for the rows that open() returns.
    bool streams() const { return setup_.streams && !stages_; }
    /// `y` counts from the top of the picture.
    Rows open(int y, int slot = 0);
    void close(int y, int slot = 0);
    void finish() const;

private:
    struct Plane {
        size_t left = 0;  // The picture's place in a staged row.
        size_t right = 0;
        size_t stagedBytes = 0;
        Scratch bars;
        std::vector<Scratch> slots;
    };

    uint8_t* frameRow(int plane, int y) const {
        return output_.row(plane, y >> setup_.to.planes[plane].rowShift);
    }
    bool alignedForStreaming() const;
    /// Makes a row of one of the output's planes from the staged rows.
    void send(int plane, const Rows& staged, int y);
    void pack(int plane, const Rows& staged, uint8_t* row, bool stream) const;

    const Setup& setup_;
    FormatInfo staged_;
    int band_;
    bool loopStreams_;
    bool wholeSteps_;
    bool stages_ = false;
    OutputPlanes output_;
    std::array<Plane, kMaxFormatPlanes> planes_;  // Of the staged format.
    std::array<size_t, kMaxFormatPlanes> rowBytes_{};
    const FormatKernels& packers_;
    Scratch packed_;
};

}  // namespace framelane::kernels::cpu
