// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/format.h>

namespace framelane::kernels {

struct LumaWeights {
    double r;
    double g;
    double b;
};

constexpr LumaWeights lumaWeights(Matrix matrix) {
    if (matrix == Matrix::Bt601)
        return {0.299, 0.587, 0.114};
    if (matrix == Matrix::Bt2020)
        return {0.2627, 0.6780, 0.0593};
    return {0.2126, 0.7152, 0.0722};
}

}  // namespace framelane::kernels
