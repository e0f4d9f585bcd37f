// SPDX-License-Identifier: MIT
#include "kms/card.h"

#include <drm_fourcc.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <xf86drm.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/system.h"
#include "base/text.h"

namespace framelane::kms {
namespace {

constexpr unsigned kDrmMajor = 226;
constexpr const char* kNameACard = "name one of /dev/dri/card*, or leave `device` out";

// DRM names the bits of a little-endian word, and we name the bytes.
constexpr std::pair<PixelFormat, uint32_t> kDrmFormats[] = {
    {PixelFormat::Bgrx, DRM_FORMAT_XRGB8888},       {PixelFormat::Bgra, DRM_FORMAT_XRGB8888},
    {PixelFormat::Rgba, DRM_FORMAT_XBGR8888},       {PixelFormat::Bgr, DRM_FORMAT_RGB888},
    {PixelFormat::Rgb, DRM_FORMAT_BGR888},          {PixelFormat::Uyvy, DRM_FORMAT_UYVY},
    {PixelFormat::Yuyv, DRM_FORMAT_YUYV},           {PixelFormat::Nv12, DRM_FORMAT_NV12},
    {PixelFormat::Nv21, DRM_FORMAT_NV21},           {PixelFormat::Nv16, DRM_FORMAT_NV16},
    {PixelFormat::I420, DRM_FORMAT_YUV420},         {PixelFormat::I422, DRM_FORMAT_YUV422},
    {PixelFormat::I444, DRM_FORMAT_YUV444},         {PixelFormat::P010, DRM_FORMAT_P010},
    {PixelFormat::Y210, DRM_FORMAT_Y210},           {PixelFormat::Yvyu, DRM_FORMAT_YVYU},
    {PixelFormat::Nv24, DRM_FORMAT_NV24},           {PixelFormat::Rgbx, DRM_FORMAT_XBGR8888},
    {PixelFormat::Xrgb, DRM_FORMAT_BGRX8888},       {PixelFormat::Argb, DRM_FORMAT_BGRX8888},
    {PixelFormat::Abgr, DRM_FORMAT_RGBX8888},       {PixelFormat::Rgb565, DRM_FORMAT_RGB565},
    {PixelFormat::X2Rgb10, DRM_FORMAT_XRGB2101010}, {PixelFormat::X2Bgr10, DRM_FORMAT_XBGR2101010},
    {PixelFormat::Rgba64, DRM_FORMAT_XBGR16161616},
};

Fd openCardNode(const std::string& path) {
    // Opening some other kinds of device has effects of its own.
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && !(S_ISCHR(status.st_mode) && major(status.st_rdev) == kDrmMajor))
        throw Error(ErrorCode::BadInput, quote(path) + " is not a DRM device", kNameACard);
    Fd fd(retryInterrupted([&] { return open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC); }));
    if (fd)
        return fd;
    const int number = errno;
    throw systemError(ErrorCode::BadInput, "cannot open " + quote(path), number,
                      number == EACCES || number == EPERM
                          ? "join the node's group (`sudo usermod -aG video $USER`) and log in again"
                          : kNameACard);
}

std::vector<std::string> cardPaths() {
    std::vector<std::string> paths;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator("/dev/dri", absent))
        if (entry.path().filename().string().starts_with("card"))
            paths.push_back(entry.path());
    std::ranges::sort(paths);
    return paths;
}

std::string connectorName(const drmModeConnector& connector) {
    const char* type = drmModeGetConnectorTypeName(connector.connector_type);
    return fmt::format("{}-{}", type ? type : "Unknown", connector.connector_type_id);
}

