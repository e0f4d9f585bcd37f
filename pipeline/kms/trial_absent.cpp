// SPDX-License-Identifier: MIT
// The doctor's display probes, in a build without libdrm.
#include <framelane/error.h>

#include "kms/trial.h"

namespace framelane::kms {

std::string describeDisplay() {
    throw Error(ErrorCode::BadInput, "built out", "configure with -Dkms=enabled");
}

void tryScanout(Allocator /*allocator*/) {
    describeDisplay();
}

}  // namespace framelane::kms
