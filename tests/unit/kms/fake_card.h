// SPDX-License-Identifier: MIT
// A display controller that exists only as answers to libdrm's ioctls, for hardware that QEMU does not have.
// It has one monitor of 640x480, which shows a console on the first plane.
#pragma once

#include <optional>

#include "kms/card.h"
#include "tests/guest/capture/tap.h"

namespace framelane::test {

struct FakePlane {
    uint64_t type = DRM_PLANE_TYPE_OVERLAY;
    std::vector<uint32_t> linear{};
    std::vector<uint32_t> compressedOnly{};
    bool scales = false;
    bool usedByAnotherCrtc = false;
};

class FakeCard {
public:
    using Values = std::map<std::string, uint64_t>;

    FakeCard(std::string driver, std::vector<FakePlane> planes, bool imports = true);

    kms::Head head();
    /// A plane's properties, as last committed.
    const Values& plane(size_t index) const { return state_.at(kFirstPlane + index); }
    /// Called at each commit that is no test.
    std::function<void()> onCommit = [] {};

private:
    static constexpr uint32_t kConnector = 1;
    static constexpr uint32_t kEncoder = 2;
    static constexpr uint32_t kCrtc = 3;
    static constexpr uint32_t kOtherCrtc = 4;
    static constexpr uint32_t kFirstPlane = 10;
    static constexpr uint32_t kConsole = 100;

    int answer(const Ioctl& call);
    int describeObject(const Ioctl& call);
    int manageMemory(const Ioctl& call);
    int commit(const drm_mode_atomic& request);
    std::vector<uint8_t> inFormats(const FakePlane& plane) const;

    std::string driver_;
    std::vector<FakePlane> planes_;
    bool imports_;
    Fd memory_;  ///< Stands in for the node. Dumb buffers are parts of it.
    uint64_t memoryUsed_ = 0;
    std::map<uint32_t, uint64_t> dumbOffsets_;
    std::map<uint32_t, Values> state_;
    std::map<uint64_t, uint32_t> framebufferFormats_;
    uint32_t nextId_ = kConsole + 1;
    Tap tap_;
};

}  // namespace framelane::test
