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

/// Takes ownership of an object that a drmModeGet function returned.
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

/// An open DRM device, shared by the objects that were made on it. Any thread may use it.
class Card {
public:
    explicit Card(const std::string& path);
    /// Takes a device node that is already open.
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

/// A connector with a monitor on it, and the CRTC and planes that can drive it.
struct Head {
    std::shared_ptr<Card> card;
    std::string name{};  ///< "HDMI-A-1".
    uint32_t connector = 0;
    uint32_t crtc = 0;
    std::vector<ScanoutPlane> planes{};    ///< The CRTC's primary plane, then the overlays that it can use.
    std::vector<drmModeModeInfo> modes{};  ///< Never empty. The current or preferred mode is first.
};

/// Returns the formats that have a DRM fourcc, each with that fourcc. Alpha is ignored.
std::span<const std::pair<PixelFormat, uint32_t>> drmFormats();
/// Returns 0 if the format has no DRM fourcc.
uint32_t drmFourcc(PixelFormat pixels);

/// Returns the card's first monitor, or the one on the `wanted` connector. Connectors that are skipped are
/// added to `others`.
std::optional<Head> headOnCard(const std::shared_ptr<Card>& card, const std::string& wanted,
                               std::vector<std::string>& others);
/// Returns the first head that matches, and makes this process the DRM master of its card. An empty `device`
/// or `connector` matches any.
Head findHead(const std::string& device, const std::string& connector);

}  // namespace framelane::kms