/// Returns the index of the CRTC that drives the connector, or else of an idle one that could.
std::optional<int> crtcIndexFor(const Card& card, const drmModeRes& resources,
                                const drmModeConnector& connector) {
    const uint64_t current = card.properties(connector.connector_id)["CRTC_ID"].value;
    const uint32_t possible = drmModeConnectorGetPossibleCrtcs(card.fd(), &connector);
    for (int index = 0; index < resources.count_crtcs; ++index) {
        const uint32_t crtc = resources.crtcs[index];
        if (current ? crtc == current : possible >> index & 1 && card.properties(crtc)["MODE_ID"].value == 0)
            return index;
    }
    return std::nullopt;
}

/// A plane's plain list also has the formats that it takes only tiled or compressed. IN_FORMATS tells them
/// apart.
std::vector<uint32_t> linearFormats(const Card& card, const drmModePlane& plane, uint32_t inFormatsBlob) {
    const auto blob = owned(drmModeGetPropertyBlob(card.fd(), inFormatsBlob), drmModeFreePropertyBlob);
    std::vector<uint32_t> linear;
    bool listed = false;
    for (drmModeFormatModifierIterator entry{}; drmModeFormatModifierBlobIterNext(blob.get(), &entry);) {
        listed = true;
        if (entry.mod == DRM_FORMAT_MOD_LINEAR)
            linear.push_back(entry.fmt);
    }
    return listed ? linear : std::vector(plane.formats, plane.formats + plane.count_formats);
}

/// Returns no planes if the CRTC has no primary plane. Planes that another CRTC is using are left out.
std::vector<ScanoutPlane> planesFor(const Card& card, uint32_t crtc, int crtcIndex) {
    std::vector<ScanoutPlane> usable(1);
    const auto planes = owned(drmModeGetPlaneResources(card.fd()), drmModeFreePlaneResources);
    for (uint32_t index = 0; planes && index < planes->count_planes; ++index) {
        const auto plane = owned(drmModeGetPlane(card.fd(), planes->planes[index]), drmModeFreePlane);
        if (!plane || !(plane->possible_crtcs >> crtcIndex & 1) ||
            (plane->crtc_id != 0 && plane->crtc_id != crtc))
            continue;
        Properties properties = card.properties(plane->plane_id);
        ScanoutPlane found{plane->plane_id,
                           linearFormats(card, *plane, uint32_t(properties["IN_FORMATS"].value))};
        const uint64_t type = properties["type"].value;
        if (type == DRM_PLANE_TYPE_OVERLAY)
            usable.push_back(std::move(found));
        else if (type == DRM_PLANE_TYPE_PRIMARY && (plane->crtc_id == crtc || usable.front().id == 0))
            usable.front() = std::move(found);
    }
    if (usable.front().id == 0)
        usable.clear();
    return usable;
}

Head describeHead(const std::shared_ptr<Card>& card, const drmModeRes& resources,
                  const drmModeConnector& connector) {
    if (!drmIsMaster(card->fd()))
        throw Error(ErrorCode::Failed, "another program, such as a desktop, controls " + card->path(),
                    "run this on a text console (Ctrl-Alt-F3), or stop that program");
    Head head{.card = card, .name = connectorName(connector), .connector = connector.connector_id};
    if (const std::optional<int> index = crtcIndexFor(*card, resources, connector)) {
        head.crtc = resources.crtcs[*index];
        head.planes = planesFor(*card, head.crtc, *index);
    }
    if (head.planes.empty())
        throw Error(ErrorCode::Failed, fmt::format("{} has no CRTC free for {}", card->path(), head.name),
                    "unplug another monitor, or choose another `connector`");

    head.modes.assign(connector.modes, connector.modes + connector.count_modes);
    std::ranges::stable_partition(head.modes,
                                  [](const auto& mode) { return mode.type & DRM_MODE_TYPE_PREFERRED; });
    if (const auto crtc = owned(drmModeGetCrtc(card->fd(), head.crtc), drmModeFreeCrtc);
        crtc && crtc->mode_valid)
        head.modes.insert(head.modes.begin(), crtc->mode);
    return head;
}

}  // namespace

std::span<const std::pair<PixelFormat, uint32_t>> drmFormats() {
    return kDrmFormats;
}

