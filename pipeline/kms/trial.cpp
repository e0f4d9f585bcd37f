// SPDX-License-Identifier: MIT
#include "kms/trial.h"

#include <framelane/error.h>

#include "frame/layout.h"
#include "kms/output.h"

namespace framelane::kms {

std::string describeDisplay() {
    const Head head = findHead({}, {});
    return head.card->driver() + " " + head.name;
}

void tryScanout(Allocator allocator) {
    const Output output(findHead({}, {}));
    const drmModeModeInfo& mode = output.head().modes.front();
    const VideoFormat format{.pixels = PixelFormat::Bgrx, .width = mode.hdisplay, .height = mode.vdisplay};
    const Layout layout = alignedLayout(format, kScanoutPitch, 1);
    const std::array buffers{Buffer::allocate(layout.extent(), allocator)};
    try {
        if (!output.project(*Framebuffers(output.head().card).get(format, layout, buffers)))
            throw Error(ErrorCode::Failed, "its test commit fails");
    } catch (const Error& refusal) {
        throw Error(ErrorCode::Failed,
                    output.head().card->driver() + " cannot scan out of this memory: " + refusal.cause(),
                    "put a convert just before `display`: it writes into the display's own buffers");
    }
}

}  // namespace framelane::kms
