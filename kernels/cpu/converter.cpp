// SPDX-License-Identifier: MIT
#include "kernels/cpu/converter.h"

#include "kernels/cpu/band.h"
#include "kernels/cpu/simd/kernels.h"

#include <framelane/error.h>

#include <algorithm>

namespace framelane::kernels::cpu {
namespace {

constexpr std::string_view kScalar = "scalar";

const Kernels* findKernels(std::string_view target) {
    for (const Kernels* kernels : supportedKernels())
        if (target.empty() || target == kernels->name)
            return kernels;
    if (target.empty() || target == kScalar)
        return nullptr;
    std::string remedy = "it has:";
    for (std::string_view name : targets())
        remedy.append(" ").append(name);
    throw Error(ErrorCode::BadInput, "this processor has no instruction set '" + std::string(target) + "'",
                remedy);
}

int bandCount(const Conversion& conversion, const Tuning& tuning) {
    if (tuning.threads <= 1)
        return 1;
    const size_t pixels = size_t(conversion.source.width) * conversion.source.height +
                          size_t(conversion.output.width) * conversion.output.height;
    // There are two bands for each thread, so that the others can take over from a thread that starts late.
    const size_t most = std::min(2 * tuning.threads, conversion.picture.height / 2);
    return int(std::max<size_t>(std::min(pixels / tuning.bandPixels, most), 1));
}

}  // namespace

std::vector<std::string_view> targets() {
    std::vector<std::string_view> names;
    for (const Kernels* kernels : supportedKernels())
        names.emplace_back(kernels->name);
    names.push_back(kScalar);
    return names;
}

std::string_view findTarget(std::string_view name) {
    const Kernels* kernels = findKernels(name);
    return kernels ? kernels->name : kScalar;
}

Converter::Converter(const Conversion& conversion, const Tuning& tuning) {
    Setup setup{.conversion = conversion,
                .from = formatInfo(conversion.input.pixels),
                .to = formatInfo(conversion.output.pixels),
                .map = makeColourMap(conversion),
                .kernels = findKernels(tuning.target),
                .bands = bandCount(conversion, tuning)};
    setup.streams =
        setup.to.frameBytes(conversion.output.width, conversion.output.height) >= tuning.streamingBytes;
    for (const auto way : {turnedBands, transformedBands})
        if (bands_.empty())
            bands_ = way(setup);
    target_ = kScalar;
    if (setup.kernels) {
        target_ = setup.kernels->name;
        for (const auto way : {fusedBands, tensorBands, demosaicBands, lineBands})
            if (bands_.empty())
                bands_ = way(setup);
    }
    if (bands_.empty()) {
        target_ = kScalar;
        bands_ = scalarBands(setup);
    }
    for (int band = 0; band < setup.bands; ++band)
        rows_.push_back(setup.pictureRows(band));
}

Converter::~Converter() = default;

void Converter::run(const InputPlanes& input, const OutputPlanes& output, int band) {
    bands_[band]->start(input);
    bands_[band]->run(output, rows_[band]);
}

void Converter::run(const InputPlanes& input, const OutputPlanes& output) {
    for (int band = 0; band < bands(); ++band)
        run(input, output, band);
}

void Converter::start(const InputPlanes& input) {
    bands_.front()->start(input);
}

void Converter::makeRows(const OutputPlanes& output, RowRange rows) {
    bands_.front()->run(output, rows);
}

}  // namespace framelane::kernels::cpu