uint32_t drmFourcc(PixelFormat pixels) {
    const auto* found = std::ranges::find(kDrmFormats, pixels, &std::pair<PixelFormat, uint32_t>::first);
    return found == std::end(kDrmFormats) ? 0 : found->second;
}

bool ScanoutPlane::takes(PixelFormat pixels) const {
    return std::ranges::count(fourccs, drmFourcc(pixels)) > 0;
}

std::optional<Head> headOnCard(const std::shared_ptr<Card>& card, const std::string& wanted,
                               std::vector<std::string>& others) {
    const std::string& path = card->path();
    const auto resources = owned(drmModeGetResources(card->fd()), drmModeFreeResources);
    if (!resources)
        return std::nullopt;
    if (drmSetClientCap(card->fd(), DRM_CLIENT_CAP_ATOMIC, 1) != 0)
        throw Error(ErrorCode::Failed, fmt::format("{} ({}) has no atomic modesetting", path, card->driver()),
                    "use another device; nouveau has it with nouveau.atomic=1");
    for (int index = 0; index < resources->count_connectors; ++index) {
        const auto connector =
            owned(drmModeGetConnector(card->fd(), resources->connectors[index]), drmModeFreeConnector);
        if (!connector)
            continue;
        const std::string name = connectorName(*connector);
        const bool usable = connector->connection != DRM_MODE_DISCONNECTED && connector->count_modes > 0;
        // A connector that cannot tell whether it has a monitor is used only if the user names it.
        if (usable && (wanted.empty() ? connector->connection == DRM_MODE_CONNECTED
                                      : lowerCase(wanted) == lowerCase(name)))
            return describeHead(card, *resources, *connector);
        others.push_back(fmt::format("{} on {}{}", name, path, usable ? "" : " (no monitor)"));
    }
    return std::nullopt;
}

Card::Card(const std::string& path) : Card(path, openCardNode(path)) {}

Card::Card(std::string path, Fd node) : path_(std::move(path)), fd_(std::move(node)) {
    if (const auto version = owned(drmGetVersion(fd()), drmFreeVersion))
        driver_ = version->name;
}

Properties Card::properties(uint32_t object) const {
    Properties all;
    const auto list =
        owned(drmModeObjectGetProperties(fd(), object, DRM_MODE_OBJECT_ANY), drmModeFreeObjectProperties);
    for (uint32_t index = 0; list && index < list->count_props; ++index) {
        const auto about = owned(drmModeGetProperty(fd(), list->props[index]), drmModeFreeProperty);
        if (!about)
            continue;
        Property& property = all[about->name] = {about->prop_id, list->prop_values[index]};
        for (int choice = 0; choice < about->count_enums; ++choice)
            property.choices[about->enums[choice].name] = about->enums[choice].value;
    }
    return all;
}

Head findHead(const std::string& device, const std::string& connector) {
    std::vector<std::string> others;
    std::exception_ptr firstFailure;
    for (const std::string& path : device.empty() ? cardPaths() : std::vector{device}) {
        try {
            if (std::optional<Head> head = headOnCard(std::make_shared<Card>(path), connector, others))
                return std::move(*head);
        } catch (const Error&) {
            firstFailure = firstFailure ? firstFailure : std::current_exception();
        }
    }
    if (firstFailure)
        std::rethrow_exception(firstFailure);
    if (others.empty() && !device.empty())
        throw Error(ErrorCode::BadInput, quote(device) + " drives no display", kNameACard);
    if (others.empty())
        throw Error(
            ErrorCode::BadInput, "this machine has no display device in /dev/dri",
            "load its DRM driver, or pass it into the container; `write path=out.png` needs no screen");
    throw Error(ErrorCode::BadInput,
                connector.empty() ? "no monitor is connected" : "there is no monitor on " + quote(connector),
                fmt::format("the connectors are {}", fmt::join(others, ", ")));
}

}  // namespace framelane::kms
