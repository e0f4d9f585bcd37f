// SPDX-License-Identifier: MIT
// Random conversions between guard pages, on every instruction set that this processor has, against the
// model. It prints TAP and needs no test library, so that it also builds for other processors.
//
//     convert-properties [ROUNDS [SEED]]      a round draws one case for each pair of formats
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "image.h"
#include "kernels/cpu/converter.h"

namespace {

using namespace framelane;
using model::Image;

struct Verdict {
    std::string_view target;
    std::string failure{};
    double worst = 0;  // As a share of the tolerance.
};

// Padding of every kind: none, odd, and up to an aligned pitch.
size_t drawPadding(std::mt19937& random, const VideoFormat& format) {
    const size_t rowBytes = kernels::formatInfo(format.pixels).rowBytes(0, format.width);
    const size_t kinds[] = {0, 0, 1 + random() % 70, -rowBytes % 64};
    return kinds[random() % 4];
}

Image::Guard drawGuard(std::mt19937& random) {
    return random() % 2 ? Image::Guard::Before : Image::Guard::After;
}

void checkCase(std::mt19937& random, const kernels::Conversion& conversion, std::vector<Verdict>& verdicts) {
    Image input(conversion.input, drawPadding(random, conversion.input), drawGuard(random));
    model::Picture picture = model::noise(conversion.input, random());
    if (random() % 4 == 0)
        picture = model::blackAndWhite(conversion.input, std::move(picture));
    picture = model::withOverflows(conversion.input, std::move(picture), random());
    // Like a view, a turn that only moves samples keeps overflows and spare bits as they are.
    if (conversion.turn != kernels::Turn{} && conversion.input.pixels == conversion.output.pixels) {
        picture = model::convert(kernels::planConversion(conversion.input, {}), std::move(picture));
        for (model::Component& component : picture)
            for (double& sample : component.samples)
                sample = std::round(sample);
    }
    model::pack(conversion.input, picture, input.out());
    const model::Picture expected = model::convert(conversion, picture);

    Image output(conversion.output, drawPadding(random, conversion.output), drawGuard(random));
    const kernels::cpu::Tuning shared{.streamingBytes = random() % 2 ? 0 : SIZE_MAX, .bandPixels = 1};
    for (Verdict& verdict : verdicts) {
        kernels::cpu::Tuning tuning = shared;
        tuning.target = verdict.target;
        output.fill(0xAA);
        kernels::cpu::Converter(conversion, tuning).run(input.in(), output.out());
        const std::vector<uint8_t> first = output.bytes();
        const model::Difference difference =
            model::compare(conversion, expected, model::unpack(conversion.output, output.in()));

        tuning.threads = 3;
        kernels::cpu::Converter banded(conversion, tuning);
        output.fill(0x55);
        for (int frame = 0; frame < 2; ++frame)
            for (int band = banded.bands(); band-- > 0;)
                banded.run(input.in(), output.out(), band);

        std::string failure;
        if (difference.worst > model::tolerance(conversion))
            failure = difference.where;
        else if (banded.target() != verdict.target)
            failure = "it fell back to scalar code";
        else if (output.bytes() != first)
            failure = "a byte is left unwritten, or depends on the bands or on the frame before";
        else if (!output.paddingIsUntouched())
            failure = "a byte outside the rows was written";
        if (!failure.empty() && verdict.failure.empty())
            verdict.failure = model::describe(conversion) + ": " + failure;
        verdict.worst = std::max(verdict.worst, difference.worst / model::tolerance(conversion));
    }
}

}  // namespace

int main(int argc, char** argv) {
    const int rounds = argc > 1 ? std::atoi(argv[1]) : 6;
    const int seed = argc > 2 ? std::atoi(argv[2]) : 1;
    const std::vector<std::string_view> targets = kernels::cpu::targets();
    fmt::print("1..{}\n", targets.size() * (model::inputFormats().size() + 1));

    std::mt19937 random(seed);
    int number = 0;
    bool failed = false;
    const auto checkCases = [&](const std::string& title, size_t count, const auto& draw) {
        std::vector<Verdict> verdicts;
        verdicts.reserve(targets.size());
        for (const std::string_view target : targets)
            verdicts.push_back({target});
        for (size_t index = 0; index < count; ++index) {
            // Now and then a tall one, for many taps down.
            const bool tall = random() % 8 == 0;
            checkCase(random, draw(index, tall ? 40 : 400, tall ? 160 : 24), verdicts);
        }
        for (const Verdict& verdict : verdicts) {
            fmt::print("{} {} - {} on {} matches the model\n", verdict.failure.empty() ? "ok" : "not ok",
                       ++number, title, verdict.target);
            fmt::print("# worst error: {:.2f} of the tolerance. {}\n", verdict.worst, verdict.failure);
            failed |= !verdict.failure.empty();
        }
        std::fflush(stdout);
    };

    checkCases("turning and transforming colours", size_t{150} * rounds,
               [&](size_t index, int width, int height) {
                   // After a quarter turn, only a tall input spans several tiles.
                   return index % 4 == 0 ? model::drawTurnOrTransform(random, 70, 420)
                                         : model::drawTurnOrTransform(random, width, height);
               });
    const std::vector<PixelFormat> outputs = model::outputFormats();
    for (const PixelFormat from : model::inputFormats())
        checkCases(fmt::format("{} to every format", kernels::formatInfo(from).name), outputs.size() * rounds,
                   [&](size_t index, int width, int height) {
                       return model::drawConversion(random, from, outputs[index / rounds], width, height);
                   });
    return failed ? 1 : 0;
}
