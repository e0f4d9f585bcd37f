// SPDX-License-Identifier: MIT
// The fused loops in which each output pixel depends on one input pixel: 8-bit RGB or grey, to grey or 4:4:4.
// They work in floats, which 16-bit output needs, and which cost 8-bit output little.
#if defined(FRAMELANE_SIMD_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_MATRIX_INL_H
#undef FRAMELANE_SIMD_MATRIX_INL_H
#else
#define FRAMELANE_SIMD_MATRIX_INL_H
#endif

#include "kernels/cpu/simd/fused-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

/// The code values of kLanes pixels, by component. Narrowing the two halves leaves the pixels in order.
template <size_t kComponents>
using CodeValues = std::array<std::array<Floats, kComponents>, 2>;

HWY_INLINE Floats toFloats(V values) {
    return hn::ConvertTo(F32(), as<I32>(values));
}

struct RgbValues {
    static constexpr size_t kComponents = 3;
    static constexpr size_t kMostBytes = 4;
    RgbReader reader;
    std::array<V, 3> order;

    /// From one of RgbReader's indices to a shuffle that gives that byte alone in 32 bits.
    template <int kByte>
    static HWY_INLINE V alone(V indices) {
        return hn::Or(as<U16>(hn::ShiftRight<8 * kByte>(as<U32>(indices))), splat32(0x8080'8000));
    }
    HWY_INLINE explicit RgbValues(const Coding& coding)
        : reader(coding),
          order{alone<1>(reader.redGreen), alone<3>(reader.redGreen), alone<1>(reader.blueAlpha)} {}

    HWY_INLINE size_t pixelBytes() const { return reader.pixelBytes; }
    HWY_INLINE std::array<Floats, 3> apart(V pixels) const {
        return {toFloats(shuffle(pixels, order[0])), toFloats(shuffle(pixels, order[1])),
                toFloats(shuffle(pixels, order[2]))};
    }
    HWY_INLINE CodeValues<3> read(const uint8_t* row, size_t x) const {
        const Two pixels = reader.pixels(row, x);
        return {apart(pixels.a), apart(pixels.b)};
    }
};

template <size_t kBytes>
struct GrayValues {
    static constexpr size_t kComponents = 1;
    static constexpr size_t kMostBytes = kBytes;

    HWY_INLINE explicit GrayValues(const Coding& /*coding*/) {}

    static HWY_INLINE size_t pixelBytes() { return kBytes; }
    static HWY_INLINE CodeValues<1> read(const uint8_t* row, size_t x) {
        const V words =
            kBytes == 2 ? load(row + 2 * x) : hn::PromoteTo(U16(), hn::LoadU(hn::Half<U8>(), row + x));
        const Two halves = interleave<U16>(words, hn::Zero(U16()));
        return {{{toFloats(halves.a)}, {toFloats(halves.b)}}};
    }
};

/// Writes kPlanes planes with samples of kBytes. Narrowing clamps them.
template <class Values, size_t kPlanes, size_t kBytes>
struct ApplyMatrix {
    static constexpr size_t kPiece = 256;
    static constexpr size_t kPixels = 4 * kLanes;
    static constexpr size_t kInputs = Values::kComponents;
    // The chroma of grey is a constant.
    static constexpr size_t kComputed = kInputs == 1 ? 1 : kPlanes;
    Values values;
    std::array<std::array<Floats, kInputs>, kPlanes> gain;
    std::array<Floats, kPlanes> offset;
    size_t ahead;
    bool stream;

    HWY_INLINE explicit ApplyMatrix(const FusedJob& job)
        : values(job.decoding->luma), ahead(job.ahead[0]), stream(job.stream) {
        for (size_t k = 0; k < kPlanes; ++k) {
            offset[k] = hn::Set(F32(), job.encoding->maps[k].offset);
            for (size_t c = 0; c < kInputs; ++c)
                gain[k][c] = hn::Set(F32(), job.encoding->maps[k].gain[c]);
        }
    }

    HWY_INLINE V component(size_t k, const std::array<Floats, kInputs>& inputs) const {
        Floats sum = offset[k];
#pragma GCC unroll 3
        for (size_t c = 0; c < kInputs; ++c)
            sum = k < kComputed ? hn::MulAdd(inputs[c], gain[k][c], sum) : sum;
        return nearest32(sum);
    }

    HWY_INLINE void run(const FusedRow& row, size_t begin, size_t end) const {
        for (size_t x = begin; x < end; x += kPixels) {
            const uint8_t* later = row.luma[0] + ahead + x * values.pixelBytes();
#pragma GCC unroll 8
            for (size_t at = 0; at < kPixels * Values::kMostBytes; at += 64)
                __builtin_prefetch(later + at);
            std::array<Four, kPlanes> samples;
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; ++i) {
                const CodeValues<kInputs> inputs = values.read(row.luma[0], x + i * kLanes);
#pragma GCC unroll 3
                for (size_t k = 0; k < kPlanes; ++k)
                    samples[k][i] = narrow32(component(k, inputs[0]), component(k, inputs[1]));
            }
#pragma GCC unroll 3
            for (size_t k = 0; k < kPlanes; ++k)
                write(row.output[k] + kBytes * x, samples[k]);
        }
    }

    HWY_INLINE void write(uint8_t* to, const Four& v) const {
        if constexpr (kBytes == 2) {
            put(to, stream, flipSign(v[0]), flipSign(v[1]), flipSign(v[2]), flipSign(v[3]));
        } else {
            const Two bytes = toBytes(v);
            put(to, stream, bytes.a, bytes.b);
        }
    }
};

/// By MatrixOutput.
template <class Values>
constexpr std::array<FusedLoop, kMatrixOutputs> matrixLoops() {
    return {fusedLoop<ApplyMatrix<Values, 1, 1>>, fusedLoop<ApplyMatrix<Values, 1, 2>>,
            fusedLoop<ApplyMatrix<Values, 3, 1>>};
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
