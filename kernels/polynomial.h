// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <cstddef>

namespace framelane::kernels {

/// The coefficients, lowest power first, of the polynomial that has these values at these points.
template <size_t kPoints>
std::array<double, kPoints> polynomialThrough(const std::array<double, kPoints>& at,
                                              std::array<double, kPoints> values) {
    // Newton's divided differences, and then Horner's rule on polynomials.
    for (size_t order = 1; order < kPoints; ++order)
        for (size_t i = kPoints - 1; i >= order; --i)
            values[i] = (values[i] - values[i - 1]) / (at[i] - at[i - order]);
    std::array<double, kPoints> terms{};
    for (size_t i = kPoints; i-- > 0;)
        for (size_t power = kPoints; power-- > 0;)
            terms[power] = (power > 0 ? terms[power - 1] : values[i]) - at[i] * terms[power];
    return terms;
}

}  // namespace framelane::kernels
