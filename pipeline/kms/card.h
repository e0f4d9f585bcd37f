// SPDX-License-Identifier: MIT
// An open DRM device, and finding the one that has a monitor.
#pragma once

#include <framelane/fd.h>
#include <framelane/format.h>
#include <xf86drmMode.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace framelane::kms {

/// Owns what a drmModeGet function returned.
template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* object, void (*release)(T*)) {
    return {object, release};
}

struct Property {
    uint32_t id = 0;
    uint64_t value = 0;
    std::map<std::string, uint64_t, std::less<>> choices{};
};
using Properties = std::map<std::string, Property, std::less<>>;

/// Shared by whatever was made on the device. Any thread may use it.
class Card {
public:
    explicit Card(const std::string& path);
    /// For a node that is already open.
    Card(std::string path, Fd node);

    int fd() const { return fd_.get(); }
    const std::string& path() const { return path_; }
    const std::string& driver() const { return driver_; }
    /// An object's properties, with their current values.
    Properties properties(uint32_t object) const;

private:
    std::string path_;
    Fd fd_;
    std::string driver_;
};

/// One of the layers that a CRTC blends into its picture.
struct ScanoutPlane {
    uint32_t id = 0;
    std::vector<uint32_t> fourccs{};  ///< The formats that it takes from linear memory.

    bool takes(PixelFormat pixels) const;
};

/// A connector with a monitor on it, and what can feed it.
struct Head {
    std::shared_ptr<Card> card;
    std::string name{};  ///< "HDMI-A-1".
    uint32_t connector = 0;
    uint32_t crtc = 0;
    std::vector<ScanoutPlane> planes{};    ///< The CRTC's primary plane, then the overlays that it can use.
    std::vector<drmModeModeInfo> modes{};  ///< The current or preferred one first. Never empty.
};

/// The formats that KMS has a name for, with that name. Alpha is ignored.
std::span<const std::pair<PixelFormat, uint32_t>> drmFormats();
/// 0 if KMS has no name for the format.
uint32_t drmFourcc(PixelFormat pixels);

/// The card's first monitor, or the one on the `wanted` connector. It adds the connectors that it passes over
/// to `others`.
std::optional<Head> headOnCard(const std::shared_ptr<Card>& card, const std::string& wanted,
                               std::vector<std::string>& others);
/// The first that matches; an empty `device` or `connector` matches any. We are its card's master.
Head findHead(const std::string& device, const std::string& connector);

}  // namespace framelane::kms
