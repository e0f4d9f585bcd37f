// SPDX-License-Identifier: MIT
#include "light_model.h"

#include <algorithm>
#include <cmath>

namespace framelane::model {
namespace {

using Rgb = std::array<double, 3>;

double pqSignal(double nits) {
    const double y = std::pow(nits / 10000, 0.1593017578125);
    return std::pow((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y), 78.84375);
}

double pqNits(double signal) {
    const double p = std::pow(signal, 1 / 78.84375);
    return 10000 * std::pow(std::max(p - 0.8359375, 0.0) / (18.8515625 - 18.6875 * p), 1 / 0.1593017578125);
}

double weighed(const kernels::Triple& weights, const Rgb& rgb) {
    return weights[0] * rgb[0] + weights[1] * rgb[1] + weights[2] * rgb[2];
}

Rgb nitsOf(Transfer transfer, const kernels::Triple& luminance, Rgb rgb) {
    for (double& v : rgb) {
        if (transfer == Transfer::Pq)
            v = pqNits(v);
        else if (transfer == Transfer::Hlg)
            v = v <= 0.5 ? v * v / 3 : (std::exp((v - 0.55991073) / 0.17883277) + 0.28466892) / 12;
        else if (transfer == Transfer::Srgb)
            v = 203 * (v <= 0.04045 ? v / 12.92 : std::pow((v + 0.055) / 1.055, 2.4));
        else
            v = 203 * std::pow(v, transfer == Transfer::Bt709 ? 2.4 : 1);
    }
    const double gain = transfer == Transfer::Hlg ? 1000 * std::pow(weighed(luminance, rgb), 0.2) : 1;
    return {rgb[0] * gain, rgb[1] * gain, rgb[2] * gain};
}

Rgb signalOf(Transfer transfer, const kernels::Triple& luminance, Rgb nits) {
    const double display = std::max(weighed(luminance, nits), 1e-30) / 1000;
    for (double& v : nits) {
        if (transfer == Transfer::Pq) {
            v = pqSignal(v);
        } else if (transfer == Transfer::Hlg) {
            v *= std::pow(display, -0.2 / 1.2) / 1000;
            v = v <= 1.0 / 12 ? std::sqrt(3 * v) : 0.17883277 * std::log(12 * v - 0.28466892) + 0.55991073;
        } else if (transfer == Transfer::Srgb) {
            v = v / 203 <= 0.0031308 ? 12.92 * v / 203 : 1.055 * std::pow(v / 203, 1 / 2.4) - 0.055;
        } else {
            v = std::pow(v / 203, transfer == Transfer::Bt709 ? 1 / 2.4 : 1);
        }
    }
    return nits;
}

// ITU-R BT.2408, annex 5, from 1000 cd/m² to 203.
double eetfNits(double nits) {
    const double e1 = std::min(pqSignal(nits) / pqSignal(1000), 1.0);
    const double maxLum = pqSignal(203) / pqSignal(1000);
    const double ks = 1.5 * maxLum - 0.5;
    const double t = (e1 - ks) / (1 - ks);
    const double spline = (2 * std::pow(t, 3) - 3 * t * t + 1) * ks +
                          (std::pow(t, 3) - 2 * t * t + t) * (1 - ks) +
                          (-2 * std::pow(t, 3) + 3 * t * t) * maxLum;
    return pqNits((e1 < ks ? e1 : spline) * pqSignal(1000));
}

Rgb lookedUp(const kernels::Lookup& table, bool cube, const Rgb& rgb) {
    std::array<int, 3> point{};
    Rgb fraction{};
    for (int c = 0; c < 3; ++c) {
        const double at = std::clamp(rgb[c] * table.scale[c] + table.offset[c], 0.0, table.size - 1.0);
        point[c] = std::min(int(at), table.size - 2);
        fraction[c] = at - point[c];
    }
    std::array order{0, 1, 2};
    std::ranges::sort(order, std::greater(), [&](int c) { return fraction[c]; });
    Rgb result{};
    for (int k = 0; k < 3; ++k) {
        std::array corner = point;
        const auto entry = [&] {
            return table.entries[4 * (cube ? corner[0] + table.size * (corner[1] + table.size * corner[2])
                                           : corner[k]) +
                                 k];
        };
        result[k] = entry();
        for (const int axis : order) {
            const double before = entry();
            ++corner[axis];
            result[k] += fraction[axis] * (entry() - before);
        }
    }
    return result;
}

Rgb inUnitCube(const Rgb& rgb) {
    return {std::clamp(rgb[0], 0.0, 1.0), std::clamp(rgb[1], 0.0, 1.0), std::clamp(rgb[2], 0.0, 1.0)};
}

}  // namespace

Rgb transformed(const kernels::ColourTransform& transform, Rgb rgb) {
    rgb = inUnitCube(rgb);
    if (const auto& table = transform.table) {
        rgb = table->curves.size != 0 ? lookedUp(table->curves, false, rgb) : rgb;
        return inUnitCube(table->cube.size != 0 ? lookedUp(table->cube, true, rgb) : rgb);
    }
    const Rgb light = nitsOf(transform.from, transform.inputLuminance, rgb);
    for (int c = 0; c < 3; ++c)
        rgb[c] = transform.changesPrimaries ? std::max(weighed(transform.primariesMatrix[c], light), 0.0)
                                            : light[c];
    if (const double most = std::ranges::max(rgb); transform.toneMaps && most > 1)
        for (double& nits : rgb)
            nits *= eetfNits(most) / most;
    return inUnitCube(signalOf(transform.to, transform.outputLuminance, rgb));
}

}  // namespace framelane::model
