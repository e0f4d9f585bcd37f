// SPDX-License-Identifier: MIT
// The part of a conversion that is not affine: a change of transfer or primaries, or a user's table. Both map
// R'G'B' on 0..1 to R'G'B' on 0..1, and run between the same two affine maps.
#pragma once

#include <framelane/format.h>

#include <memory>
#include <vector>

namespace framelane::kernels {

using Triple = std::array<float, 3>;

/// A curve for each of R, G and B, or a cube in which red varies fastest.
struct Lookup {
    /// An entry is R, G, B and a spare, so that it fills a vector.
    static constexpr int kEntryFloats = 4;

    int size = 0;  ///< Points along an axis, at least 2; or 0 if there is no such table.
    /// A value `v` is looked up at point `v * scale + offset`, clamped to the table.
    Triple scale{};
    Triple offset{};
    std::vector<float> entries;
};

/// What a .cube file holds. The curves come first.
struct ColourTable {
    Lookup curves;
    Lookup cube;
};

/// Light is measured with SDR's white as 1. ITU-R BT.2408 puts that white at 203 cd/m².
inline constexpr float kReferenceWhiteNits = 203;
/// The peak of HLG's reference display, and the peak that tone mapping assumes of PQ.
inline constexpr float kHdrPeak = 1000 / kReferenceWhiteNits;
inline constexpr float kPqPeak = 10000 / kReferenceWhiteNits;

// ITU-R BT.2100's constants.
inline constexpr float kPqM1 = 2610.0F / 16384;
inline constexpr float kPqM2 = 2523.0F / 32;
inline constexpr float kPqC1 = 3424.0F / 4096;
inline constexpr float kPqC2 = 2413.0F / 128;
inline constexpr float kPqC3 = 2392.0F / 128;
inline constexpr float kHlgA = 0.17883277F;
inline constexpr float kHlgB = 0.28466892F;
inline constexpr float kHlgC = 0.55991073F;
inline constexpr float kHlgGamma = 1.2F;
/// kHdrPeak to the power of -1 / kHlgGamma.
inline constexpr float kHlgSceneGain = 0.26479719F;

/// The EETF of ITU-R BT.2408, annex 5, from kHdrPeak to SDR's white. It keeps light up to its knee. Above,
/// and in units of the knee, it is within 0.07% of this polynomial of the base-2 logarithm, whose highest
/// power is first.
inline constexpr float kToneKnee = 87.836267F / kReferenceWhiteNits;
inline constexpr std::array kToneCurve{-0.00045820874F, 0.016153035F, -0.10105669F,
                                       0.086367886F,    0.6864509F,   1.0F};

struct ColourTransform {
    /// If there is a table, it is the whole transform.
    std::shared_ptr<const ColourTable> table{};

    Transfer from = Transfer::Linear;
    Transfer to = Transfer::Linear;
    /// The luminance of each primary, which HLG's display gamma depends on.
    Triple inputLuminance{};
    Triple outputLuminance{};
    bool changesPrimaries = false;
    std::array<Triple, 3> primariesMatrix{};
    bool toneMaps = false;
};

constexpr bool isHdr(Transfer transfer) {
    return transfer == Transfer::Pq || transfer == Transfer::Hlg;
}

/// The transfer and the primaries that a format's pixels are taken to have, even if it is untagged.
Transfer assumedTransfer(const VideoFormat& format);
Primaries assumedPrimaries(const VideoFormat& format);

/// Returns null if the input has this transfer and these primaries already.
std::shared_ptr<const ColourTransform> makeColourTransform(const VideoFormat& input, Transfer transfer,
                                                           Primaries primaries);

}  // namespace framelane::kernels
