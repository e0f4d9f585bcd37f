// SPDX-License-Identifier: MIT
// The probe, in a build without libfabric.
#include "base/system.h"
#include "fabric/probe.h"

namespace framelane::fabric {
namespace {

Error builtOut() {
    return {ErrorCode::Failed, "RDMA was left out of this build",
            "install libfabric and OpenSSL, and configure with -Dfabric=enabled"};
}

}  // namespace

std::string rdmaProblem() {
    return oneLine(builtOut());
}

RdmaProbe probeRdma(const std::shared_ptr<Buffer>& /*buffer*/) {
    throw builtOut();
}

}  // namespace framelane::fabric
