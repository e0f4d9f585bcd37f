// SPDX-License-Identifier: MIT
#include "kms/output.h"

#include <fmt/core.h>
#include <xf86drm.h>

#include <algorithm>

namespace framelane::kms {
namespace {

constexpr std::string_view kUploadingDrivers[] = {
    "ast",   "cirrus", "cirrus-qemu", "evdi", "gud",        "hyperv_drm", "mgag200",
    "ofdrm", "qxl",    "simpledrm",   "udl",  "virtio_gpu", "vmwgfx"};

/// Intel's scanout does not snoop the CPU's caches, and these drivers assume that imported buffers are
/// coherent.
constexpr std::string_view kUnsnoopedDrivers[] = {"i915", "xe"};
constexpr std::string_view kVideoMemoryDrivers[] = {"amdgpu",     "i915",   "nouveau",
                                                    "nvidia-drm", "radeon", "xe"};

constexpr std::string_view kChangedPlaneProperties[] = {"FB_ID",  "CRTC_ID", "SRC_X",          "SRC_Y",
                                                        "SRC_W",  "SRC_H",   "CRTC_X",         "CRTC_Y",
                                                        "CRTC_W", "CRTC_H",  "COLOR_ENCODING", "COLOR_RANGE"};

Property propertyNamed(const Properties& properties, std::string_view name) {
    const auto found = properties.find(name);
    return found == properties.end() ? Property{} : found->second;
}

Error showFailure(const Head& head, int number) {
    return systemError(
        ErrorCode::Failed, fmt::format("{} cannot show the frame on {}", head.card->path(), head.name),
        number, "the kernel's log (`dmesg`) says why, after `echo 0x14 > /sys/module/drm/parameters/debug`");
}

}  // namespace

Output::Output(Head head)
    : head_(std::move(head)),
      connector_(head_.card->properties(head_.connector)),
      crtc_(head_.card->properties(head_.crtc)) {
    for (const ScanoutPlane& plane : head_.planes)
        planes_.push_back(head_.card->properties(plane.id));
}

bool Output::uploads() const {
    // bochs began to upload in the same change that gave it damage clips.
    const std::string& driver = head_.card->driver();
    return std::ranges::count(kUploadingDrivers, driver) > 0 ||
           (driver == "bochs-drm" && planes_.front().contains("FB_DAMAGE_CLIPS"));
}

bool Output::bypassesCpuCache() const {
    return std::ranges::count(kUnsnoopedDrivers, head_.card->driver()) > 0;
}

bool Output::mayHaveVideoMemory() const {
    return std::ranges::count(kVideoMemoryDrivers, head_.card->driver()) > 0;
}

Output::Scene Output::blankScene() const {
    return Scene(planes_.size(), PlaneValues{{"FB_ID", 0}, {"CRTC_ID", 0}});
}

Output::Scene Output::sceneOf(const Framebuffer& framebuffer, const Projection& projection) const {
    constexpr int kFractionBits = 16;
    const Rect& target = projection.target;
    Scene scene = blankScene();
    scene[projection.plane] = {{"FB_ID", framebuffer.id()},
                               {"CRTC_ID", head_.crtc},
                               {"SRC_X", 0},
                               {"SRC_Y", 0},
                               {"SRC_W", uint64_t(framebuffer.format().width) << kFractionBits},
                               {"SRC_H", uint64_t(framebuffer.format().height) << kFractionBits},
                               {"CRTC_X", target.x},
                               {"CRTC_Y", target.y},
                               {"CRTC_W", target.width},
                               {"CRTC_H", target.height}};
    return scene;
}

int Output::commit(const drmModeModeInfo* mode, bool active, const Scene& scene, uint32_t flags) const {
    const int fd = head_.card->fd();
    const auto request = owned(drmModeAtomicAlloc(), drmModeAtomicFree);
    const auto add = [&](uint32_t object, const Properties& properties, std::string_view name,
                         uint64_t value) {
        if (const auto found = properties.find(name); found != properties.end())
            drmModeAtomicAddProperty(request.get(), object, found->second.id, value);
    };
    add(head_.connector, connector_, "CRTC_ID", mode ? head_.crtc : 0);
    add(head_.crtc, crtc_, "ACTIVE", active);
    for (size_t plane = 0; plane < scene.size(); ++plane)
        for (const auto& [name, value] : scene[plane])
            add(head_.planes[plane].id, planes_[plane], name, value);

    uint32_t blob = 0;
    if (const int result = mode ? drmModeCreatePropertyBlob(fd, mode, sizeof *mode, &blob) : 0)
        return -result;
    add(head_.crtc, crtc_, "MODE_ID", blob);
    const int result = drmModeAtomicCommit(fd, request.get(), flags | DRM_MODE_ATOMIC_ALLOW_MODESET, nullptr);
    if (blob != 0)
        drmModeDestroyPropertyBlob(fd, blob);
    return -result;
}

std::optional<Projection> Output::project(const Framebuffer& framebuffer) const {
    for (Projection& projection : projections(head_.modes, framebuffer.format()))
        for (projection.plane = 0; projection.plane < planes_.size(); ++projection.plane)
            if (head_.planes[projection.plane].takes(framebuffer.format().pixels) &&
                commit(&projection.mode, true, sceneOf(framebuffer, projection), DRM_MODE_ATOMIC_TEST_ONLY) ==
                    0)
                return projection;
    return std::nullopt;
}

void Output::set(const Framebuffer& framebuffer, const Projection& projection, const Colour& colour) {
    Scene scene = sceneOf(framebuffer, projection);
    const auto choose = [&](const char* name, std::string_view choice) {
        const Property property = propertyNamed(planes_[projection.plane], name);
        if (const auto found = property.choices.find(choice); found != property.choices.end())
            scene[projection.plane][name] = found->second;
    };
    choose("COLOR_ENCODING", colour.matrix == Matrix::Bt601    ? "ITU-R BT.601 YCbCr"
                             : colour.matrix == Matrix::Bt2020 ? "ITU-R BT.2020 YCbCr"
                                                               : "ITU-R BT.709 YCbCr");
    choose("COLOR_RANGE", colour.range == Range::Full ? "YCbCr full range" : "YCbCr limited range");
    if (const int number = commit(&projection.mode, true, scene, 0))
        throw showFailure(head_, number);
    shownPlane_ = projection.plane;
    changed_ = true;
}

// This makes the request by hand, as libdrm's atomic calls allocate.
void Output::flip(const Framebuffer& framebuffer) {
    const uint32_t plane = head_.planes[shownPlane_].id;
    const uint32_t propertyCount = 1;
    const uint32_t property = planes_[shownPlane_].find("FB_ID")->second.id;
    const uint64_t value = framebuffer.id();
    drm_mode_atomic request{.flags = DRM_MODE_PAGE_FLIP_EVENT | DRM_MODE_ATOMIC_NONBLOCK,
                            .count_objs = 1,
                            .objs_ptr = reinterpret_cast<uintptr_t>(&plane),
                            .count_props_ptr = reinterpret_cast<uintptr_t>(&propertyCount),
                            .props_ptr = reinterpret_cast<uintptr_t>(&property),
                            .prop_values_ptr = reinterpret_cast<uintptr_t>(&value)};
    if (drmIoctl(head_.card->fd(), DRM_IOCTL_MODE_ATOMIC, &request) != 0)
        throw showFailure(head_, errno);
}

bool Output::awaitFlip(const Cancel& cancel) {
    // The only event that we request is that of a page flip.
    drmEventContext ignore{.version = DRM_EVENT_CONTEXT_VERSION};
    if (!cancel.waitFor(head_.card->fd(), POLLIN))
        return false;
    if (drmHandleEvent(head_.card->fd(), &ignore) != 0)
        throw showFailure(head_, errno);
    return true;
}

void Output::release() noexcept {
    if (std::exchange(changed_, false)) {
        Scene found(planes_.size());
        for (size_t plane = 0; plane < planes_.size(); ++plane)
            for (const std::string_view name : kChangedPlaneProperties)
                found[plane].emplace(name, propertyNamed(planes_[plane], name).value);
        const bool hadMode = propertyNamed(crtc_, "MODE_ID").value != 0;
        // If that fails, the kernel brings its console back when the card is closed.
        if (commit(hadMode ? &head_.modes.front() : nullptr, propertyNamed(crtc_, "ACTIVE").value != 0, found,
                   0) != 0)
            commit(nullptr, false, blankScene(), 0);
    }
    // Frames that outlive us keep the card open.
    drmDropMaster(head_.card->fd());
}

}  // namespace framelane::kms
